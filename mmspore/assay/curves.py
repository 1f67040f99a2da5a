"""The sigmoid curves: f(x) = c + (d − c) · S(b · log(x / e)), which falls for b > 0."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from mmspore.errors import UserError


@dataclass(frozen=True)
class Shape:
    """S, which falls from 1 to 0, with its derivative and its inverse."""

    value: Callable
    derivative: Callable
    inverse: Callable


SHAPES = {
    "LL": Shape(lambda u: expit(-u), lambda u: -expit(u) * expit(-u), lambda s: -logit(s)),
    "LN": Shape(
        lambda u: ndtr(-u), lambda u: -np.exp(-u * u / 2) / np.sqrt(2 * np.pi), lambda s: -ndtri(s)
    ),
    "W1": Shape(
        lambda u: np.exp(-np.exp(u)), lambda u: -np.exp(u - np.exp(u)), lambda s: np.log(-np.log(s))
    ),
    "W2": Shape(
        lambda u: -np.expm1(-np.exp(-u)),
        lambda u: -np.exp(-u - np.exp(-u)),
        lambda s: -np.log(-np.log1p(-s)),
    ),
}
_ALIASES = {"PROBIT": "LN", "WEIBULL": "W1"}
# Every shape is at its limit beyond this, and exp does not yet overflow.
_FAR = 100.0


@dataclass(frozen=True)
class Curve:
    """A shape and its limits: `c` (lower) and `d` (upper) are fixed, or None to be fitted."""

    shape: str
    c: float | None
    d: float | None

    @property
    def size(self) -> int:
        return 2 + (self.c is None) + (self.d is None)

    @property
    def name(self) -> str:
        return f"{self.shape}.{self.size}"

    def informative(self, x: np.ndarray, rising: bool) -> np.ndarray:
        """Which rows can inform a fit: not those at dose 0, if the curve's level there is fixed."""
        return (x > 0) | ((self.c if rising else self.d) is None)

    def values(self, x: np.ndarray, parameters: np.ndarray, sign: int) -> np.ndarray:
        """f at `x`. The first axis of `parameters` is log|b|, log e, c, d; `sign` is that of b."""
        c, d = parameters[2:]
        return c + (d - c) * SHAPES[self.shape].value(_position(x, parameters, sign))

    def linearised(
        self, x: np.ndarray, parameters: np.ndarray, sign: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """`values`, and their derivatives by the parameters: (4, rows)."""
        log_b, _, c, d = parameters
        shape, u = SHAPES[self.shape], _position(x, parameters, sign)
        share, slope = shape.value(u), (d - c) * shape.derivative(u)
        derivatives = np.array([slope * u, -slope * sign * np.exp(log_b), 1 - share, share])
        return c + (d - c) * share, derivatives


def _position(x: np.ndarray, parameters: np.ndarray, sign: int) -> np.ndarray:
    with np.errstate(divide="ignore"):  # dose 0 goes to the curve's limit
        return (sign * np.exp(parameters[0]) * (np.log(x) - parameters[1])).clip(-_FAR, _FAR)


def find_curve(name: str) -> Curve:
    """The curve called, for example, `LL.3`, `W1.2` or `probit`."""
    shape, _, size = name.strip().upper().partition(".")
    shape = _ALIASES.get(shape, shape)
    limits = {"2": (0.0, 1.0), "3": (0.0, None), "4": (None, None)}.get(size or "3")
    if shape not in SHAPES or limits is None:
        raise UserError(
            f"There is no curve '{name}'. Choose LL (log-logistic), W1 or W2 (Weibull) or LN "
            "(probit), with 2, 3 or 4 parameters, as in LL.3."
        )
    return Curve(shape, *limits)

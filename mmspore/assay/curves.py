"""The curves: f(x) = c + (d − c + h · x / e) · S(b · log(x / e)), which falls for b > 0.

h is 0 except in Brain and Cousens's curve of hormesis, whose f is h / e.
"""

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
_SHAPE_NAMES = {"LL": "log-logistic", "LN": "log-normal", "W1": "Weibull (type 1)"}
_SHAPE_NAMES |= {"W2": "Weibull (type 2)"}
_ALIASES = {"PROBIT": "LN", "WEIBULL": "W1", "HORMESIS": "BC"}
# Stands for a curve's name where the data are to choose.
AUTO = "auto"
# Every shape is at its limit beyond this, and exp does not yet overflow.
_FAR = 100.0


@dataclass(frozen=True)
class Curve:
    """A shape and its limits: `c` (lower) and `d` (upper) are fixed, or None to be fitted."""

    shape: str
    c: float | None
    d: float | None
    hormesis: bool = False

    @property
    def size(self) -> int:
        return 2 + (self.c is None) + (self.d is None) + self.hormesis

    @property
    def name(self) -> str:
        return f"{'BC' if self.hormesis else self.shape}.{self.size}"

    @property
    def words(self) -> str:
        size = ("two", "three", "four", "five")[self.size - 2]
        family = "Brain–Cousens hormesis" if self.hormesis else _SHAPE_NAMES[self.shape]
        return f"{size}-parameter {family}"

    def informative(self, x: np.ndarray, rising: bool) -> np.ndarray:
        """Which rows can inform a fit: not those at dose 0, if the curve's level there is fixed."""
        return (x > 0) | ((self.c if rising else self.d) is None)

    def values(self, x: np.ndarray, parameters: np.ndarray, sign: int) -> np.ndarray:
        """f at `x`. The first axis of `parameters` is log|b|, log e, c, d, h; `sign` is b's."""
        _, log_e, c, d, h = parameters
        height = d - c + h * x * np.exp(-log_e) if self.hormesis else d - c
        return c + height * SHAPES[self.shape].value(_position(x, parameters, sign))

    def linearised(
        self, x: np.ndarray, parameters: np.ndarray, sign: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """`values`, and their derivatives by the parameters: (5, rows)."""
        log_b, log_e, c, d, h = parameters
        shape, u = SHAPES[self.shape], _position(x, parameters, sign)
        relative = x * np.exp(-log_e) if self.hormesis else 0
        height = d - c + h * relative
        share, slope = shape.value(u), height * shape.derivative(u)
        by_log_e = -slope * sign * np.exp(log_b) - h * relative * share
        derivatives = np.array([slope * u, by_log_e, 1 - share, share, relative * share])
        return c + height * share, derivatives


def _position(x: np.ndarray, parameters: np.ndarray, sign: int) -> np.ndarray:
    with np.errstate(divide="ignore"):  # dose 0 goes to the curve's limit
        return (sign * np.exp(parameters[0]) * (np.log(x) - parameters[1])).clip(-_FAR, _FAR)


def find_curve(name: str) -> Curve:
    """The curve called, for example, `LL.3`, `W1.2`, `BC.4` or `probit`."""
    shape, _, size = name.strip().upper().partition(".")
    shape = _ALIASES.get(shape, shape)
    if shape == "BC" and size in ("", "4", "5"):
        return Curve("LL", None if size == "5" else 0.0, None, hormesis=True)
    limits = {"2": (0.0, 1.0), "3": (0.0, None), "4": (None, None)}.get(size or "3")
    if shape not in SHAPES or limits is None:
        raise UserError(
            f"There is no curve '{name}'. Choose LL (log-logistic), W1 or W2 (Weibull) or LN "
            "(probit), with 2, 3 or 4 parameters, as in LL.3; or BC.4 or BC.5 for hormesis."
        )
    return Curve(shape, *limits)


def forced_curve(name: str) -> Curve | None:
    """As `find_curve`, and None where the data are to choose."""
    return None if name.strip().casefold() == AUTO else find_curve(name)

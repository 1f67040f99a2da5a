"""Centre lines and outlines, as (P, 2) arrays of x and y."""

import numpy as np

Size = tuple[int, int]  # width, height


def direction(angle: float | np.ndarray) -> np.ndarray:
    return np.stack([np.cos(angle), np.sin(angle)], axis=-1)


def heading(vector: np.ndarray) -> float:
    return float(np.arctan2(vector[1], vector[0]))


def rotation(angle: float) -> np.ndarray:
    """The matrix that turns row vectors, as in `points @ rotation(angle)`."""
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([[cos, sin], [-sin, cos]])


def span(line: np.ndarray) -> float:
    """The straight distance from a line's first point to its last."""
    return float(np.hypot(*(line[-1] - line[0])))


def arc_length(line: np.ndarray) -> float:
    return float(np.hypot(*np.diff(line, axis=0).T).sum())


def wander(
    rng: np.random.Generator,
    start: np.ndarray,
    angle: float,
    length: float,
    bend: float,
    kinks: int = 0,
    wiggle: float = 0,
) -> np.ndarray:
    """A smooth line that sets off at `angle` and turns by about `bend` radians.

    It also swerves by about `wiggle` radians at each of `kinks` places, and at a few turns sharply.
    """
    along = np.linspace(0, 1, max(24, 3 * kinks))
    turn, wave = rng.normal(0, bend, 2).clip(-np.pi, np.pi)
    angles = angle + turn * along + 0.4 * wave * np.sin(along * rng.uniform(3, 9))
    if kinks:
        swerves = wiggle * rng.standard_t(4, kinks + 1).clip(-3, 3)
        elbows = rng.normal(0, 0.9, kinks + 1).clip(-1.5, 1.5) * (
            rng.random(kinks + 1) < wiggle / 3
        )
        swerves += 0.4 * swerves.cumsum() + elbows.cumsum()
        angles += np.interp(along, np.linspace(0, 1, kinks + 2), [0, *swerves])
    steps = direction(angles) * length / len(along)
    return start + np.concatenate([[[0, 0]], steps.cumsum(axis=0)])


def ribbon(line: np.ndarray, half_widths: np.ndarray | float) -> np.ndarray:
    """(2P, 2) outline of a band: out along one side of the line and back along the other."""
    tangents = np.concatenate([line[1:2] - line[:1], line[2:] - line[:-2], line[-1:] - line[-2:-1]])
    offsets = tangents[:, ::-1] * (-1, 1) * (half_widths / np.hypot(*tangents.T))[:, None]
    return np.concatenate([line + offsets, (line - offsets)[::-1]])


def hypha(line: np.ndarray, width: float, swell: np.ndarray | None = None) -> np.ndarray:
    """The outline of a tube whose rounded tip ends on the line's last point.

    `swell` multiplies the width, at even steps from the base to the tip.
    """
    swell = np.ones(2) if swell is None else swell
    along = np.concatenate([[0], np.hypot(*np.diff(line, axis=0).T).cumsum()])
    radius = min(swell[-1] * width / 2, along[-1] / 2)
    cap = np.linspace(0, np.pi / 2, 5)
    shaft = np.linspace(0, along[-1] - radius, len(line), endpoint=False)
    stations = np.concatenate([shaft, along[-1] - radius * (1 - np.sin(cap))])
    centres = np.stack([np.interp(stations, along, axis) for axis in line.T], axis=-1)
    widths = width * np.interp(stations, np.linspace(0, along[-1], len(swell)), swell)
    return ribbon(centres, widths / 2 * np.concatenate([np.ones(len(shaft)), np.cos(cap)]))


def blob(rng: np.random.Generator, roughness: float, points: int = 32) -> np.ndarray:
    """A closed outline of radius about 1 round the origin."""
    angles = np.linspace(0, 2 * np.pi, points, endpoint=False)
    orders = np.arange(2, 7)[:, None]
    waves = np.cos(orders * angles + rng.uniform(0, 2 * np.pi, orders.shape))
    log_radii = (rng.normal(0, roughness, orders.shape) / (orders - 1) * waves).sum(axis=0)
    return direction(angles) * np.exp(log_radii)[:, None]


def in_view(points: np.ndarray, size: Size) -> np.ndarray:
    return np.asarray(((points >= 0) & (points <= size)).all(axis=-1))


def until_edge(line: np.ndarray, size: Size) -> np.ndarray:
    """The line up to where it first leaves the image; empty if it starts outside."""
    inside = in_view(line, size)
    if inside.all():
        return line
    count = int(inside.argmin())
    if count == 0:
        return line[:0]
    last, beyond = line[count - 1], line[count]
    edge = beyond.clip(0, size)
    crossed = edge != beyond
    share = ((edge - last)[crossed] / (beyond - last)[crossed]).min()
    return np.concatenate([line[:count], [(last + share * (beyond - last)).clip(0, size)]])


def visible_outline(outline: np.ndarray, size: Size) -> np.ndarray:
    """The points of an outline that are in view, and those where it meets the image's edge."""
    inside = in_view(outline, size)
    changes = np.flatnonzero(inside != np.roll(inside, 1))
    crossings = [
        until_edge(outline[[i - 1, i] if inside[i - 1] else [i, i - 1]], size)[-1] for i in changes
    ]
    points = np.insert(outline, changes, np.reshape(crossings, (-1, 2)), axis=0)
    return np.asarray(points[np.insert(inside, changes, True)])

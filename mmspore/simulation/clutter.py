"""Everything on a slide that is not to be counted. Sizes follow the body length, `scale`."""

import numpy as np

from .lines import blob, direction, hypha, rotation, wander
from .slide import Bulk, Slide, cytoplasm, dirt, wall


def scatter_dirt(
    rng: np.random.Generator, slide: Slide, scale: float, rim: float, least_bubble: float = 0.1
) -> None:
    """Add dirt and bubbles, with outlines `rim` px thick. Some slides stay nearly clean."""
    for centre in _places(rng, slide, scale, share=0.85, most=40):
        _speck(rng, slide, centre, scale)
    for centre in _places(rng, slide, scale, share=0.7, most=8):
        _debris(rng, slide, centre, scale, rim)
    for centre in _places(rng, slide, scale, share=0.5, most=4):
        _smudge(rng, slide, centre, scale)
    for centre in _places(rng, slide, scale, share=0.35, most=3):
        _bubble(rng, slide, centre, scale, rim, least_bubble)
    for centre in _places(rng, slide, scale, share=0.3, most=3):
        _fibre(rng, slide, centre, scale)


def scatter_clutter(
    rng: np.random.Generator, slide: Slide, scale: float, rim: float, round_spores: bool = False
) -> None:
    """Add dirt, and what else comes with a suspension of spores."""
    # Nothing tells a small bubble from a dormant round spore.
    scatter_dirt(rng, slide, scale, rim, 0.7 if round_spores else 0.1)
    for centre in _places(rng, slide, scale, share=0.55, most=25):
        _small_cell(rng, slide, centre, scale, rim)
    for centre in _places(rng, slide, scale, share=0.2, most=2):
        _stray_hypha(rng, slide, centre, scale, rim)
    if rng.random() < 0.08:
        _chamber_grid(rng, slide, scale, rim)


def scatter_heavy_clutter(rng: np.random.Generator, slide: Slide, scale: float, rim: float) -> None:
    """Add what a slide from a real culture has besides: shadows, mycelium, a chamber's walls."""
    for centre in _places(rng, slide, scale, share=0.5, most=8):
        _smudge(rng, slide, centre, 2.5 * scale)
    for centre in _places(rng, slide, scale, share=0.4, most=3):
        _stray_hypha(rng, slide, centre, scale, rim)
    for centre in _places(rng, slide, scale, share=0.3, most=2):
        _mat(rng, slide, centre, scale, rim)
    if rng.random() < 0.1:
        _chamber_grid(rng, slide, scale * rng.uniform(1, 1.6), rim * rng.uniform(1, 3))


def scatter_lookalikes(rng: np.random.Generator, slide: Slide, girth: float, rim: float) -> None:
    """Add what is as large as a body `girth` px across, and is none."""
    for centre in _places(rng, slide, girth, share=0.5, most=7):
        lump(rng, slide, centre, girth * rng.uniform(0.15, 0.6), rim)
    for centre in _places(rng, slide, girth, share=0.55, most=16):
        _dust(rng, slide, centre, girth)
    for centre in _places(rng, slide, girth, share=0.15, most=3):
        spill(rng, slide, centre, girth * rng.uniform(0.3, 1))


def lump(
    rng: np.random.Generator, slide: Slide, centre: np.ndarray, radius: float, rim: float
) -> None:
    """A ragged flake, or a husk."""
    corners = blob(rng, 0.45, int(rng.integers(5, 24)))
    corners *= rng.uniform(0.6, 1.2, (len(corners), 1)) * (1, rng.uniform(0.4, 1))
    outline = centre + radius * corners.clip(-2, 2) @ rotation(rng.uniform(0, np.pi))
    bulk = Bulk(radius / 3, rng.uniform(0.1, 1), 2 * rng.random() ** 3, rng.random() ** 3)
    with slide.patch(outline, rim, 0, bulk) as pen:
        pen.fill(outline, (rng.uniform(0, 0.8), 0, 0.7 * rng.random() ** 2))
        pen.stroke(rng.permutation(outline)[:5], wall(rng.uniform(0.1, 0.8)), rim)
        pen.stroke(outline, wall(rng.uniform(0.2, 1)), rim, closed=True)


def spill(rng: np.random.Generator, slide: Slide, centre: np.ndarray, radius: float) -> None:
    """The granular contents of a burst cell."""
    grains = rng.normal(0, radius / 2, (rng.integers(10, 50), 2)) * (1, rng.uniform(0.5, 1))
    grains = centre + grains @ rotation(rng.uniform(0, np.pi))
    sizes = radius * rng.uniform(0.04, 0.16, len(grains))
    bulk = Bulk(radius / 8, rng.uniform(0.3, 1.5), sunk=rng.random() ** 3)
    with slide.patch(grains, radius / 4, 0, bulk) as pen:
        pen.discs(grains, 1.8 * sizes, cytoplasm(rng.uniform(0.2, 0.9)))
        pen.discs(grains, sizes, (0.3, rng.uniform(0.1, 0.8), 0))


def _dust(rng: np.random.Generator, slide: Slide, centre: np.ndarray, girth: float) -> None:
    """A grain far out of focus, or on the sensor: a soft spot, or a ring."""
    radius, level = girth * rng.uniform(0.08, 0.36), rng.uniform(0.08, 0.5)
    ring = centre + radius * blob(rng, 0.03, 12)
    bulk = Bulk(radius, rng.uniform(-0.15, 0.3), sunk=1)
    with slide.patch(ring, radius, radius * rng.uniform(0.1, 0.4), bulk) as pen:
        pen.fill(ring, dirt(level * (rng.random() < 0.65)))
        pen.stroke(ring, dirt(level), radius / 2, closed=True)


def _places(
    rng: np.random.Generator, slide: Slide, scale: float, share: float, most: float
) -> np.ndarray:
    """A `share` of slides has any, and up to about `most` in a square of 14 body lengths."""
    area = slide.size[0] * slide.size[1] / (14 * scale) ** 2
    count = rng.poisson(area * most * rng.random()) * (rng.random() < share)
    return rng.uniform(0, slide.size, (count, 2))


def _speck(rng: np.random.Generator, slide: Slide, centre: np.ndarray, scale: float) -> None:
    radius = scale * rng.uniform(0.008, 0.04, 1)
    with slide.patch(centre[None], radius[0], 0, Bulk(radius[0], 1.5)) as pen:
        pen.discs(centre[None], radius, dirt(rng.uniform(0.2, 1)))


def _debris(
    rng: np.random.Generator, slide: Slide, centre: np.ndarray, scale: float, rim: float
) -> None:
    radius = scale * rng.uniform(0.03, 0.13)
    crumbs = [
        centre + radius * (rng.normal(0, 0.9, 2) + blob(rng, 0.25) * rng.uniform(0.4, 1))
        for _ in range(rng.integers(1, 5))
    ]
    defocus = scale * rng.uniform(0, 0.025)
    with slide.patch(np.concatenate(crumbs), rim, defocus, Bulk(radius / 2)) as pen:
        for outline in crumbs:
            pen.fill(outline, (rng.uniform(0, 0.6), 0, rng.uniform(0.1, 0.9)))
            pen.stroke(outline, dirt(rng.uniform(0.4, 1)), rim, closed=True)


def _mat(
    rng: np.random.Generator, slide: Slide, centre: np.ndarray, scale: float, rim: float
) -> None:
    """A streak of agar or dead mycelium."""
    for place in wander(rng, centre, rng.uniform(0, 2 * np.pi), scale * rng.uniform(1, 4), 0.5)[
        ::2
    ]:
        _debris(rng, slide, place, 1.3 * scale, rim)


def _small_cell(
    rng: np.random.Generator, slide: Slide, centre: np.ndarray, scale: float, rim: float
) -> None:
    """A microconidium or a yeast: like a spore, but a third of its length at most."""
    axes = scale * np.array([rng.uniform(0.06, 0.16), rng.uniform(0.03, 0.06)])
    outline = centre + (blob(rng, 0.04) * axes) @ rotation(rng.uniform(0, np.pi))
    _cell(slide, outline, rng.uniform(0.6, 1), min(rim, scale / 45), axes[1])


def _stray_hypha(
    rng: np.random.Generator, slide: Slide, centre: np.ndarray, scale: float, rim: float
) -> None:
    line = wander(rng, centre, rng.uniform(0, 2 * np.pi), scale * rng.uniform(2.5, 9), 0.7)
    width = scale * rng.uniform(0.05, 0.18)
    _cell(slide, hypha(line, width), rng.uniform(0.4, 0.9), rim, width / 2)
    slide.hyphae.append(line)


def _cell(slide: Slide, outline: np.ndarray, level: float, rim: float, radius: float) -> None:
    with slide.patch(outline, rim, 0, Bulk(radius, level)) as pen:
        pen.fill(outline, cytoplasm(level))
        pen.stroke(outline, wall(level), rim, closed=True)


def _smudge(rng: np.random.Generator, slide: Slide, centre: np.ndarray, scale: float) -> None:
    """Dirt far from the plane of focus."""
    outline = centre + blob(rng, 0.25) * scale * rng.uniform(0.08, 0.45)
    with slide.patch(outline, 0, scale * rng.uniform(0.04, 0.12)) as pen:
        pen.fill(outline, dirt(rng.uniform(0.1, 0.5)))


def _bubble(
    rng: np.random.Generator,
    slide: Slide,
    centre: np.ndarray,
    scale: float,
    rim: float,
    least: float,
) -> None:
    radius = scale * np.exp(rng.uniform(np.log(least), np.log(1.3)))
    ring = centre + radius * blob(rng, 0, points=64)
    width = max(radius * rng.uniform(0.04, 0.3), rim)
    with slide.patch(ring, width, scale * rng.uniform(0, 0.03)) as pen:
        pen.stroke(ring, (0, 0.5, rng.uniform(0.2, 0.8)), width, closed=True)


def _fibre(rng: np.random.Generator, slide: Slide, centre: np.ndarray, scale: float) -> None:
    line = wander(rng, centre, rng.uniform(0, 2 * np.pi), scale * rng.uniform(0.3, 3), 0.8)
    width = scale * rng.uniform(0.01, 0.05)
    with slide.patch(line, width, scale * rng.uniform(0, 0.03)) as pen:
        pen.stroke(line, dirt(rng.uniform(0.15, 0.7)), width)
    slide.hyphae.append(line)  # It looks like a thin tube, and only its lack of a spore tells.


def _chamber_grid(rng: np.random.Generator, slide: Slide, scale: float, rim: float) -> None:
    """The rulings of a counting chamber."""
    reach, pitch = float(np.hypot(*slide.size)), scale * rng.uniform(4, 10)
    width, level, tilt = scale * rng.uniform(0.04, 0.5), rng.uniform(0.2, 0.7), rng.normal(0, 0.04)
    bulk = Bulk(min(width / 2, scale / 8), rng.uniform(-0.6, 0.6))
    with slide.patch(np.array([(0, 0), slide.size]), 0, 0, bulk) as pen:
        for angle in tilt, tilt + np.pi / 2:
            along, across = direction(angle), direction(angle + np.pi / 2)
            for offset in np.arange(-reach, reach, pitch) + rng.uniform(0, pitch):
                corners = np.array([(-reach, 0), (reach, 0), (reach, width), (-reach, width)])
                band = (corners + np.array([0, offset])) @ np.array([along, across])
                pen.fill(band, cytoplasm(level / 2))
                pen.stroke(band, wall(level), rim, closed=True)

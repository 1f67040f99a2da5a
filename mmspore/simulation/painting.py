"""Putting one spore and its tubes on a slide."""

import numpy as np

from .clutter import spill
from .lines import blob, ribbon, span
from .slide import Bulk, Pen, Slide, cytoplasm, wall
from .spores import ALONG, Spore, Strain, Tube


def paint_spore(rng: np.random.Generator, slide: Slide, strain: Strain, spore: Spore) -> None:
    level = rng.uniform(0.8, 1.1) * np.exp(rng.normal(-strain.variety / 2, strain.variety / 2))
    if not spore.tubes and rng.random() < strain.faded:
        level *= rng.uniform(0.4, 0.7)
    sunk = rng.uniform(0.2, 0.8) * (rng.random() < strain.defocused)
    for tube in spore.tubes:
        paint_tube(rng, slide, strain, tube, level, sunk, spore.outline)

    # A spore that has not swollen is denser, and has a heavier wall.
    packed = rng.uniform(1, 2) if strain.wild and (spore.dormant or rng.random() < 0.15) else 1
    pigment = strain.pigment * np.exp(rng.normal(0, 0.1 + strain.variety))
    if not spore.tubes and rng.random() < strain.variety / 2:
        pigment += rng.uniform(0, 0.8)
    density = level * packed * np.exp(rng.normal(0, strain.variety))
    rim = strain.wall * packed**0.7
    bulk = Bulk(spore.width / 2, density, pigment, sunk)
    with slide.patch(np.concatenate([spore.outline, *spore.bumps]), rim, 0, bulk) as pen:
        for bump in spore.bumps:
            pen.fill(bump, cytoplasm(level * strain.tube_contrast))
            pen.stroke(bump, wall(level * strain.tube_contrast), 0.85 * rim, closed=True)
        pen.fill(spore.outline, cytoplasm(level))
        _paint_contents(rng, pen, strain, spore, level)
        pen.stroke(spore.outline, wall(min(level * packed**0.5, 1.4)), rim, closed=True)
        for tube in spore.tubes if strain.open_necks else ():
            inward = (tube.line[0] - tube.line[1]) / span(tube.line[:2]) * rim
            neck = ribbon(tube.line[0] + np.outer((2, -1), inward), tube.width / 3)
            pen.fill(neck, cytoplasm(level * strain.tube_contrast))
    if rng.random() < strain.burst:
        tips = [tube.line[-1] for tube in spore.tubes]
        place = tips[0] if tips else 1.7 * rng.choice(spore.outline) - 0.7 * spore.outline.mean(0)
        spill(rng, slide, place, spore.width * rng.uniform(0.3, 0.7))


def paint_tube(
    rng: np.random.Generator,
    slide: Slide,
    strain: Strain,
    tube: Tube,
    level: float,
    sunk: float,
    body: np.ndarray,
) -> None:
    """`body` is the outline that hides the tube's root."""
    level *= strain.tube_contrast
    base, reach = tube.line[0], span(tube.line)
    dive = fade_in = None
    haze = 1.0
    if rng.random() < strain.diving:
        start, haze = reach * rng.uniform(0, 0.85), 1 + 1.3 * rng.random() ** 2
        sunk, dive = rng.uniform(0.6, 1), (base, start, start + strain.girth * rng.uniform(0.3, 3))
    if reach > 2 * strain.girth and rng.random() < strain.emptied:
        fade_in = base, strain.girth * rng.uniform(0.5, 2)
    pigment = 0.12 * strain.pigment * strain.tube_contrast**3
    density = strain.tube_density * rng.uniform(0.8, 1.2)
    bulk = Bulk(tube.width / 2, density, pigment, sunk, haze, strain.shadow, dive, fade_in)
    rim = min(0.85 * strain.wall, tube.width / 2.5)
    with slide.patch(np.concatenate(tube.outlines), rim, 0, bulk) as pen:
        for outline in reversed(tube.outlines):  # a tube covers the root of its branch
            pen.fill(outline, cytoplasm(level))
            pen.stroke(outline, wall(level), rim, closed=True)
        if strain.lumpiness > 0.08:  # septa, vacuoles and plugs
            outline, count = tube.outlines[0], rng.poisson(reach / strain.girth / 2)
            places = rng.integers(len(outline) // 2, size=count)
            rungs = np.stack([outline[places], outline[-1 - places]], axis=1)
            if count:
                pen.stroke(rungs, wall(level * rng.uniform(0.4, 1)), rim)
        pen.erase(body)
    if reach > strain.girth and rng.random() < strain.appressoria:
        radius, last = strain.girth * rng.uniform(0.2, 0.36), tube.line[-2:]
        cell = last[1] + radius * (blob(rng, 0.04) - (last[1] - last[0]) / span(last))
        with slide.patch(cell, rim, 0, Bulk(radius, 1, 2 * rng.random() ** 2)) as pen:
            pen.fill(cell, cytoplasm(1))
            pen.stroke(cell, wall(1), strain.wall, closed=True)


def _paint_contents(
    rng: np.random.Generator, pen: Pen, strain: Strain, spore: Spore, level: float
) -> None:
    # Rungs join facing points of the outline; septa and granules lie on them.
    rungs = np.stack([spore.outline[: len(ALONG)], spore.outline[: len(ALONG) - 1 : -1]], axis=1)
    for ink, size in (cytoplasm(0.45 * level), 1.5), ((level / 2, level / 2, 0), 1):
        picked = rungs[rng.integers(6, len(rungs) - 6, rng.poisson(strain.granules / 2))]
        across = rng.uniform(0.25, 0.75, (len(picked), 1))
        radii = size * spore.width**0.7 * rng.uniform(0.08, 0.2, len(picked))
        pen.discs(picked[:, 0] * across + picked[:, 1] * (1 - across), radii, ink)
    count = int(rng.integers(*strain.species.septa, endpoint=True))
    if count := count if span(spore.spine) > 0.7 * strain.diameter else count // 3:
        places = np.linspace(-1, 1, count + 2)[1:-1] * 0.92 + rng.normal(0, 0.03, count)
        share = strain.septum_contrast
        ink = (level * (1 - share), level * share, 0)
        pen.stroke(rungs[abs(places[:, None] - ALONG).argmin(axis=1)], ink, strain.wall)
        if strain.club > 0.25 and strain.pigment > 0.4:  # muriform, as in Alternaria
            pen.stroke(spore.spine[rng.integers(10, 16) : rng.integers(20, 28)], ink, strain.wall)

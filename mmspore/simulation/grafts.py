"""Drawn tubes on real bodies, in their own image."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from .lines import ribbon, span
from .optics import clouds
from .painting import paint_tube
from .slide import Slide
from .species import log_uniform, random_species
from .spores import ALONG, Spore, Strain
from .waves import Waves


def graft_tubes(
    rng: np.random.Generator, image: np.ndarray, outlines: Sequence[np.ndarray]
) -> tuple[np.ndarray, list[Spore]]:
    """The bright-field image with tubes growing from each outline, and the spores so made."""
    bodies = [_body(outline) for outline in outlines]
    length, width = np.median([(span(body.spine), body.width) for body in bodies], axis=0)
    species = replace(
        random_species(rng),
        slenderness=(length / width,) * 2,
        tube_width=(0.3, 0.8) if length > 4 * width else (0.14, 0.55),
        tube_length=(log_uniform(rng, 0.4, 3),) * 2,
        tube_limits=(max(0.42 * (width / length) ** 0.5, 0.17), 8),
        wall=(0.015, 0.035),
        pigment=(0, 2 * rng.random() ** 2),
    )
    strain = Strain.random(rng, species, length).unruly(rng)
    slide, spores = Slide((image.shape[1], image.shape[0])), []
    for body in bodies:
        count = min(rng.geometric(1 - strain.second_tube), species.most_tubes)
        spores.append(replace(body, tubes=strain.sprout(rng, body, count)))
        for tube in spores[-1].tubes:
            paint_tube(rng, slide, strain, tube, rng.uniform(0.9, 1.3), 0, body.outline)
    waves = Waves.random(rng, strain.girth, "bright" if rng.random() < 0.8 else "oblique")
    light = waves.intensity(slide, clouds(rng, slide.size, slide.size[0] // 3))
    light = (1 + (light - 1) * np.float32(rng.uniform(0.6, 1.3))) * cv2.exp(-slide.pigment)
    light = cv2.GaussianBlur(light, (0, 0), rng.uniform(0.3, 0.8))
    return cv2.multiply(image, cv2.merge([light] * 3), dtype=cv2.CV_8U), spores


def _body(outline: np.ndarray) -> Spore:
    """A spore with about this outline, laid out along its longest axis."""
    centre = outline.mean(axis=0)
    axes = np.linalg.svd(outline - centre, full_matrices=False)[2]
    local = (outline - centre) @ axes.T
    local = np.roll(local, -local[:, 0].argmin(), axis=0)
    far = int(local[:, 0].argmax())
    stations = np.interp(ALONG, (-1, 1), local[[0, far], 0])
    one, other = (
        np.interp(stations, np.maximum.accumulate(side[:, 0]), side[:, 1])
        for side in (local[: far + 1], np.vstack([local[far:], local[:1]])[::-1])
    )
    middle = np.polyval(np.polyfit(ALONG, (one + other) / 2, 2), ALONG)
    spine = centre + np.column_stack([stations, middle]) @ axes
    widths = abs(one - other)
    return Spore(spine, ribbon(spine, widths / 2), float(widths.max()), ())

"""Pictures at the network's scale, with all that is known about them, to cut crops from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from mmspore.morphology import examples, maps
from mmspore.records.geometry import enclosing_box
from mmspore.simulation.lines import in_view
from mmspore.simulation.sets import random_field
from mmspore.simulation.settings import FieldSettings
from mmspore.simulation.species import SPECIES, Range, log_uniform, random_species
from mmspore.simulation.spores import Spore

from .marks import Germling, Marks

SIDE = 256
_MOST_EXAMPLES = 5


@dataclass(frozen=True, eq=False)
class Scene:
    image: np.ndarray  # flattened
    marks: Marks
    # (H, W, 2) uint8: whether every body is marked there, and whether every tube is.
    known: np.ndarray
    # Bodies that a user might give as examples: (K, side, side, 3) and (K, 2).
    pictures: np.ndarray
    shapes: np.ndarray

    @classmethod
    def of(
        cls,
        rng: np.random.Generator,
        image: np.ndarray,
        germlings: Sequence[Germling],
        hyphae: Sequence[np.ndarray] = (),
        known: np.ndarray | None = None,
    ) -> Self:
        flat, size = maps.flatten(image), (image.shape[1], image.shape[0])
        whole = [one for one in germlings if in_view(one.box.reshape(2, 2), size).all()]
        pictures, shapes = [], []
        for index in rng.permutation(len(whole))[:_MOST_EXAMPLES]:
            box, outline = whole[index][:2]
            # People draw boxes with some slack, and outline few of their examples.
            box = box + rng.normal(rng.uniform(0, 1.5), 0.7, 4) * (-1, -1, 1, 1)
            pictures.append(examples.picture(flat, box))
            shapes.append(examples.body_shape(image, box, outline if rng.random() < 0.3 else None))
        if known is None:
            known = np.ones((*image.shape[:2], 2), np.uint8)
        return cls(flat, Marks.of(germlings, hyphae), known, np.array(pictures), np.array(shapes))

    def as_foreign(self, zoom: float) -> Self:
        """Enlarged about its middle, with nothing in it to find."""
        margin = int(SIDE * (1 - 1 / zoom) / 2)
        image = cv2.resize(self.image[margin : SIDE - margin, margin : SIDE - margin], (SIDE, SIDE))
        return replace(
            self, image=image, marks=Marks.of([]), known=self.known * np.array([1, 0], np.uint8)
        )


class DrawnScenes:
    """Fresh fields from the simulator. `options` are those of `simulate`.

    `slenderness` keeps made-up species to a range of length over width.
    """

    def __init__(
        self, kind: str = "germlings", slenderness: Range = (1, np.inf), **options: object
    ) -> None:
        self.species, self.slenderness = SPECIES[kind], slenderness
        self.options = dict(options, wild=True) if self.species.open_ended else options

    def draw(self, rng: np.random.Generator) -> Scene:
        # Some are drawn larger and then shrunk, which leaves finer walls.
        zoom = 1.5 if rng.random() < 0.12 else 1
        girth = zoom * maps.GIRTH * float(np.exp(rng.triangular(-0.45, 0, 0.4)))
        species, (low, high) = self.species, self.slenderness
        while species.open_ended:
            if low <= (made_up := random_species(rng)).slenderness[0] <= high:
                species = replace(made_up, open_ended=False)
        slenderness = np.prod(species.slenderness) ** 0.5
        options: dict = dict(spores=(4, 22 if rng.random() < 0.25 else 12)) | self.options
        diameter, size = max(girth * slenderness**0.5, 12), (round(SIDE * zoom),) * 2
        settings = FieldSettings.of(species, size=size, diameter=diameter, **options)
        field = random_field(rng, settings, (15, 95))
        image = cv2.resize(field.image, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
        germlings = [as_germling(spore, 1 / zoom) for spore in (*field.spores, *field.outsiders)]
        return Scene.of(rng, degraded(rng, image), germlings, [h / zoom for h in field.hyphae])


def as_germling(spore: Spore, scale: float = 1) -> Germling:
    outline, tree = spore.outline * scale, [(line * scale, up) for line, up in spore.tree]
    return Germling(enclosing_box(outline), outline, float(bool(tree)), tree)


def _lettered(rng: np.random.Generator, image: np.ndarray) -> np.ndarray:
    """With a scale bar and its caption."""
    image, (x, y) = image.copy(), rng.integers(SIDE - 60, size=2).tolist()
    colour, width = (255.0 * rng.integers(2),) * 3, int(rng.integers(1, 3))
    text = "".join(rng.choice(list("0001258 umABCDGOabcde"), 5))
    cv2.putText(image, text, (x, y + 24), 0, rng.uniform(0.35, 1), colour, width, cv2.LINE_AA)
    corner = x + int(rng.integers(30, 120)), y + int(rng.integers(31, 38))
    return cv2.rectangle(image, (x, y + 30), corner, colour, cv2.FILLED)


def degraded(rng: np.random.Generator, image: np.ndarray) -> np.ndarray:
    """As cameras and software leave it: perhaps coarse, sharpened, grey or compressed."""
    size = image.shape[1::-1]
    if rng.random() < 0.06:
        image = _lettered(rng, image)
    if rng.random() < 0.2:  # bodies of as little as 7 px
        share = log_uniform(rng, 0.35, 0.9)
        image = cv2.resize(
            image, [round(side * share) for side in size], None, 0, 0, cv2.INTER_AREA
        )
        grain = rng.standard_normal((*image.shape[:2], 1), np.float32) * 3 * rng.random() ** 2
        image = cv2.add(image, grain.repeat(3, axis=2), dtype=cv2.CV_8U)
    if rng.random() < 0.3:
        amount, blurred = (
            rng.uniform(0.3, 2),
            cv2.GaussianBlur(image, (0, 0), rng.uniform(0.7, 2.5)),
        )
        image = cv2.addWeighted(image, 1 + amount, blurred, -amount, 0)
    if rng.random() < 0.3:
        image = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    if rng.random() < 0.35:
        _, packed = cv2.imencode(
            ".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 96)))
        )
        image = np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR))
    return cv2.resize(image, size, interpolation=cv2.INTER_CUBIC)

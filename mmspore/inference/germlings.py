"""Whole germlings, bodies and tubes, that are like a few examples."""

import base64
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Self

import cv2
import numpy as np

from mmspore.errors import UserError
from mmspore.morphology import examples as shown
from mmspore.morphology import maps
from mmspore.morphology.bodies import OUTLINE_POINTS, Bodies, bodies_at, find_bodies
from mmspore.morphology.peaks import as_xy
from mmspore.morphology.trees import grow_trees
from mmspore.records import Lines, Objects, Tubes, in_classes
from mmspore.records.geometry import box_centres, box_iou, box_sizes, enclosing_box

from .runtime import Runtime
from .spec import ModelSpec
from .tiles import plan_spans, round_up

LEAST_GIRTH = 4  # px
_MOST_EXAMPLES = 16
_MOST_ZOOM = 3
_FAINTEST_BODY = 0.03  # lower peaks are the noise of the map
_OVERLAP = 128  # px of the network's input: a tile's maps are good half this far from its side
_SAME_BODY = 0.3  # IoU of a known box with one that the network found


@dataclass(frozen=True)
class Examples:
    """What the network is told of the bodies to find. Plain data."""

    # Each body's girth in px, which is the square root of its length times its width, and its
    # length over its width.
    shapes: tuple[tuple[float, float], ...]
    # A small picture of each, in base 64. Without them only the shapes count.
    pictures: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        return dict(shapes=[list(shape) for shape in self.shapes], pictures=list(self.pictures))

    @classmethod
    def of_shape(cls, length: float, slenderness: float) -> Self:
        """For a species whose bodies are `length` px long, and that many times their width."""
        return cls(((length / slenderness**0.5, slenderness),))

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        return cls(
            tuple((girth, ratio) for girth, ratio in stored["shapes"]), tuple(stored["pictures"])
        )

    @property
    def girth(self) -> float:
        return float(np.exp(np.log(self.shapes).mean(axis=0)[0]))

    @property
    def length(self) -> float:
        """Of a usual body, in px."""
        return float(np.exp(np.log(self.shapes).mean(axis=0) @ (1, 0.5)))

    @property
    def zoom(self) -> float:
        """The network's pixels to each of the image's."""
        return min(maps.GIRTH / self.girth, _MOST_ZOOM)

    def scaled(self, factor: float) -> Self:
        """For images at `factor` times the magnification."""
        return replace(self, shapes=tuple((girth * factor, ratio) for girth, ratio in self.shapes))

    def inputs(self) -> dict[str, np.ndarray]:
        pictures = np.full((len(self.shapes), shown.SIDE, shown.SIDE, 3), 128, np.uint8)
        for picture, text in zip(pictures, self.pictures, strict=False):
            picture.flat = np.frombuffer(base64.b64decode(text), np.uint8)
        numbers = shown.numbers(np.multiply(self.shapes, (self.zoom, 1)), bool(self.pictures))
        return dict(pictures=pictures[None], numbers=numbers[None])


def describe_examples(marked: Iterable[tuple[np.ndarray, Objects]]) -> Examples:
    """From RGB images, each with bodies that are boxed or outlined. The first few count."""
    bodies: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
    for image, objects in marked:
        count = min(len(objects), _MOST_EXAMPLES - len(bodies))
        for index in np.linspace(0, len(objects), count, endpoint=False).astype(int):
            box, outline = objects.boxes[index], objects.contours and objects.contours[index]
            bodies.append((image, box, shown.body_shape(image, box, outline)))
        if len(bodies) == _MOST_EXAMPLES:
            break
    if not bodies:
        raise UserError("the examples hold no body: draw a box or an outline round a few")
    examples = Examples(tuple((float(girth), float(ratio)) for *_, (girth, ratio) in bodies))
    if examples.girth < LEAST_GIRTH:
        raise UserError(
            f"the example bodies are about {examples.girth:.1f} px across, and must be "
            f"{LEAST_GIRTH} at least: take the images at a higher magnification"
        )
    pictures = (_picture(image, box, examples.zoom) for image, box, _ in bodies)
    return replace(examples, pictures=tuple(base64.b64encode(p).decode() for p in pictures))


def own_examples(spec: ModelSpec, diameter: float | None = None) -> Examples:
    """Those that a model of one species carries, for bodies `diameter` px long."""
    if not (spec.examples and spec.diameter):
        raise UserError("this model finds any species, so it needs --examples: a few boxed bodies")
    return Examples.from_dict(spec.examples).scaled((diameter or spec.diameter) / spec.diameter)


def find_germlings(
    runtime: Runtime, image: np.ndarray, examples: Examples, least_score: float | None = None
) -> Objects:
    """Bodies with their outlines and tubes, in the image's pixels, best first.

    The best class score is that of the body's being there at all.
    """
    view = _View.of(runtime, image, examples)
    spec = runtime.spec
    bodies = view.bodies(spec.score_threshold if least_score is None else least_score)
    grown = in_classes(spec.classes, spec.germinated)
    chances = np.where(grown, bodies.germinated[:, None], 1 - bodies.germinated[:, None])
    chances = chances.clip(1e-6)  # A model with one class does not call its bodies.
    outlines = (as_xy(bodies.outlines) / view.zoom).clip(0, image.shape[1::-1])
    return Objects(
        boxes=enclosing_box(outlines),
        labels=chances.argmax(axis=1),
        class_scores=chances * (bodies.scores / chances.max(axis=1))[:, None],
        contours=Lines.pack(outlines),
        tubes=view.tubes(bodies),
    )


def trace_tubes(
    runtime: Runtime,
    image: np.ndarray,
    objects: Objects,
    germinated: np.ndarray,
    examples: Examples | None = None,
    final: np.ndarray | None = None,
) -> Tubes:
    """The tubes of bodies that are already known, for those where (N,) `germinated` is set.

    Where (N,) `final` is set and there are four points, tubes run from each Head to its Tail,
    and a spore has none if one of them cannot be followed. Without `examples` the objects serve
    as their own, so their boxes must then hold only the bodies.
    """
    if not germinated.any():
        return Tubes.pack([()] * len(objects))
    view = _View.of(runtime, image, examples or describe_examples([(image, objects)]))
    objects = objects.moved(lambda points: points * view.zoom)
    outlines = _outlines_of(objects, view)
    marked = np.empty((0, 3), complex)
    if final is not None and objects.keypoints is not None:
        points = objects.keypoints @ np.array([1, 1j])
        grown = abs(points[:, 2:] - points[:, :2]) > 1
        owners, ends = np.nonzero(grown & (final & germinated)[:, None])
        marked = np.column_stack([owners, points[owners, ends], points[owners, 2 + ends]])
    return view.tubes(Bodies(outlines, np.ones(len(objects)), germinated.astype(float)), marked)


@dataclass(frozen=True, eq=False)
class _View:
    """The network's maps of one whole image."""

    fine: np.ndarray
    coarse: np.ndarray
    size: tuple[int, int]  # of the network's input, without padding
    zoom: np.ndarray  # (2,) along x and y

    @classmethod
    def of(cls, runtime: Runtime, image: np.ndarray, examples: Examples) -> Self:
        flat, spec = maps.flatten(_resized(image, examples.zoom)), runtime.spec
        size = flat.shape[1], flat.shape[0]
        width, height = (round_up(side, spec.size_divisor) for side in size)
        flat = cv2.copyMakeBorder(
            flat, 0, height - size[1], 0, width - size[0], cv2.BORDER_CONSTANT, value=(128,) * 3
        )
        strides = dict(fine=maps.FINE_STRIDE, coarse=maps.COARSE_STRIDE)
        spans = (
            plan_spans(side, largest, _OVERLAP, spec.size_divisor)
            for side, largest in zip((height, width), spec.input_size, strict=True)
        )
        whole: dict[str, np.ndarray] = {}
        inputs = examples.inputs()
        # A tile covers the doubtful far sides of those before it, and leaves out its near ones.
        for rows, columns in product(*spans):
            tile = flat[None, rows.start : rows.stop, columns.start : columns.stop]
            outputs = runtime(np.ascontiguousarray(tile), **inputs)
            for name, stride in strides.items():
                part = outputs[name][0]
                if tile.shape[1:] == flat.shape:
                    whole[name] = part
                    continue
                if name not in whole:
                    whole[name] = np.empty(
                        (len(part), height // stride, width // stride), np.float32
                    )
                top, left = (_OVERLAP // 2 // stride * bool(s.start) for s in (rows, columns))
                down = slice(rows.start // stride + top, rows.stop // stride)
                across = slice(columns.start // stride + left, columns.stop // stride)
                whole[name][:, down, across] = part[:, top:, left:]
        return cls(whole["fine"], whole["coarse"], size, np.divide(size, image.shape[1::-1]))

    def bodies(self, least_score: float) -> Bodies:
        """Those whose middle is in the image."""
        bodies = find_bodies(self.fine, self.coarse, max(least_score, _FAINTEST_BODY))
        centres = as_xy(bodies.outlines.mean(axis=1))
        return bodies[((centres >= 0) & (centres <= self.size)).all(axis=1)]

    def tubes(self, bodies: Bodies, marked: np.ndarray | None = None) -> Tubes:
        trees = grow_trees(self.fine, self.coarse, bodies, self.size, marked)
        return Tubes.pack(trees).moved(lambda points: points.clip(0, self.size) / self.zoom)


def _outlines_of(objects: Objects, view: _View) -> np.ndarray:
    """Each object's own outline, or else the one that the network sees in its box."""
    turn = np.exp(2j * np.pi * np.arange(OUTLINE_POINTS) / OUTLINE_POINTS)
    centres = box_centres(objects.boxes) @ np.array([1, 1j])
    halves = box_sizes(objects.boxes) / 2
    outlines = centres[:, None] + halves[:, :1] * turn.real + 1j * halves[:, 1:] * turn.imag
    found = view.bodies(0.1)
    boxes = enclosing_box(as_xy(found.outlines))
    guessed = bodies_at(view.coarse, centres, np.ones(len(objects))).outlines
    for index, box in enumerate(objects.boxes):
        if objects.contours is not None and len(ring := objects.contours[index]) > 2:
            ring = maps.resampled(np.vstack([ring, ring[:1]]), OUTLINE_POINTS + 1)[:-1]
            outlines[index] = ring @ np.array([1, 1j])
            continue
        if (
            objects.keypoints is not None
            and np.isfinite(heads := objects.keypoints[index, :2]).all()
        ):
            one, other = heads @ np.array([1, 1j])
            width = min(maps.GIRTH**2 / max(abs(other - one), 1) ** 2, 1)
            outlines[index] = (
                one + other + (other - one) * (turn.real + 1j * width * turn.imag)
            ) / 2
            continue
        # A box that holds the tubes too overlaps its body little, but has all of it inside.
        inside = ((boxes[:, :2] > box[:2] - 3) & (boxes[:, 2:] < box[2:] + 3)).all(axis=1)
        fits = box_iou(box, boxes) + _SAME_BODY * inside * (0.5 + found.germinated)
        if len(fits) and fits.max() > _SAME_BODY:
            outlines[index] = found.outlines[fits.argmax()]
        elif box_iou(box, enclosing_box(as_xy(guessed[index]))) > 2 * _SAME_BODY:
            outlines[index] = guessed[index]
    return outlines


def _picture(image: np.ndarray, box: np.ndarray, zoom: float) -> bytes:
    """A body as the network will see it, from enough of its surroundings to flatten it."""
    reach = 4 * maps.GIRTH / zoom
    left, top, right, bottom = (box + reach * np.array([-1, -1, 1, 1])).clip(0).astype(int)
    flat = maps.flatten(_resized(image[top:bottom, left:right], zoom))
    return shown.picture(flat, (box - (left, top, left, top)) * zoom).tobytes()


def _resized(image: np.ndarray, zoom: float) -> np.ndarray:
    size = [max(round(side * zoom), 1) for side in image.shape[1::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)

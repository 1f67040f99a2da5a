"""Whole germlings, bodies and tubes, that are like a few examples."""

import base64
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from mmspore.errors import UserError
from mmspore.morphology import examples as shown
from mmspore.morphology import maps
from mmspore.records import Lines, Objects, Tubes, in_classes
from mmspore.records.geometry import enclosing_box

from .runtime import Runtime
from .spec import ModelSpec

LEAST_GIRTH = 4  # px
_MOST_EXAMPLES = 16
_MOST_ZOOM = 3
# A traced tube's weight in the call. Any body that can get one is then germinated if it does, and
# otherwise only if the network is all but certain.
_TUBES_SAY = 0.47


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
            picture[:] = np.frombuffer(base64.b64decode(text), np.uint8).reshape(picture.shape)
        numbers = shown.numbers(np.multiply(self.shapes, (self.zoom, 1)), bool(self.pictures))
        return dict(pictures=pictures[None], numbers=numbers[None])


def describe_examples(marked: Iterable[tuple[np.ndarray, Objects]]) -> Examples:
    """From RGB images, each with bodies that are boxed or outlined. The first few count."""
    bodies: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
    for image, objects in marked:
        count = min(len(objects), _MOST_EXAMPLES - len(bodies))
        for index in np.linspace(0, len(objects), count, endpoint=False).astype(int):
            box = objects.boxes[index]
            outline = None if objects.contours is None else objects.contours[index]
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
    runtime: Runtime,
    image: np.ndarray,
    examples: Examples,
    least_score: float | None = None,
    traced: bool = True,
) -> Objects:
    """Bodies with their outlines and tubes, in the image's pixels, best first.

    The best class score is that of the body's being there at all. Tracing takes as long as the
    network, so what needs only the bodies turns `traced` off.
    """
    from mmspore.morphology.peaks import as_xy  # SciPy is slow to import

    from .map_view import MapView

    view = MapView.of(runtime, image, examples.zoom, examples.inputs())
    spec = runtime.spec
    bodies = view.bodies(spec.score_threshold if least_score is None else least_score)
    # A doubtful body is often part of a tube, and must not take it from its owner.
    hosts = bodies.scores >= spec.score_threshold
    if not spec.tubes_decide:
        hosts &= bodies.germinated > 0.5
    call = bodies.germinated
    tubes = view.tubes(replace(bodies, germinated=call * hosts)) if traced else None
    if tubes is not None and spec.tubes_decide:
        call = np.where(hosts, call + _TUBES_SAY * ((tubes.tips > 0) - call), call)
    chances = np.where(in_classes(spec.classes, spec.germinated), call[:, None], 1 - call[:, None])
    chances = chances.clip(1e-6)  # A model with one class does not call its bodies.
    outlines = (as_xy(bodies.outlines) / view.zoom).clip(0, image.shape[1::-1])
    return Objects(
        boxes=enclosing_box(outlines),
        labels=chances.argmax(axis=1),
        class_scores=chances * (bodies.scores / chances.max(axis=1))[:, None],
        contours=Lines.pack(outlines),
        tubes=tubes,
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
    from mmspore.morphology.bodies import Bodies

    from .map_view import MapView, outlines_of

    examples = examples or describe_examples([(image, objects)])
    view = MapView.of(runtime, image, examples.zoom, examples.inputs())
    objects = objects.moved(lambda points: points * view.zoom)
    outlines = outlines_of(objects, view)
    marked = np.empty((0, 3), complex)
    if final is not None and objects.keypoints is not None:
        points = objects.keypoints @ np.array([1, 1j])
        grown = abs(points[:, 2:] - points[:, :2]) > 1
        owners, ends = np.nonzero(grown & (final & germinated)[:, None])
        marked = np.column_stack([owners, points[owners, ends], points[owners, 2 + ends]])
    return view.tubes(Bodies(outlines, np.ones(len(objects)), germinated.astype(float)), marked)


def _picture(image: np.ndarray, box: np.ndarray, zoom: float) -> bytes:
    """A body as the network will see it, from enough of its surroundings to flatten it."""
    reach = 4 * maps.GIRTH / zoom
    left, top, right, bottom = (box + reach * np.array([-1, -1, 1, 1])).clip(0).astype(int)
    flat = maps.flatten(maps.resized(image[top:bottom, left:right], zoom))
    return shown.picture(flat, (box - (left, top, left, top)) * zoom).tobytes()

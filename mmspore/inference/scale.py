"""Finding how long spore bodies are in a user's images.

A tiled detector is confident only near the size that it was trained at. Small windows are tried on
a ladder of sizes, and the best rung is then corrected until the boxes found have the size that the
model knows. Tubes play no part, as they change with the dose, and nor does a calibration.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import product

import numpy as np

from mmspore.io.images import read_image
from mmspore.records import Field, Objects

from .detection import MAX_RESAMPLED_PIXELS, detect
from .parallel import in_parallel
from .runtime import Runtime
from .spec import ModelSpec
from .views import box_diagonals, clear_of_edges, input_scale

Loader = Callable[[], np.ndarray]

SMALLEST_BODY, LOWEST_RUNG = 6, 9  # px
RUNG = 1.7
# Sides of the windows that are tried, in input px.
LADDER_WINDOW, SIZING_WINDOW = 384, 512
SAMPLED_IMAGES, _LADDER_WINDOWS = 12, 6
# Steps of 6% keep the scale, and so every count, from moving with the images that were sampled.
_STEPS_AN_OCTAVE = 12
# Evidence counts a certain spore as 1. Dirt on an empty slide must not reach the least.
LEAST_EVIDENCE, AMPLE_EVIDENCE = 1.5, 6
# At a wrong scale, a model takes dirt or parts of spores for bodies, and is sure of none.
_LEAST_EVIDENCE_EACH = 0.2
_CLEAR_PEAK = 0.85  # a germling model's score for a spore that it is certain of
# Bodies within the first factor of the expected size confirm it; past the second, they refute it.
SAME_SCALE, OTHER_SCALE = 1.15, 1.3


def can_find_scale(spec: ModelSpec) -> bool:
    return spec.mode == "tiled" and bool(spec.body_box)


def spread_sample(count: int) -> list[int]:
    """Which of `count` images to judge by. Even the first few lie far apart."""
    golden = (np.arange(4 * SAMPLED_IMAGES) * 0.618034 + 0.5) % 1
    return list(dict.fromkeys((golden * count).astype(int).tolist()))[:SAMPLED_IMAGES]


def sample_like(field: Field, fields: Sequence[Field]) -> list[Loader]:
    """The images by which to judge the scale of those `fields` that have the size of `field`."""
    size = field.width, field.height
    alike = [other.image for other in fields if (other.width, other.height) == size]
    return [partial(read_image, alike[index]) for index in spread_sample(len(alike))]


def find_diameter(runtime: Runtime, images: Sequence[Loader]) -> float | None:
    """The body length in px in images of one size, on the grid. None if too few spores show."""
    search = _Search(runtime, images)
    rung = search.best_rung(min(2 * len(images), _LADDER_WINDOWS))
    return rung and search.refine(rung)


def detect_at_own_scale(
    runtime: Runtime, image: np.ndarray, min_score: float, expected: float
) -> tuple[Objects, float]:
    """`detect` at its group's diameter. An image that belies that is a group of its own."""
    spec = runtime.spec

    def attempt(diameter: float) -> tuple[Objects, float, np.ndarray]:
        found = detect(runtime, image, min(min_score, spec.score_threshold), diameter)
        return found[found.scores >= min_score], *_judge(spec, found, image, diameter)

    found, evidence, sizes = attempt(expected)
    # A sparse field is borne out by a spore or two of just the expected size.
    borne_out = len(sizes) and abs(math.log(_typical(sizes))) < math.log(SAME_SCALE)
    each = _LEAST_EVIDENCE_EACH / (_CLEAR_PEAK**4 if spec.task == "germlings" else 1)
    needed = max(LEAST_EVIDENCE / (6 if borne_out else 2), each * len(sizes))
    if evidence >= needed and not _is_off(sizes):
        return found, expected
    own = find_diameter(runtime, [lambda: image])
    if own and abs(math.log(own / expected)) > math.log(OTHER_SCALE):
        again, more_evidence, _ = attempt(own)
        if more_evidence > evidence:
            return again, own
    return found, expected


def on_grid(spec: ModelSpec, diameter: float) -> float:
    """The nearest of the lengths that are whole steps from the one at the network's input."""
    assert spec.body_size
    steps = round(math.log2(diameter / spec.body_size) * _STEPS_AN_OCTAVE)
    return round(spec.body_size * 2 ** (steps / _STEPS_AN_OCTAVE), 1)


class _Search:
    def __init__(self, runtime: Runtime, images: Sequence[Loader]) -> None:
        self.runtime, self.spec, self.count = runtime, runtime.spec, len(images)
        self.image = lru_cache(maxsize=4)(lambda index: images[index]())
        self.height, self.width = self.image(0).shape[:2]

    def fits(self, diameter: float) -> bool:
        pixels = self.width * self.height * input_scale(self.spec, 0, 0, diameter) ** 2
        in_range = SMALLEST_BODY <= diameter <= min(self.width, self.height)
        return in_range and pixels <= MAX_RESAMPLED_PIXELS

    def best_rung(self, windows: int) -> float | None:
        # Rungs hang from the image's size, so a resized copy is searched in the same way.
        ladder = min(self.width, self.height) / 2.5 / RUNG ** np.arange(16)
        rungs = [rung for rung in ladder.tolist() if rung >= LOWEST_RUNG and self.fits(rung)]
        evidence = np.zeros(len(rungs))
        for turn in range(windows if rungs else 0):
            self.image(turn % self.count)  # decoded here, once for all the threads
            look = partial(self.look, side=LADDER_WINDOW, turn=turn)
            evidence += [seen for seen, _ in in_parallel(look, rungs, pixels=1)]
            if evidence.max() >= AMPLE_EVIDENCE:
                break
        return rungs[evidence.argmax()] if evidence.max(initial=0) >= LEAST_EVIDENCE else None

    def refine(self, diameter: float) -> float:
        """Boxes are true to size only near the right scale, so a large correction is repeated."""
        for _ in range(4):
            sizes = np.empty(0)
            for turns in np.split(np.arange(SAMPLED_IMAGES), SAMPLED_IMAGES // 2):
                seen = in_parallel(partial(self.look, diameter, SIZING_WINDOW), turns.tolist())
                sizes = np.concatenate([sizes, *(more for _, more in seen)])
                enough = 12 if _is_off(sizes, SAME_SCALE) else 120 if turns[-1] < 5 else 30
                if len(sizes) >= enough:
                    break
            if len(sizes) < 3 or not self.fits(diameter * _typical(sizes)):
                break
            diameter *= _typical(sizes)
            if not _is_off(sizes, SAME_SCALE):
                break
        return on_grid(self.spec, diameter)

    def look(self, diameter: float, side: int, turn: int) -> tuple[float, np.ndarray]:
        """`_judge` one window. Turns go through the images' middles, then further out."""
        reach = round(side / input_scale(self.spec, 0, 0, diameter))
        tops, lefts = _window_starts(self.height, reach), _window_starts(self.width, reach)
        middle = np.array([tops.mean(), lefts.mean()])
        corners = sorted(product(tops, lefts), key=lambda corner: np.hypot(*(corner - middle)))
        place, index = divmod(turn, self.count)
        if place >= len(corners):
            return 0, np.empty(0)
        top, left = map(round, corners[place])
        window = self.image(index)[top : top + reach, left : left + reach]
        found = detect(self.runtime, window, self.spec.score_threshold, diameter, traced=False)
        return _judge(self.spec, found, window, diameter)


def _window_starts(extent: int, reach: int) -> np.ndarray:
    """Windows from edge to edge of one side, or a single one in its middle."""
    if extent < 1.5 * reach:
        return np.array([max(extent - reach, 0) / 2])
    return np.linspace(0, extent - reach, round(extent / reach))


def _judge(
    spec: ModelSpec, found: Objects, image: np.ndarray, diameter: float
) -> tuple[float, np.ndarray]:
    """The evidence for `diameter`, and the sizes of the whole bodies over those that it implies."""
    assert found.class_scores is not None and spec.body_box
    # A detector shares a body's score among the classes; a germling model gives the best one all.
    shared = spec.task == "detection"
    found_at_all = found.class_scores.sum(axis=1) if shared else found.scores / _CLEAR_PEAK
    telling = found.scores >= spec.score_threshold
    evidence = float(np.sum(found_at_all[telling].clip(max=1) ** 4))
    telling &= clear_of_edges(found.boxes, *image.shape[1::-1])
    if spec.boxes_hold_tubes:
        telling &= ~np.isin(spec.classes, spec.germinated or [])[found.labels]
    sizes = box_diagonals(found.boxes[telling]) * input_scale(spec, 0, 0, diameter)
    return evidence, sizes / spec.body_box


def _typical(sizes: np.ndarray) -> float:
    """The median, less any second kind of spore that is far smaller, such as microconidia."""
    return float(np.median(sizes[sizes > np.quantile(sizes, 0.85) / 2]))


def _is_off(sizes: np.ndarray, factor: float = OTHER_SCALE) -> bool:
    return len(sizes) >= 3 and abs(math.log(_typical(sizes))) > math.log(factor)

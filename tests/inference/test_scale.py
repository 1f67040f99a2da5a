"""The scale search, over a stand-in network that is sure only of discs near its own size."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from mmspore.inference.measurer import Measurer
from mmspore.inference.scale import detect_at_own_scale, find_diameter, spread_sample
from mmspore.inference.spec import ModelSpec
from mmspore.io.images import write_image
from mmspore.pipeline.model_choice import ModelChoice
from mmspore.pipeline.options import Options
from mmspore.pipeline.sources import ModelSource

BODY = 16
SPEC = ModelSpec(
    "detection",
    ("Ag", "Ng"),
    ("Ag",),
    (640, 640),
    "tiled",
    body_size=BODY,
    diameter=BODY,
    body_box=BODY * 2**0.5,
    longest_box=60,
    size_divisor=16,
)


class Discs:
    """Judges a red blob by its height, so a tube to its right changes only its box and class."""

    def __init__(self, spec=SPEC):
        self.spec, self.calls = spec, 0

    def __call__(self, batch):
        self.calls += 1
        stats = cv2.connectedComponentsWithStats((batch[0, ..., 0] > 127).astype(np.uint8))[2][1:]
        boxes = np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]]).astype(np.float32)
        sure = np.exp(-((np.log(stats[:, 3] / BODY) / 0.6) ** 4))
        has_tube = stats[:, 2] > 1.4 * stats[:, 3]
        scores = sure[:, None] * np.stack([has_tube, ~has_tube], 1)
        return dict(places=boxes[None], scores=scores[None])


def slide(diameter, size=(900, 700), germinated=0.0, most=24):
    """Discs on a grid, and how many."""
    image = np.zeros((size[1], size[0], 3), np.uint8)
    pitch = max(3 * diameter, 90)
    places = [
        (x, y)
        for y in range(diameter, size[1] - diameter, pitch)
        for x in range(diameter, size[0] - 2 * diameter, pitch)
    ]
    places = places[:: max(1, len(places) // most)]
    for index, (x, y) in enumerate(places):
        cv2.circle(image, (x, y), diameter // 2, (255, 0, 0), -1)
        if index * 0.618 % 1 < germinated:
            cv2.line(image, (x, y), (x + 3 * diameter // 2, y), (255, 0, 0), diameter // 4)
    return image, len(places)


@pytest.mark.parametrize("diameter", [11, 17, 25, 41, 67, 111])
def test_any_magnification_is_found(diameter):
    image, count = slide(diameter)
    assert find_diameter(Discs(), [lambda: image]) == pytest.approx(diameter, rel=0.07)
    assert len(Measurer(Discs())(image)) == count


def test_tubes_in_the_boxes_do_not_move_the_scale():
    network = Discs(replace(SPEC, boxes_hold_tubes=True))
    few, many = (slide(31, germinated=share, most=99)[0] for share in (0.05, 0.9))
    found = [find_diameter(network, [lambda image=image: image]) for image in (few, many)]
    assert found == pytest.approx([31, 31], rel=0.07)


def test_an_empty_slide_has_no_scale_and_no_spores():
    empty = np.zeros((300, 400, 3), np.uint8)
    assert find_diameter(Discs(), [lambda: empty]) is None
    assert len(Measurer(Discs())(empty)) == 0


def test_the_scale_does_not_hang_on_which_images_are_sampled():
    images = [slide(41, most=most)[0] for most in (6, 12, 99)]
    assert len({find_diameter(Discs(), [lambda image=image: image]) for image in images}) == 1


def test_a_given_diameter_is_obeyed():
    assert len(Measurer(Discs(), diameter=200)(slide(25)[0])) == 0


@pytest.mark.parametrize("count", [1, 2, 5, 12, 3000])
def test_the_sample_has_no_repeats(count):
    sample = spread_sample(count)
    assert len(set(sample)) == len(sample) == min(count, 12)
    assert max(sample) < count


def test_spores_that_are_a_little_off_get_their_own_scale():
    network, (image, count) = Discs(), slide(44, size=(600, 600))
    found, diameter = detect_at_own_scale(network, image, 0.5, expected=32)
    assert len(found) == count
    assert diameter == pytest.approx(44, rel=0.07)


def test_a_folder_with_two_objectives(tmp_path, monkeypatch):
    network, counts = Discs(), {}
    monkeypatch.setattr(ModelChoice, "load", lambda _: Measurer(network))
    settings = dict(model_sha256="a", keypoints_sha256=None, score=None, diameter=None)
    model = ModelChoice(tmp_path, None, (), settings)

    def add(name, diameter):
        image, counts[name] = slide(diameter)
        write_image(tmp_path / "images" / name, image)

    def measure():
        source = ModelSource(Options([tmp_path / "images"], tmp_path / "out"), model)
        fields = {name: source.field(name, source.pixels(name)) for name in counts}
        assert {name: len(field.objects) for name, field in fields.items()} == counts
        return fields, source.describe()["model"]

    for name, diameter in ("a.png", 21), ("b.png", 85), ("c.png", 21), ("d.png", 21):
        add(name, diameter)
    fields, described = measure()
    assert fields["b.png"].notes["diameter"] == pytest.approx(85, rel=0.07)
    assert described["diameter"] == pytest.approx(21, rel=0.07)
    assert described["scale"] == pytest.approx(BODY / 21, rel=0.07)

    add("e.png", 21)
    network.calls = 0
    measure()
    assert network.calls == 2  # the two tiles of the new image, and no search

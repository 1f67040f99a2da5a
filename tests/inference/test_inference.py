"""The inference path, over stand-in networks that find blobs of colour exactly."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmspore.errors import UserError
from mmspore.inference.detection import detect
from mmspore.inference.keypoints import locate_keypoints
from mmspore.inference.measurer import Measurer
from mmspore.inference.merging import merge
from mmspore.inference.spec import ModelSpec
from mmspore.inference.views import margins_needed

TILED = ModelSpec(
    "detection",
    ("Ag", "Ng"),
    ("Ag",),
    (128, 128),
    "tiled",
    body_size=10,
    diameter=10,
    longest_box=40,
    size_divisor=16,
)


class RedBlobs:
    """Every red blob, even one that a tile cuts. A blob with green in it is class 1."""

    def __init__(self, spec):
        self.spec = spec

    def __call__(self, batch):
        (image,) = batch
        assert (
            image.shape[0] % self.spec.size_divisor == image.shape[1] % self.spec.size_divisor == 0
        )
        stats = cv2.connectedComponentsWithStats((image[..., 0] > 127).astype(np.uint8))[2][1:]
        boxes = np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]]).astype(np.float32)
        green = image[stats[:, 1] + stats[:, 3] // 2, stats[:, 0] + stats[:, 2] // 2, 1] > 127
        return dict(
            places=boxes[None], scores=np.where(green[:, None], [0.1, 0.8], [0.9, 0.0])[None]
        )


class BlueCentroid:
    """Puts all four points on the centroid of the blue in each crop."""

    spec = ModelSpec("keypoints", ("Ag", "Ng"), ("Ag",), (64, 48), crop_margin=4)

    def __call__(self, batch):
        moments = [cv2.moments(cv2.subtract(crop[..., 2], crop[..., 0])) for crop in batch]
        centres = np.array([(m["m10"] / m["m00"], m["m01"] / m["m00"]) for m in moments]) + 0.5
        return dict(places=np.repeat(centres[:, None], 4, axis=1), scores=np.ones((len(batch), 4)))


def drawn(boxes, width, height, green=()):
    image = np.zeros((height, width, 3), np.uint8)
    for index, (x0, y0, x1, y1) in enumerate(boxes):
        image[y0:y1, x0:x1] = (255, 255 * (index in green), 0)
    return image


def in_order(boxes):
    return np.array(sorted(np.asarray(boxes).round(3).tolist()))


@given(
    st.integers(0, 10**6), st.integers(60, 700), st.integers(60, 500), st.sampled_from([128, 200])
)
def test_tiles_give_each_object_once_and_whole(seed, width, height, tile):
    rng = np.random.default_rng(seed)
    corners = np.mgrid[: width - 48 : 50, : height - 48 : 50].reshape(2, -1).T
    corners = corners + rng.integers(0, 8, corners.shape)
    boxes = np.hstack([corners, corners + rng.integers(6, 41, corners.shape)])
    runtime = RedBlobs(replace(TILED, input_size=(tile, tile)))
    found = detect(runtime, drawn(boxes, width, height), 0.5)
    np.testing.assert_array_equal(in_order(found.boxes), in_order(boxes))


def test_two_thousand_spores_are_all_found():
    corners = np.mgrid[:1000:20, :800:20].reshape(2, -1).T
    image = drawn(np.hstack([corners, corners + 10]), 1000, 800)
    assert len(detect(RedBlobs(replace(TILED, input_size=(512, 512))), image, 0.5)) == 2000


@pytest.mark.parametrize(
    ("spec", "diameter"), [(TILED, 50), (replace(TILED, mode="whole", input_size=(200, 200)), None)]
)
def test_boxes_come_back_in_the_originals_pixels(spec, diameter):
    boxes = [[100, 200, 150, 260], [900, 500, 1000, 550]]
    found = detect(RedBlobs(spec), drawn(boxes, 1000, 600), 0.5, diameter)
    np.testing.assert_allclose(in_order(found.boxes), boxes)


def test_an_empty_field_has_no_objects():
    found = Measurer(RedBlobs(TILED), BlueCentroid())(drawn([], 90, 70))
    assert found.class_scores.shape == (0, 2)
    assert found.keypoints.shape == (0, 4, 2)


def test_a_diameter_in_the_wrong_unit_is_refused():
    with pytest.raises(UserError, match="--diameter is a body's length in pixels"):
        detect(RedBlobs(TILED), drawn([], 1000, 1000), 0.5, diameter=0.05)


def test_one_spore_of_two_classes_is_one_and_two_that_overlap_are_two():
    boxes = np.array([[0, 0, 10, 10], [0, 1, 10, 11], [5, 0, 15, 10]])
    scores = np.array([[0.9, 0.1], [0.2, 0.6], [0.0, 0.7]])
    merged = merge(boxes, scores, 0.5, nested=False)
    assert merged.class_scores.tolist() == [[0.9, 0.6], [0.0, 0.7]]


def test_a_cavity_survives_inside_its_stem():
    boxes = np.array([[0, 0, 100, 100], [5, 5, 95, 95], [1, 0, 100, 100]])
    scores = np.array([[0.9, 0], [0, 0.8], [0.7, 0]])
    assert merge(boxes, scores, 0.5, nested=True).labels.tolist() == [0, 1]


@pytest.mark.parametrize("side", [6, 30, 90])
def test_keypoints_come_back_in_the_originals_pixels(side):
    image = np.zeros((700, 800, 3), np.uint8)
    image[300 - side : 300, 400 + side : 400 + 2 * side, 2] = 255
    box = np.array([[400, 300 - side, 400 + side, 300]], float)
    points, _ = locate_keypoints(BlueCentroid(), image, box)
    np.testing.assert_allclose(points[0, 0], [400 + 1.5 * side, 300 - side / 2], atol=side / 50)


def test_only_germinated_spores_get_keypoints():
    image = drawn([[100, 100, 120, 120], [300, 100, 320, 120]], 400, 300, green=[1])
    image[105:115, 130:140, 2] = 255
    found = Measurer(RedBlobs(TILED), BlueCentroid())(image)
    assert found.labels.tolist() == [0, 1]
    np.testing.assert_allclose(found.keypoints[:, 0], [[135, 110], [np.nan, np.nan]], atol=0.5)


def test_the_margin_reaches_the_farthest_point():
    points = np.array([[[0, 0], [30, 40], [0, 0], [15, 120]]])
    assert margins_needed(np.array([[0, 0, 30, 40]]), points).tolist() == [4]


def test_a_newer_format_is_refused():
    assert ModelSpec.from_dict(TILED.to_dict(), "model.pth") == TILED
    with pytest.raises(UserError, match="newer mmspore"):
        ModelSpec.from_dict(TILED.to_dict() | {"format_version": 99}, "model.pth")

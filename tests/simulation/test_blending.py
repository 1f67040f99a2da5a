from dataclasses import replace

import cv2
import numpy as np
import pytest

from mmspore.records import Lines, Objects
from mmspore.records.geometry import box_centres, box_iou, germination_degrees
from mmspore.simulation.blend_sources import Foreground
from mmspore.simulation.blending import Blender

LEVEL = 180
# A germinated spore, two that touch, one cut by the left edge, and one that has no label.
CENTRES = [(60, 50), (200, 60), (218, 60), (4, 180), (200, 190)]
TIP = (120, 100)


@pytest.fixture(scope="module")
def source():
    image = np.full((240, 280, 3), LEVEL, np.uint8)
    cv2.line(image, CENTRES[0], TIP, (130, 130, 130), 3)
    cv2.line(image, (90, 170), (130, 220), (130, 130, 130), 3)  # a tube without a spore
    for centre in CENTRES:
        cv2.circle(image, centre, 9, (60, 60, 60), cv2.FILLED)
    image += np.random.default_rng(0).integers(4, size=image.shape, dtype="uint8")
    centres = np.array(CENTRES[:4])
    objects = Objects(np.hstack([centres - 9, centres + 10]).clip(0), [0, 1, 1, 1])
    return image, objects


def blender(image, objects, spores=(4, 4), level=150):
    cutouts = Foreground(image, objects).cutouts(image, 15)
    return Blender(cutouts, [np.full((260, 330, 3), level, np.uint8)], spores)


def test_the_background_keeps_no_spore_or_tube_but_keeps_its_grain(source):
    image, objects = source
    clean = Foreground(image, objects).erased(image)
    assert np.abs(clean.astype(int) - LEVEL).max() <= 6
    assert clean[45:56, 55:66].std() == pytest.approx(image[5:25, 100:160].std(), rel=0.25)


def test_touching_spores_move_together_and_a_clump_past_the_limit_stays(source):
    foreground = Foreground(*source)
    for limit, sizes in ((15, [1, 1, 2]), (1, [1, 1])):
        assert sorted(len(c.objects) for c in foreground.cutouts(source[0], limit)) == sizes


@pytest.mark.parametrize("seed", range(6))
def test_boxes_fit_the_spores_and_nothing_else_comes_along(source, seed):
    image, objects = blender(*source).draw(np.random.default_rng(seed))
    grey = image[..., 0]
    assert sorted(objects.labels) == [0, 1, 1, 1]
    bodies, boxed = grey < 65, np.zeros(grey.shape, bool)
    for x0, y0, x1, y1 in objects.boxes.astype(int):
        boxed[y0:y1, x0:x1] = True
        assert cv2.boundingRect(bodies[y0:y1, x0:x1].astype("uint8")) == (0, 0, x1 - x0, y1 - y0)
    assert not (bodies & ~boxed).any()
    # The whole tube is there, and leads from the germinated spore; no seam shows.
    tube = np.argwhere((grey < 125) & ~boxed)[:, ::-1]
    reach = np.linalg.norm(tube - box_centres(objects.boxes[objects.labels == 0]), axis=1).max()
    assert reach == pytest.approx(np.hypot(*np.subtract(TIP, CENTRES[0])), abs=3)
    assert np.abs(grey[grey > 125].astype(int) - 150).max() <= 10
    # The cut spore lies against an edge again.
    assert ((objects.boxes[:, :2] == 0) | (objects.boxes[:, 2:] == (330, 260))).any()
    assert np.triu(box_iou(objects.boxes[:, None], objects.boxes), 1).max() < 0.03


def test_points_and_contours_turn_with_their_spore(source):
    image, objects = source
    points = np.array([[[53, 44], [67, 56], [53, 44], TIP]]) + 0.5
    spore = replace(objects[:1], keypoints=points, contours=Lines.pack([points[0]]))
    for seed in range(4):
        blended, moved = blender(image, spore).draw(np.random.default_rng(seed))
        assert germination_degrees(moved.keypoints) == pytest.approx(germination_degrees(points))
        x, y = moved.keypoints[0, 3].astype(int)
        assert blended[y, x, 0] < 125 and np.array_equal(moved.contours[0], moved.keypoints[0])


def test_classes_are_balanced_and_suit_the_background(source):
    image, objects = source
    single = Foreground(image, objects).cutouts(image, 1)[0]
    kinds = [replace(single, objects=replace(single.objects, labels=[k])) for k in range(3)]
    dark_field = replace(kinds[2], brightness=single.brightness - 3)
    cutouts = [kinds[0]] * 3 + [kinds[1]] * 30 + [dark_field] * 30
    mixer = Blender(cutouts, [np.full((600, 600, 3), LEVEL, np.uint8)], (6, 6))
    _, placed = mixer.arrange(np.random.default_rng(0))
    assert sorted(cutout.objects.labels[0] for cutout, _ in placed) == [0, 0, 0, 1, 1, 1]

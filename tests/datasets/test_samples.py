from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
import pytest

from mmspore.datasets import sizes
from mmspore.datasets.detection import CachedCrop
from mmspore.datasets.keypoints import SporeCrop
from mmspore.datasets.sampler import SeekableSampler
from mmspore.inference.spec import ModelSpec
from mmspore.io.images import write_image
from mmspore.records import Field, ImageRef, Objects

SPEC = ModelSpec("detection", ("Ag", "Ng"), ("Ag",), (128, 96), "tiled", body_size=20, diameter=40)
# A body of 40 px with a tube of 60, in a box round the body only.
POINTS = np.array([[[200, 110], [240, 110], [200, 110], [300, 110.0]]])


@pytest.fixture
def field(tmp_path):
    image = np.zeros((300, 400, 3), np.uint8)
    image[95:125, 200:240] = (255, 0, 0)
    image[107:113, 297:303] = (0, 0, 255)
    write_image(tmp_path / "a.png", image)
    objects = Objects([200, 95, 240, 125], [0], keypoints=POINTS)
    return Field("a.png", ImageRef(tmp_path / "a.png"), 400, 300, SPEC.classes, objects)


def box_of(channel):
    x, y, width, height = cv2.boundingRect((channel > 127).astype(np.uint8))
    return np.array([x, y, x + width, y + height])


@pytest.mark.parametrize("mode", ["whole", "tiled"])
def test_crops_keep_boxes_on_their_spores(field, mode):
    crop = CachedCrop(size=96, scale=(0.7, 1.4), stretch=1.2, near_objects=1)
    np.random.seed(0)
    for _ in range(10):
        sample = crop(dict(field=field, spec=replace(SPEC, mode=mode)))
        np.testing.assert_allclose(sample["boxes"], [box_of(sample["image"][..., 0])], atol=1)


def test_the_margin_grows_until_crops_hold_the_tubes(field):
    margin = sizes.crop_margin([field], ["Ag"], least=1.25)
    assert margin == pytest.approx(1.05 * 160 / 50)
    spore = dict(field=field, box=field.objects.boxes[0], points=POINTS[0])
    np.random.seed(0)
    for _ in range(10):
        sample = SporeCrop(degrees=180, flip=0.5)(
            dict(spore, spec=replace(SPEC, crop_margin=margin))
        )
        assert sample["keypoints_visible"].all()
        tip = box_of(sample["img"][..., 0]).reshape(2, 2).mean(axis=0)  # blue comes first in BGR
        np.testing.assert_allclose(sample["transformed_keypoints"][0, 3], tip, atol=1)


def test_one_freak_tube_does_not_widen_every_crop(field):
    freak = replace(field, objects=replace(field.objects, keypoints=field.objects.keypoints * 2))
    usual, wide = (sizes.crop_margin([each], ["Ag"], least=1.25) for each in (field, freak))
    assert usual < wide == sizes.crop_margin([freak, *[field] * 50], ["Ag"], least=1.25)
    assert sizes.crop_margin([freak, *[field] * 500], ["Ag"], least=1.25) == usual


def test_body_size_is_never_judged_from_tubes(field):
    with_tubes = Objects([[5, 5, 155, 25], [5, 5, 175, 25], [5, 5, 35, 25]], [0, 0, 1])
    assert sizes.body_diameters([replace(field, objects=with_tubes)], ["Ag"]) == [30]


def test_ranks_share_each_epoch_and_can_seek():
    def drawn(rank, ranks, start, count):
        sampler = SeekableSampler(range(6), seed=3)
        sampler.rank, sampler.ranks, sampler.start = rank, ranks, start
        return list(islice(sampler, count))

    alone = drawn(0, 1, 0, 18)
    assert sorted(index for index, _ in alone[6:12]) == list(range(6))
    assert drawn(0, 1, 7, 11) == alone[7:]
    assert drawn(1, 2, 2, 7) == alone[5::2]

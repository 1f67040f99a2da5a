from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
import pytest

from mmspore.datasets.germlings import GermlingCrop, LabelledScenes, SceneSampler
from mmspore.datasets.germlings.marks import Germling, decode_bodies
from mmspore.datasets.germlings.scenes import Scene
from mmspore.io.images import write_image
from mmspore.morphology import maps
from mmspore.records import Field, ImageRef, Objects, Tubes

BOX, TUBE = np.array([110.0, 120, 140, 134]), np.array([[140.0, 127], [175, 150]])


def picture():
    image = np.full((256, 256, 3), 200, "uint8")
    cv2.ellipse(image, (125, 127), (15, 7), 0, 0, 360, (40, 40, 40), -1)
    return cv2.line(image, (140, 127), (175, 150), (90, 90, 90), 3)


@pytest.mark.parametrize("seed", range(12))
def test_targets_follow_the_pixels_however_a_crop_is_turned(seed):
    rng = np.random.default_rng(seed)
    scene = Scene.of(rng, picture(), [Germling(BOX, None, 1, [(TUBE, -1)])])
    sample = GermlingCrop(size=224, inverted=0)(dict(scene=scene, rng=rng))
    dark = sample["images"][..., 0] < 110
    lines = cv2.resize(sample["fine"][..., maps.LINE], (224, 224)) > 0.75
    assert lines.sum() > 20 and dark[lines].mean() > 0.9
    (box,), germinated = decode_bodies(sample)
    body = cv2.morphologyEx(dark.astype("u1"), cv2.MORPH_OPEN, np.ones((6, 6)))
    x, y, width, height = cv2.boundingRect(body)
    assert box == pytest.approx([x, y, x + width, y + height], abs=3) and germinated.all()

    root, tip = (
        complex(*cv2.minMaxLoc(sample["fine"][..., end].copy())[3]) for end in (maps.ROOT, maps.TIP)
    )
    growth = sample["directions"].sum((0, 1)) @ np.exp(2j * np.pi * np.arange(12) / 12)
    assert abs(np.angle(growth / (tip - root))) < 0.25


@pytest.fixture
def field(tmp_path):
    write_image(tmp_path / "a.png", picture())
    objects = Objects(BOX, [0], tubes=Tubes.pack([[(TUBE, -1)]]))
    return Field("a.png", ImageRef(tmp_path / "a.png"), 256, 256, ("G", "NG"), objects)


def scene_of(field, germinated=("G",), **options):
    return LabelledScenes([field], germinated, **options).draw(np.random.default_rng(0))


def test_labels_teach_only_what_they_tell(field):
    assert scene_of(field).known.all()
    boxed = replace(field, objects=Objects(BOX, [0]))
    assert scene_of(boxed).known.mean((0, 1)).tolist() == [1, 0]
    assert scene_of(replace(field, objects=Objects(BOX, [1]))).known.all()
    assert np.isnan(scene_of(boxed, None).marks.germinated).all()


def test_the_rest_of_a_partly_labelled_field_is_not_background(field):
    scene = scene_of(replace(field, partial=True))
    assert (scene.known.mean((0, 1)) < 0.06).all()
    centre, line = scene.marks.outlines.mean(), scene.marks.line
    assert scene.known[int(centre.imag), int(centre.real), 0]
    assert scene.known[line.imag.astype(int), line.real.astype(int), 1].all()


def test_dormant_bodies_are_outlined_and_given_tubes(field, tmp_path):
    image = np.full((256, 256, 3), 200, "uint8")
    cv2.ellipse(image, (125, 127), (15, 7), 0, 0, 360, (40, 40, 40), -1)
    write_image(tmp_path / "a.png", image)
    dormant = replace(field, objects=Objects(BOX, [0]))
    source = LabelledScenes([dormant], dormant=True, grafted=1)
    marks = [source.draw(np.random.default_rng(seed)).marks for seed in range(8)]
    assert all(each.outlined.all() for each in marks)
    assert {bool(each.germinated[0]) for each in marks} == {False, True}
    for each in marks:
        assert bool(len(each.roots)) == each.germinated[0]
        assert (abs(each.roots[:, None] - each.outlines).min(axis=1) < 3).all()


def test_a_resumed_sampler_goes_on_with_the_same_scenes():
    whole, resumed = SceneSampler([0], seed=3), SceneSampler([0], seed=3)
    resumed.start = 700
    drawn = list(islice(whole, 1600))
    assert list(islice(resumed, 900)) == drawn[700:]
    assert len({scene for scene, _ in drawn}) == pytest.approx(1600 / 16, rel=0.2)

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

from mmspore import zoo
from mmspore.errors import UserError
from mmspore.evaluation.matching import match_boxes
from mmspore.inference.germlings import Examples, describe_examples, find_germlings, trace_tubes
from mmspore.inference.runtime import OnnxRuntime
from mmspore.records import Objects
from mmspore.simulation.sets import random_field
from mmspore.simulation.settings import FieldSettings, stream
from mmspore.simulation.species import SPECIES


@pytest.fixture
def runtime():
    return OnnxRuntime(zoo.FOLDER / "germling.onnx")


@pytest.fixture(scope="module")
def field():
    options = dict(size=(640, 512), diameter=26, spores=20, boxes="body", optics="bright")
    return random_field(stream(0), FieldSettings.of(SPECIES["botrytis"], **options), (60, 60))


@pytest.fixture(scope="module")
def examples(field):
    return describe_examples([(field.image, field.objects[:4])])


def test_examples_are_plain_data(examples):
    assert Examples.from_dict(json.loads(json.dumps(examples.to_dict()))) == examples
    assert examples.length == pytest.approx(26, rel=0.2)


@pytest.mark.parametrize("degrees", [0, 20, 45])
def test_a_box_tells_the_size_of_a_body_that_lies_aslant(degrees):
    image = np.full((200, 200, 3), 200, "uint8")
    outline = cv2.ellipse2Poly((100, 100), (40, 10), degrees, 0, 360, 5)
    cv2.fillPoly(image, [outline], (90, 90, 90))
    boxed = Objects([*outline.min(axis=0), *outline.max(axis=0) + 1], [0])
    assert describe_examples([(image, boxed)]).girth == pytest.approx(40, rel=0.2)


def test_no_examples_and_tiny_ones_are_refused(field):
    with pytest.raises(UserError, match="no body"):
        describe_examples([(field.image, field.objects[:0])])
    with pytest.raises(UserError, match="higher magnification"):
        describe_examples([(field.image, Objects([10, 10, 12, 12], [0]))])


def test_tiles_give_what_the_whole_image_does(runtime, field, examples):
    whole = find_germlings(runtime, field.image, examples)
    runtime.spec = replace(runtime.spec, input_size=(256, 320))
    tiled = find_germlings(runtime, field.image, examples)
    (match,) = match_boxes(tiled.boxes, tiled.scores, whole.boxes, [0.9])
    assert sorted(match) == list(range(len(whole))) and len(whole) >= 17
    assert tiled.tubes.lengths == pytest.approx(whole.tubes.lengths[match], abs=2)


@pytest.mark.parametrize("zoom", [0.5, 2.5])
def test_lengths_are_in_the_images_own_pixels(runtime, field, zoom):
    image = cv2.resize(field.image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    truth = field.objects.moved(lambda points: points * zoom)
    found = find_germlings(runtime, image, describe_examples([(image, truth[:4])]))
    assert len(found) == pytest.approx(len(truth), abs=2)
    assert found.tubes.lengths.sum() == pytest.approx(truth.tubes.lengths.sum(), rel=0.15)


def test_known_boxes_get_their_tubes_only_where_germinated(runtime, field):
    truth, boxed = field.objects, Objects(field.objects.boxes, field.objects.labels)
    germinated = (truth.labels == 0) & (np.arange(len(truth)) > 3)
    lengths = trace_tubes(runtime, field.image, boxed, germinated).lengths
    assert not lengths[~germinated].any()
    assert np.median(abs(lengths[germinated] / truth.tubes.lengths[germinated] - 1)) < 0.06


@pytest.mark.parametrize("size", [(1, 1), (3, 200), (90, 70)])
def test_a_blank_image_of_any_size_holds_nothing(runtime, examples, size):
    assert not len(find_germlings(runtime, np.full((*size, 3), 180, "uint8"), examples))

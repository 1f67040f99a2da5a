"""Fields of microscope files in labelled sets: read for training, split and converted."""

import numpy as np
import pytest
import tifffile

from mmspore.io.images import list_images, read_image
from mmspore.io.labels import read_labels
from mmspore.io.labels.conversion import write_labels
from mmspore.io.labels.labelme import write_labelme
from mmspore.io.labels.originals import group_copies
from mmspore.records import Field, Objects


@pytest.fixture
def fields(tmp_path):
    """Three positions at two times in their second channel, and a stack. Each shows its number."""
    planes = np.arange(12, dtype="uint8").reshape(3, 2, 2, 1, 1) * np.ones((40, 50), "uint8")
    with tifffile.TiffWriter(tmp_path / "plate.ome.tif") as tiff:
        for position in planes:
            tiff.write(position, metadata={"axes": "TCYX"})
    tifffile.imwrite(tmp_path / "stack.tif", np.full((5, 40, 50), 13, "uint8"))
    for number, (name, ref) in enumerate(list_images([tmp_path], [], 2, "depths").items()):
        field = Field(name, ref, 50, 40, ("spore",), Objects([5, 5, 15, 15], [0]))
        write_labelme(field, tmp_path / "labels" / f"{number}.json")
    return read_labels(tmp_path).fields


def shown(fields):
    return sorted(read_image(field.image)[0, 0, 0] for field in fields)


def test_labels_lead_back_to_their_planes(fields):
    assert shown(fields) == [1, 3, 5, 7, 9, 11, 13]


def test_positions_may_be_split_apart_and_times_may_not(fields):
    assert group_copies(fields).tolist() == [0, 0, 2, 2, 4, 4, 6]


@pytest.mark.parametrize("label_format", ["labelme", "yolo", "coco"])
def test_each_field_is_converted_as_a_picture_of_its_own(fields, tmp_path, label_format):
    write_labels({"": fields}, label_format, tmp_path / "out")
    converted = read_labels(tmp_path / "out").fields
    assert shown(converted) == shown(fields) and {f.path.suffix for f in converted} == {".png"}

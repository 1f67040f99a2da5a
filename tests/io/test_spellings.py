"""Each label format, saved again as Windows and macOS programs save text."""

import unicodedata

import numpy as np
import pytest

from mmspore.errors import UserError
from mmspore.io.folders import MAX_DEPTH, walk_files
from mmspore.io.labels import read_labels
from mmspore.io.labels.conversion import write_labels
from mmspore.records import Field, ImageRef, Objects

CLASSES, BOXES = ("Germé", "Non germé"), [[10.5, 10, 40, 30.25], [50, 40, 90, 70]]


def saved_as(encoding, change=str):
    def save(path):
        text = change(path.read_text("utf-8")).replace(
            "'utf-8'", f"'{encoding.removesuffix('-sig')}'"
        )
        path.write_text(text, encoding, newline="\r\n")

    return save


SPELLINGS = {
    "CRLF": saved_as("utf-8"),
    "BOM": saved_as("utf-8-sig"),
    "UTF-16": saved_as("utf-16"),
    "code page": saved_as("windows-1252"),
    "separate accents": saved_as("utf-8", lambda text: unicodedata.normalize("NFD", text)),
    "suffix in capitals": lambda path: path.rename(path.with_suffix(path.suffix.upper())),
}


@pytest.mark.parametrize("save", SPELLINGS.values(), ids=SPELLINGS)
@pytest.mark.parametrize("label_format", ["labelme", "coco", "yolo", "voc", "labelimg"])
def test_each_spelling_gives_the_clean_labels(tmp_path, picture, label_format, save):
    field = Field(
        "Prøve 1.png", ImageRef(picture("Prøve 1.png")), 100, 80, CLASSES, Objects(BOXES, [0, 1])
    )
    folder = tmp_path / "set"
    write_labels({"train": [field]}, label_format.replace("labelimg", "yolo"), folder)
    if label_format == "labelimg":
        (folder / "data.yaml").unlink()
        (folder / "classes.txt").write_text("\n".join(CLASSES), "utf-8")
    for path in list(walk_files(folder)):
        if path.suffix != ".png":
            save(path)
    labelled = read_labels(folder)
    (objects,) = (each.objects for each in labelled.splits["train"])
    assert (labelled.classes, labelled.faults, objects.labels.tolist()) == (CLASSES, (), [0, 1])
    np.testing.assert_allclose(objects.boxes, BOXES, atol=0.01)


def test_folders_nested_past_the_limit_are_refused(tmp_path):
    deepest = tmp_path.joinpath(*"a" * MAX_DEPTH)
    deepest.mkdir(parents=True)
    (deepest / "a.png").touch()
    assert list(walk_files(tmp_path)) == [deepest / "a.png"]
    (deepest / "a").mkdir()
    with pytest.raises(UserError, match="nested more than 32 deep"):
        list(walk_files(tmp_path))

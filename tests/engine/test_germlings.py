"""Fine-tuning the germling model on what users have."""

from dataclasses import replace

import pytest

from mmspore.apis.browse_dataset import browse_dataset
from mmspore.apis.export import export
from mmspore.apis.germination import germination
from mmspore.apis.simulate import simulate
from mmspore.apis.test import test as score
from mmspore.apis.train import train
from mmspore.errors import UserError
from mmspore.io.labels.labelme import write_labelme
from mmspore.records import Objects

QUICK = {"train_dataloader.batch_size": 2, "train_dataloader.sampler.reuse": 2}


@pytest.fixture
def fields(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = dict(size=(256, 256), diameter=24, spores=8, rate=90, boxes="body", optics="bright")
    return simulate("botrytis", "fields", images=10, **options)


def fine_tune():
    return train("germling.py", data="fields", load_from="germling", steps=2, cfg_options=QUICK)


def test_a_fine_tuned_model_is_scored_exported_and_needs_no_examples(fields):
    checkpoint = fine_tune()
    metrics = score("germling.py", checkpoint, data="fields")
    assert metrics["AP50"] > 0.6 and metrics["tube_error"] < 20
    export(checkpoint, out="mine.onnx")
    spores = germination(["fields"], "out", "mine.onnx", tables_only=True).spores
    assert len(spores) == pytest.approx(80, rel=0.15)
    assert set(spores["class"]) == {"G", "NG"} and spores.traced_tube_length.max() > 20


def test_the_model_of_any_species_is_scored_under_the_labels_own_class_names(fields):
    metrics = score("germling.py", "germling", data="fields", split="train")
    assert set(metrics["classes"]) == {"G", "NG"} and metrics["same_call"] > 0.85


def test_boxes_of_one_class_in_partly_labelled_fields_are_enough(fields):
    for field in fields:
        some = Objects(field.objects.boxes[:3], [0] * 3)
        marked = replace(field, classes=("spore",), objects=some, partial=True, origin="labelled")
        write_labelme(marked, field.path.with_suffix(".json"))
    metrics = score("germling.py", fine_tune(), data="fields")
    assert metrics["precision"] == 1 and metrics["recall"] > 0.6


def test_more_classes_than_it_can_tell_are_refused(fields):
    for field in fields:
        write_labelme(replace(field, classes=("big", "small")), field.path.with_suffix(".json"))
    with pytest.raises(UserError, match="--germinated"):
        fine_tune()


def test_training_samples_can_be_browsed(fields):
    folder = browse_dataset("germling.py", data="fields", max_item_per_dataset=3, cfg_options=QUICK)
    assert len(list(folder.glob("*.jpg"))) == 3

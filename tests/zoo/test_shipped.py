"""The shipped models, on images that they have not seen."""

import json

import cv2
import numpy as np
import pytest

from mmspore import zoo
from mmspore.apis.bundles import bundles
from mmspore.apis.germination import germination
from mmspore.apis.simulate import simulate, simulate_assay
from mmspore.apis.test import test as score
from mmspore.apis.train import train
from mmspore.engine.checkpoint.models import open_runtime
from mmspore.engine.deploy.runtimes import further_inputs
from mmspore.inference.runtime import OnnxRuntime
from mmspore.io.images import read_image
from mmspore.pipeline.model_choice import choose_models

NAMES = [
    "botrytis",
    "botrytis_boxes",
    "fusarium",
    "fusarium_boxes",
    "fusarium_keypoints",
    "germling",
    "magnaporthe",
    "pollen",
    "rice",
]


@pytest.fixture(autouse=True)
def away_from_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_models_are_small_and_have_cards():
    assert zoo.shipped_names() == NAMES
    assert sum(path.stat().st_size for path in zoo.FOLDER.glob("*.*")) < 25e6
    assert all((zoo.FOLDER / f"{name.partition('_')[0]}.md").is_file() for name in NAMES)


@pytest.mark.parametrize("name", NAMES)
def test_each_export_is_of_its_checkpoint(name):
    exported, checkpoint = OnnxRuntime(zoo.FOLDER / f"{name}.onnx"), open_runtime(name)
    assert exported.spec == checkpoint.spec
    size = exported.spec.input_size if exported.spec.task == "keypoints" else (128, 128)
    (field,) = simulate("fusarium", "field", images=1, size=size, diameter=32, spores=4)
    batch = read_image(field.path)[None]
    more = further_inputs(exported.spec, 1)
    ours, theirs = (next(iter(each(batch, **more).values())) for each in (exported, checkpoint))
    assert np.quantile(np.abs(ours - theirs), 1 if more else 0.5) < (0.02 if more else 0.2)


def test_fusarium_gives_the_ec50_of_the_true_labels():
    simulate_assay("fusarium", "assay", seed=501)
    common = dict(samples="assay/samples.csv", tables_only=True)
    found = germination(["assay"], "found", "fusarium", **common)
    true = germination(["assay"], "true", from_labels=True, **common)
    assert found.curves.ec50[0] == pytest.approx(true.curves.ec50[0], rel=0.05)
    lively = true.treatments.rate >= 30
    np.testing.assert_allclose(
        found.treatments.degree[lively], true.treatments.degree[lively], rtol=0.08
    )


def test_another_magnification_gives_the_same_count():
    images = [read_image(field.path) for field in simulate("fusarium", "f", images=8, seed=502)]
    counts, measure = [], choose_models("fusarium", "none").load()
    for zoom in (1, 0.5, 3):
        resized = (cv2.resize(image, None, fx=zoom, fy=zoom) for image in images)
        counts.append(sum(len(measure(image)) for image in resized))
    assert counts[1:] == pytest.approx([counts[0]] * 2, rel=0.03)


# Tubes are 16% high: a stray hypha and a bubble's rim touch spores here, and pass for tubes.
@pytest.mark.parametrize("tube_error", [0.2, pytest.param(0.1, marks=pytest.mark.xfail)])
def test_botrytis_finds_simulated_conidia(tube_error):
    fields = simulate("botrytis", "fields", images=6, seed=503)
    spores = germination(["fields"], "out", "botrytis", tables_only=True).spores
    assert len(spores) == pytest.approx(sum(len(f.objects) for f in fields), rel=0.05)
    traced = sum(field.objects.tubes.lengths.sum() for field in fields)
    assert spores.traced_tube_length.sum() == pytest.approx(traced, rel=tube_error)


def test_rice_counts_simulated_bundles():
    simulate("stems", "stems", images=8, seed=504)
    found = bundles(["stems"], "found", "rice").sections
    true = bundles(["stems"], "true", from_labels=True, tables_only=True).sections
    assert (abs(found.small_bundles / true.small_bundles - 1)).mean() <= 0.02


def test_pollen_on_real_images(real_data):
    metrics = score("compact_detector.py", "pollen", data=real_data / "maize-pollen")
    assert metrics["split"] == "val"
    assert metrics["AP50"] >= 0.82
    assert metrics["count_error"] <= 9


@pytest.mark.parametrize(
    "most", [4.5, pytest.param(4, marks=pytest.mark.xfail(reason="it is 4.3%", strict=True))]
)
def test_magnaporthe_on_real_images(real_data, most):
    metrics = score("shipped/magnaporthe.py", "magnaporthe", data=real_data / "magnaporthe")
    assert metrics["AP50"] >= 0.88
    assert metrics["count_error"] <= most


def test_corrected_labels_fine_tune_the_shipped_pair(tmp_path):
    simulate("fusarium", "fields", images=6, seed=505, size=(384, 256), spores=6, rate=70)
    germination(["fields"], "results", "fusarium")
    for path in sorted(tmp_path.glob("results/labels/*.json"))[:4]:
        labels = json.loads(path.read_text())
        labels["flags"]["reviewed"] = True
        path.write_text(json.dumps(labels))
    detector = train("compact_detector.py", data="results/labels", load_from="fusarium", steps=1)
    keypoints = train(
        "compact_keypoints.py", data="results/labels", load_from="fusarium_keypoints", steps=1
    )
    spec = open_runtime(detector).spec
    assert spec.trained_on.startswith("3 images of labels, starting from")
    assert spec.metrics["AP50"] > 0.8
    assert germination(["fields"], "again", detector, keypoints=keypoints).treatments.degree[0] > 0

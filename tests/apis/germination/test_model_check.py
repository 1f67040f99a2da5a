import json
from dataclasses import replace

import pytest

from mmspore.inference.confidence import Confidence


@pytest.fixture
def unsure(lab):
    """A model that doubts two things for each that it is sure of."""
    for number in range(30):
        lab.add(f"{number}.png", 4)
    lab.detector, lab.doubts = replace(lab.detector, metrics=dict(sure_share=0.9)), 20
    return lab


def test_an_unsuitable_model_gives_a_picture_and_no_number(unsure):
    assert unsure.measure() == 2
    assert unsure.files() == {"what_the_model_saw.jpg"} and unsure.calls == 12
    assert "--examples" in unsure.printed and "sure of 120 of the 360" in unsure.printed


def test_trusting_it_is_said_in_the_report(unsure):
    unsure.tables()
    assert unsure.measure("--trust-model") == 0
    assert unsure.calls == 30 and "what_the_model_saw.jpg" not in unsure.files()
    assert json.loads((unsure.out / "run.json").read_bytes())["model"]["suits"] is False
    assert "--trust-model" in (unsure.out / "report.html").read_text(encoding="utf-8")


def test_a_suitable_model_measures_each_image_once(unsure):
    unsure.doubts = 3
    assert unsure.measure() == 0 and unsure.calls == 30
    assert "--trust-model" not in (unsure.out / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("sure", "candidates", "suits"),
    [(0, 0, False), (2, 4, True), (20, 40, False), (660, 1000, True)],
)
def test_a_few_candidates_may_fall_short_by_chance(sure, candidates, suits):
    assert Confidence(sure, candidates, 0.8).suits == suits

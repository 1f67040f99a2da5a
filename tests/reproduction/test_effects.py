from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mmspore.reproduction.effects import find_base, find_effects
from mmspore.reproduction.formats import Sheet
from mmspore.reproduction.lines import REPEAT, Line

GAINS = dict(A=0.1, B=-0.05, C=0)
NAMES = [
    " + ".join(["Net", *(name for name, on in zip(GAINS, switches, strict=True) if on)])
    for switches in product((0, 1), repeat=3)
]


def line(name, scores):
    runs = [{"AP50": score, REPEAT: n} for n, score in enumerate(scores) if score is not None]
    return Line(dict(model=name), runs)


def effects(lines, folds=None):
    return find_effects(lines, ["AP50"], "Net", folds)


def test_a_rows_difference_is_the_paired_t_over_the_seeds_that_both_finished():
    base, other = [0.5, 0.7, 0.6, 0.4], [0.53, None, 0.61, 0.45]
    (found,) = effects([line("Net", base), line("Other", other)]).itertuples()
    expected = stats.ttest_rel([0.53, 0.61, 0.45], [0.5, 0.6, 0.4]).confidence_interval()
    assert (found.effect, found.low, found.high) == pytest.approx((0.03, *expected))
    assert effects([line("Net", [0.5]), line("Other", [0.6])]).empty


def test_folds_widen_the_interval_as_they_share_training_images():
    lines = [line("Net", [0.5, 0.7, 0.6]), line("Other", [0.53, 0.7, 0.61])]
    plain, folded = (effects(lines, folds).eval("high - low")[0] for folds in (None, 3))
    assert folded / plain == pytest.approx((1 + 3 / 2) ** 0.5)


def test_a_switchs_interval_holds_its_true_effect_95_times_in_100():
    random, covered = np.random.default_rng(0), []
    for _ in range(60):
        luck = random.normal(0, 0.2, 2)  # of a seed, shared by all rows
        truth = [sum(GAINS.get(part, 0) for part in name.split(" + ")) for name in NAMES]
        scores = np.add.outer(truth, luck) + random.normal(0, 0.02, (8, 2))
        found = effects(list(map(line, NAMES, scores))).query("kind == 'switch'")
        assert found.pairs.tolist() == [4, 4, 4]
        assert (found.high - found.low < 0.1).all()
        covered += found.name.map(GAINS).between(found.low, found.high).tolist()
    assert 0.9 < np.mean(covered) < 0.99


def test_the_base_is_the_row_that_others_add_to():
    assert find_base(["RTMPose", "Net", "Net + A", "Net + A + B"]) == "Net"
    assert find_base(["SSD", "RetinaNet"]) == "SSD"


def test_effects_are_written_with_the_table_and_go_with_it():
    scores = {"Net": 0.5, "Net + A": 0.6, "Net + B": 0.5, "Net + A + B": 0.7}
    lines = [line(name, [score, score + 0.1]) for name, score in scores.items()]
    Sheet("T", False, ["AP50"], lines, [], effects(lines), "Net").write(Path("t"), [])
    text = Path("t.md").read_text(encoding="utf-8")
    assert "| Difference from Net | AP50 |" in text
    assert "| A | +0.150 (+0.150 to +0.150) |" in text
    assert Path("t.tex").read_text().count(r"\begin{tabular}") == 3
    assert pd.read_csv("t.effects.csv").effect.round(2).tolist() == [0.1, 0, 0.2, 0.15, 0.05]
    Sheet("T", False, ["AP50"], lines, []).write(Path("t"), [])
    assert not Path("t.effects.csv").exists()

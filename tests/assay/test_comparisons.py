import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from mmspore.assay.comparisons import analyse
from mmspore.assay.grouping import Grouping
from mmspore.assay.treatments import treatment_table


def compared(counts, **groups):
    """`counts` has the germinated of 100 in each replicate, by dose."""
    rows = [(dose, 100, count) for dose, each in counts.items() for count in each]
    return pd.DataFrame(rows, columns=["dose", "total", "germinated"]).assign(**groups)


def table_of(*tables):
    sheet = pd.concat(tables, ignore_index=True)
    return treatment_table(
        Grouping(sheet, list(sheet.columns.drop(["total", "germinated"])), []), None
    )


@given(st.lists(st.integers(2, 6), min_size=2, max_size=6), st.integers(0, 99))
def test_two_treatments_share_a_letter_unless_tukeys_test_parts_them(sizes, seed):
    random = np.random.default_rng(seed)
    values = [random.normal(random.normal(-20, 2), 1, size) for size in sizes]
    letters = analyse(values, None).letters()
    alike = [[bool(set(a) & set(b)) for a in letters] for b in letters]
    means, shares = np.array([v.mean() for v in values]), 1 / np.array(sizes)
    df = sum(sizes) - len(sizes)
    variance = sum(v.var() * len(v) for v in values) / df
    ranges = abs(means[:, None] - means) / np.sqrt(variance * (shares[:, None] + shares) / 2)
    closest = [ranges[np.array(alike)].max(), ranges[~np.array(alike)].min(initial=1000)]
    kept, parted = stats.studentized_range.sf(closest, len(sizes), df)
    assert parted < 0.05 < kept


@pytest.mark.parametrize("size", [2, 3, 30])
def test_one_comparison_with_the_control_is_students_test(size):
    control, treated = np.random.default_rng(size).normal([[-9], [-8]], 1, (2, size))
    found = analyse([control, treated], None).against(0, [1])
    assert found == pytest.approx([stats.ttest_ind(control, treated).pvalue], rel=0.001)


def test_each_experiment_has_its_own_letters_and_control():
    table = table_of(
        compared({0: [90, 92, 88], 1: [60, 63, 58]}, experiment="1"),
        compared({0: [60, 63, 58], 1: [59, 62, 57]}, experiment="2"),
    )
    assert list(table["rate_letters"]) == ["a", "b", "a", "a"]
    assert list(table["rate_p_vs_control"] < 0.05) == [False, True, False, False]


def test_without_replicates_nothing_is_called_significant():
    table = table_of(compared({0: [90], 1: [10]}))
    assert not any(table["rate_letters"]) and table["rate_p_vs_control"].isna().all()


def test_replicates_that_agree_by_chance_do_not_make_a_difference():
    assert list(table_of(compared({0: [90, 90], 1: [89, 89]}))["rate_letters"]) == ["a", "a"]


def test_doses_that_stop_every_spore_do_not_flatter_the_others():
    counts = {0: [90, 75, 82], 1: [72, 58, 79]} | {dose: [0, 0, 0] for dose in range(2, 12)}
    assert table_of(compared(counts))["rate_p_vs_control"][1] > 0.05

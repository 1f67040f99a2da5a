import numpy as np
import pytest
from scipy.special import logit

from mmspore.simulation.assays import AssayDesign, draw_counts


def test_germination_halves_at_the_ec50():
    design = AssayDesign(doses=(0, 2, 6), ec50=2, slope=2, control=80, scatter=0)
    counts = draw_counts(np.random.default_rng(0), design, 2, (10**6, 10**6))
    sums = counts.groupby("dose").sum()
    assert len(counts) == 3 * 3 * 2
    assert (sums["germinated"] / sums["total"]).tolist() == pytest.approx(
        [0.8, 0.4, 0.08], abs=1e-3
    )


def test_replicates_scatter_and_their_fields_do_not():
    design = AssayDesign(doses=(0,), replicates=100, control=70, scatter=0.5)
    counts = draw_counts(np.random.default_rng(0), design, 2, (10**6, 10**6))
    replicates = logit(counts["germinated"] / counts["total"]).groupby(counts["replicate"])
    assert replicates.mean().std() == pytest.approx(0.5, rel=0.2)
    assert replicates.std().max() < 0.02

"""Doubtful calls, settled by what the rest of the field shows.

A model that learned on half-germinated fields calls half of its doubtful spores germinated, which
pulls every rate towards 50%, and flattens a dose-response curve.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mmspore.records import Objects

# The training shares count as this many spores, so that a sparse field is hardly moved.
PRIOR_SPORES = 2
# The full correction gives every doubt to the commoner class, and overshoots as far as none falls
# short. On simulated fields at 5 to 90% germination, half of it left the least bias.
STRENGTH = 0.5


def follow_field(found: Objects, trained_shares: Sequence[float], least_score: float) -> Objects:
    """Reweigh the classes by their shares among the objects that score `least_score` or more.

    The shares are estimated as by Saerens et al. (2002). Each object keeps its best score, so the
    count does not change.
    """
    assert found.class_scores is not None
    trained = np.array(trained_shares).clip(min=1e-3)
    counted, ratios = found.class_scores[found.scores >= least_score], np.ones(len(trained))
    for _ in range(10):
        chances = counted * ratios / (counted @ ratios)[:, None]
        shares = (chances.sum(axis=0) + PRIOR_SPORES * trained) / (len(counted) + PRIOR_SPORES)
        ratios = shares / trained
    scores = found.class_scores * ratios**STRENGTH
    scores = scores / scores.max(axis=1, keepdims=True) * found.scores[:, None]
    return replace(found, labels=scores.argmax(axis=1), class_scores=scores.astype(np.float32))

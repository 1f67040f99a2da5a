import numpy as np
import pytest

from mmspore.assay.shares import follow_field
from mmspore.records import Objects


def field(chances):
    scores = 0.9 * np.column_stack([chances, 1 - np.array(chances)]).astype(np.float32)
    return Objects(np.zeros((len(scores), 4)), scores.argmax(axis=1), scores)


@pytest.mark.parametrize(("others", "label"), [(0.01, 1), (0.99, 0)])
@pytest.mark.parametrize("doubtful", [0.4, 0.6])
def test_a_doubtful_call_follows_the_field(others, label, doubtful):
    found = field([doubtful] + [others] * 30)
    followed = follow_field(found, (0.5, 0.5), 0.3)
    assert followed.labels[0] == label
    np.testing.assert_array_equal(followed.scores, found.scores)


def test_a_clear_call_stands_alone_among_others():
    assert follow_field(field([0.97] + [0.01] * 60), (0.5, 0.5), 0.3).labels[0] == 0


def test_an_empty_field_stays_empty():
    assert len(follow_field(field([]), (0.5, 0.5), 0.3)) == 0

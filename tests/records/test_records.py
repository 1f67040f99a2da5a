import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmspore.errors import UserError
from mmspore.records import OTHER_END, Lines, Objects, Tubes, germinated_classes
from mmspore.records.geometry import box_iou, germination_degrees, overlapping_pairs


def test_degree_is_both_tubes_over_the_body():
    # Body 50, tubes 13 and 0; then body 10, tubes 5 and 20; then a body of no length.
    points = np.array(
        [
            [[0, 0], [30, 40], [-5, -12], [30, 40]],
            [[0, 0], [10, 0], [-3, 4], [30, 0]],
            [[1, 1], [1, 1], [5, 1], [1, 1]],
        ],
        float,
    )
    np.testing.assert_allclose(germination_degrees(points), [26, 250, np.nan])
    np.testing.assert_allclose(germination_degrees(points[:, OTHER_END]), [26, 250, np.nan])


@given(st.integers(0, 10**6), st.integers(0, 60), st.sampled_from([0.05, 0.5, 0.9]))
def test_the_sweep_finds_the_pairs_of_the_full_matrix(seed, count, min_iou):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 60, (2, count, 2))
    first, second = np.concatenate([corners, corners + rng.uniform(1, 50, corners.shape)], -1)
    second[: count // 4] = first[: count // 4]
    rows, columns, _ = overlapping_pairs(first, second, min_iou)
    expected = np.argwhere(box_iou(first[:, None], second) >= min_iou)
    assert sorted(np.column_stack([rows, columns]).tolist()) == expected.tolist()


def test_one_mask_filters_every_array():
    objects = Objects(np.eye(4), np.arange(4), np.eye(4) / 2, np.arange(32.0).reshape(4, 4, 2))
    kept = objects[objects.labels > 2]
    assert (kept.labels.tolist(), kept.scores.tolist(), kept.keypoints[0, 0, 0]) == ([3], [0.5], 24)
    with pytest.raises(ValueError, match="3 labels for 4 boxes"):
        Objects(np.eye(4), np.arange(3))


@pytest.mark.parametrize(
    ("classes", "named", "expected"),
    [
        (["Ng", " AG "], [], (" AG ",)),
        (["Not germinated", "Germinated"], [], ("Germinated",)),
        (["non-germinated"], [], ()),
        (["G", "NG", "Debris", "germinated spores"], [], ("G", "germinated spores")),
        (["G", "NG", "swollen"], [], None),
        (["spore"], [], None),
        (["sprouted", "dormant"], ["Sprouted"], ("sprouted",)),
    ],
)
def test_germinated_classes_match_by_whole_name(classes, named, expected):
    assert germinated_classes(classes, named) == expected


def test_a_germinated_class_must_exist():
    with pytest.raises(UserError, match="no such class among Ag, Ng"):
        germinated_classes(["Ag", "Ng"], ["sprouted"])


@given(st.integers(0, 10**6), st.integers(0, 8))
def test_ragged_parts_follow_their_objects(seed, count):
    rng = np.random.default_rng(seed)
    trees = [
        [(rng.random((rng.integers(2, 6), 2)), rng.integers(-1, n)) for n in range(rng.integers(6))]
        for _ in range(count)
    ]
    outlines = [rng.random((rng.choice([0, 3, 7]), 2)) for _ in range(count)]
    shapes = dict(contours=Lines.pack(outlines), tubes=Tubes.pack(trees))
    objects = Objects(rng.random((count, 4)), np.arange(count), **shapes)
    order = rng.permutation(count)
    parts = [objects[order[:2]], Objects([[0, 0, 1, 1]], [0]), objects[order[2:]]]
    joined = Objects.from_arrays(Objects.concatenate(parts).arrays())
    assert joined.tubes[min(count, 2)] == [] and not len(joined.contours[min(count, 2)])
    joined = joined[np.arange(count + 1) != min(count, 2)]
    for row, original in enumerate(order):
        np.testing.assert_equal(joined.contours[row], outlines[original])
        np.testing.assert_equal(joined.tubes[row], trees[original])
        steps = [np.linalg.norm(np.diff(line, axis=0), axis=1).sum() for line, _ in trees[original]]
        assert joined.tubes.lengths[row] == pytest.approx(sum(steps))
    assert (joined.tubes.parents[joined.tubes.roots] == -1).all()

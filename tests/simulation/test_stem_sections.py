import cv2
import numpy as np
import pytest

from mmspore.records.geometry import box_iou
from mmspore.simulation.stems import Accession, draw_section


@pytest.mark.parametrize("seed", range(8))
def test_bundles_lie_apart_in_the_wall_of_a_whole_stem(seed):
    rng = np.random.default_rng(seed)
    image, objects = draw_section(rng, Accession.random(rng), (400, 320))
    small, big, cavities, stems = np.bincount(objects.labels)
    assert image.shape == (320, 400, 3)
    assert 45 <= small + big <= 75
    assert (cavities, stems) == (1, 1)
    *bundles, cavity, stem = (contour.astype(np.float32) for contour in objects.contours)
    assert ((stem > 2) & (stem < (398, 318))).all()
    for point in np.concatenate(bundles).tolist():
        assert cv2.pointPolygonTest(stem, point, False) > 0
        assert cv2.pointPolygonTest(cavity, point, False) < 0
    overlaps = box_iou(objects.boxes[:-2, None], objects.boxes[:-2])
    assert np.triu(overlaps, k=1).max() < 0.3

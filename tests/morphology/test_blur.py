import cv2
import numpy as np
import pytest

from mmspore.assay.quality import MOST_BLUR, MOST_BLUR_PX
from mmspore.io.images import read_image
from mmspore.io.labels import read_labels
from mmspore.morphology.blur import measure_blur


def discs(sigma, zoom=1, contrast=120, count=12):
    """Discs 48 px wide, blurred by `sigma`, and their boxes."""
    centres = np.array([(50 + 90 * (n % 4), 50 + 90 * (n // 4)) for n in range(count)])
    shape = np.zeros((280 * 4, 370 * 4), "float32")
    for centre in centres:
        cv2.circle(shape, (centre * 4).tolist(), 24 * 4, 1, -1)
    shape = cv2.resize(shape, None, None, zoom / 4, zoom / 4, cv2.INTER_AREA)
    grey = 180 - contrast * cv2.GaussianBlur(shape, (0, 0), sigma * zoom)
    grey += np.random.default_rng(0).normal(0, 1.5, grey.shape)
    image = cv2.cvtColor(grey.round().astype("uint8"), cv2.COLOR_GRAY2RGB)
    return image, np.hstack([centres - 24, centres + 24]) * zoom


@pytest.mark.parametrize("sigma", [1.5, 3])
@pytest.mark.parametrize("change", [{}, dict(zoom=3), dict(contrast=40), dict(count=1)])
def test_blur_is_a_share_of_the_spores_size_whatever_else_changes(sigma, change):
    blur = measure_blur(*discs(sigma, **change), None)
    assert blur["blur"] == pytest.approx(100 * sigma / 48, rel=0.2)
    assert blur["blur_px"] == pytest.approx(sigma * change.get("zoom", 1), rel=0.2)


def test_blur_is_measured_where_no_spore_was_found_but_not_in_an_empty_field():
    none = np.empty((0, 4))
    assert measure_blur(discs(8)[0], none, 48)["blur"] > MOST_BLUR
    assert measure_blur(discs(8, contrast=0)[0], none, 48) == {}
    assert measure_blur(discs(8)[0], none, None) == {}


@pytest.mark.parametrize("name", ["maize-pollen", "magnaporthe", "fusarium-conidia"])
def test_real_fields_are_seldom_called_blurred(real_data, name):
    fields = read_labels(real_data / name).fields
    blurs = [
        measure_blur(read_image(field.path), field.objects.boxes, None)
        for field in fields[:: len(fields) // 12]
    ]
    assert sum(b["blur"] > MOST_BLUR and b["blur_px"] > MOST_BLUR_PX for b in blurs) <= 1

import cv2
import numpy as np
import pytest
from scipy.stats import gennorm

from mmspore.io.images import read_image
from mmspore.simulation.realism import Statistics, _fit, brisque, niqe, scene_statistics


@pytest.mark.parametrize("shape", [0.7, 2])
def test_the_fit_recovers_a_lopsided_distribution(shape):
    rng = np.random.default_rng(0)
    sizes = np.abs(gennorm.rvs(shape, size=(1, 400, 400), random_state=rng))
    # The right side is twice as wide, and so holds two thirds of the values.
    values = np.where(rng.random(sizes.shape) < 1 / 3, -sizes, 2 * sizes)
    expected = [shape, values.mean(), gennorm.var(shape), 4 * gennorm.var(shape)]
    assert np.ravel(_fit(values)) == pytest.approx(expected, rel=0.04)


def test_niqe_is_the_distance_between_two_gaussians():
    # Mean 0 and covariance 2/71 times the identity.
    pristine = np.vstack([np.eye(36), -np.eye(36)])
    shifted = Statistics(np.zeros(36), pristine + 3 * np.eye(36)[0])
    assert niqe(shifted, pristine) == pytest.approx(3 / np.sqrt(2 / 71))


def test_an_image_without_enough_patches_has_no_niqe():
    noise = np.random.default_rng(0).integers(256, size=(700, 700, 3), dtype="uint8")
    pristine = scene_statistics(noise).patches
    for image in (noise[:90, :90], np.zeros_like(noise)):
        assert np.isnan(niqe(scene_statistics(image), pristine))


def test_blur_worsens_both_scores(real_data):
    images = [read_image(path) for path in sorted(real_data.glob("bccd/JPEGImages/*"))[:5]]
    pristine = np.concatenate([scene_statistics(image).patches for image in images[1:]])
    sharp, blurred = map(scene_statistics, (images[0], cv2.GaussianBlur(images[0], (0, 0), 3)))
    assert niqe(blurred, pristine) > 2 * niqe(sharp, pristine)
    assert brisque(blurred) > brisque(sharp) + 20
    # What the brisque package gives; it pads the border with black, and we mirror it.
    assert brisque(sharp) == pytest.approx(45.7, abs=1.5)

import cv2
import numpy as np
import pytest

from mmspore.io.images.exposure import to_8_bits


def field(spores=12, side=400, noise=15):
    """12-bit values: soft dark discs on a background of 3,000."""
    rng = np.random.default_rng(0)
    light = np.full((side, side), 3000, np.float32)
    for centre in rng.integers(30, side - 30, (spores, 2)).tolist():
        cv2.circle(light, centre, 9, 1400, -1)
    light = cv2.GaussianBlur(light, (0, 0), 1.5) + rng.normal(0, noise, light.shape)
    return light.round().astype("uint16")


def spoiled(pixels, region, value):
    pixels = pixels.copy()
    pixels[region] = value
    return pixels


CLEAN = field()
SPECK = 4e5 * np.exp(-(np.hypot(*np.ogrid[-12:388, -12:388]) ** 2) / 8)


@pytest.mark.parametrize(
    "pixels",
    [
        CLEAN + np.uint16(30_000),
        CLEAN * np.uint16(16),
        (CLEAN.astype(int) - 32_768).astype("int16"),
        CLEAN.astype("uint32") + 2**31,
        CLEAN / np.float32(4095),
        CLEAN * 1e-9 - 5,
    ],
)
def test_neither_zero_nor_unit_matters(pixels):
    assert abs(to_8_bits(pixels) - to_8_bits(CLEAN).astype(int)).max() <= 1


@pytest.mark.parametrize(
    "pixels",
    [
        spoiled(CLEAN, np.s_[::37, ::41], 65_535),
        spoiled(CLEAN + np.uint16(20_000), np.s_[::37, ::41], 0),
        spoiled(CLEAN, np.s_[380:390, 250:390], 65_535),
        spoiled(CLEAN, np.s_[380:390, 250:390], 4095),
        spoiled(CLEAN + np.uint16(9000), np.s_[375:], 0),
        spoiled(CLEAN / np.float32(4095), np.s_[:8, :8], 3e38),
        spoiled(CLEAN / np.float32(4095), np.s_[:8, :8], np.nan),
        spoiled(CLEAN / np.float32(4095), np.s_[:8, :8], np.inf),
    ],
    ids=["hot", "dead", "bar", "12-bit bar", "black strip", "speck", "nan", "inf"],
)
def test_a_few_wild_pixels_leave_the_rest_as_it_was(pixels):
    assert np.percentile(abs(to_8_bits(pixels) - to_8_bits(CLEAN).astype(int)), 90) <= 4


def test_a_speck_with_a_soft_edge_costs_little_contrast():
    assert to_8_bits(CLEAN + SPECK)[30:].std() > 0.7 * to_8_bits(CLEAN)[30:].std()


def test_a_lone_spore_is_well_exposed():
    exposed = to_8_bits(field(spores=1, side=1200))
    assert np.median(exposed) > 200 and 100 < (exposed < 60).sum() < 300
    assert (exposed == 0).sum() < 100


@pytest.mark.parametrize("noise", [0, 0.4, 3, 200])
def test_an_empty_field_stays_flat(noise):
    empty = field(spores=0, noise=noise)
    assert to_8_bits(empty).std() < 1.5
    assert to_8_bits(spoiled(empty, np.s_[::97, ::91], 65_535))[1:97].std() < 1.5

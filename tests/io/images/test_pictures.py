import struct

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from mmspore.errors import UserError
from mmspore.io.images import formats, image_info, image_size, read_image, reader, write_image

RGB = np.random.default_rng(0).integers(256, size=(24, 40, 3), dtype="uint8")
GREY = RGB[..., 0]


@pytest.mark.parametrize("suffix", [".bmp", ".png", ".tif", ".TIFF"])
@pytest.mark.parametrize("mode", ["RGB", "L", "P", "RGBA", "1"])
def test_every_mode_reads_as_its_rgb_copy(tmp_path, suffix, mode):
    image, path = Image.fromarray(RGB).convert(mode), tmp_path / f"Prøve 孢子{suffix}"
    image.save(path)
    assert np.array_equal(read_image(path), image.convert("RGB"))
    assert image_size(path) == (40, 24)


def test_lzw_tiff(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "a.tif", compression="tiff_lzw")
    assert np.array_equal(read_image(tmp_path / "a.tif"), RGB)


@pytest.mark.parametrize("suffix", [".JPG", ".png", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_rotated_images_are_upright(tmp_path, suffix, orientation):
    path, exif = tmp_path / f"a{suffix}", Image.Exif()
    exif[274] = orientation
    Image.fromarray(GREY).save(path, exif=exif)
    stored = Image.fromarray(np.array(Image.open(path)) if suffix == ".JPG" else GREY)
    stored.getexif()[274] = orientation
    expected = np.array(ImageOps.exif_transpose(stored), int)
    assert image_size(path) == ((24, 40) if orientation > 4 else (40, 24))
    assert np.abs(read_image(path)[..., 0] - expected).max() <= 1


def test_focal_planes_are_never_read_as_colour(tmp_path):
    tifffile.imwrite(tmp_path / "z.tif", RGB.transpose(2, 0, 1), photometric="minisblack")
    with pytest.raises(UserError, match=r"z\.tif: holds 3 pages of 40×24.*--fuse"):
        read_image(tmp_path / "z.tif")
    assert image_size(tmp_path / "z.tif") == (40, 24)


@pytest.mark.parametrize("pages", [(RGB, RGB[::4, ::4]), (RGB[::4, ::4], RGB, RGB[::2, ::2])])
def test_thumbnail_pages_are_skipped(tmp_path, pages):
    for page in pages:
        tifffile.imwrite(tmp_path / "a.tif", page, append=True)
    assert np.array_equal(read_image(tmp_path / "a.tif"), RGB)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".bmp", ".tif"])
@pytest.mark.parametrize("share", [0, 0.001, 0.6])
def test_truncated_images_are_refused(picture, suffix, share):
    path = picture(f"cut{suffix}")
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(UserError, match=f"cut{suffix}"):
        read_image(path)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [13_000, 60_000])
def test_the_pixel_limit_is_judged_from_the_header(picture, side):
    path = picture("huge.bmp")
    content = path.read_bytes()
    path.write_bytes(content[:18] + struct.pack("<ii", side, side) + content[26:])
    with pytest.raises(UserError, match="160 million pixels"):
        read_image(path)


def test_written_colours_come_back(tmp_path):
    write_image(tmp_path / "孢子" / "a.png", RGB)
    assert np.array_equal(Image.open(tmp_path / "孢子" / "a.png"), RGB)


def test_the_other_limits_are_judged_from_the_header(tmp_path, picture, monkeypatch):
    def refused(name, message):
        with pytest.raises(UserError, match=message):
            read_image(tmp_path / name, fuse=True)

    monkeypatch.setattr(reader, "to_8_bits", None)
    cv2.imwrite(tmp_path / "strip.png", np.zeros((1, 32_001), "uint8"))
    refused("strip.png", "32000 pixels a side")
    tifffile.imwrite(tmp_path / "film.tif", np.zeros((2001, 5, 5), "uint8"))
    refused("film.tif", "2000 focal planes")
    tifffile.imwrite(tmp_path / "t.tif", np.zeros((5, 8, 8), "uint8"), metadata={"axes": "TYX"})
    monkeypatch.setattr(formats, "MAX_FIELDS", 4)
    refused("t.tif", "limit of 4 fields")
    monkeypatch.setattr(formats, "MAX_PICTURE_BYTES", 100)
    refused(picture("a.png"), "the file is past the limit")


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".bmp", ".tif"])
@pytest.mark.parametrize(("dpi", "um_per_px"), [(72, None), (2400, None), (50_800, 0.5)])
def test_a_screens_or_printers_dpi_is_no_calibration(tmp_path, suffix, dpi, um_per_px):
    Image.fromarray(RGB).save(tmp_path / f"a{suffix}", dpi=(dpi, dpi))
    assert image_info(tmp_path / f"a{suffix}").um_per_px == pytest.approx(um_per_px)


def test_an_animation_is_not_read_as_its_first_frame(tmp_path):
    first, second = Image.fromarray(RGB), Image.fromarray(255 - RGB)
    first.save(tmp_path / "a.png", save_all=True, append_images=[second])
    with pytest.raises(UserError, match="animation"):
        read_image(tmp_path / "a.png")

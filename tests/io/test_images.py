import struct

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from mmspore.errors import UserError
from mmspore.io.images import find_images, image_size, read_image, write_image
from mmspore.io.images import pixels as images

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


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("white", [255, 1023, 4095, 65535])
def test_deep_images_read_as_their_8_bit_copy(tmp_path, suffix, white):
    cv2.imwrite(tmp_path / f"a{suffix}", (GREY * (white / 255)).round().astype("uint16"))
    assert np.array_equal(read_image(tmp_path / f"a{suffix}")[..., 1], GREY)


def test_12_bit_values_keep_their_ratios_despite_a_hot_pixel(tmp_path):
    deep = np.full((300, 300), 4000, "uint16")
    deep[:50], deep[100, 100] = 200, 65535
    cv2.imwrite(tmp_path / "a.png", deep)
    assert np.unique(read_image(tmp_path / "a.png")).tolist() == [12, 249, 255]


def test_an_empty_deep_field_stays_flat(tmp_path):
    cv2.imwrite(tmp_path / "a.png", 3000 + GREY.astype("uint16") // 16)
    assert np.ptp(read_image(tmp_path / "a.png")) <= 1


@pytest.mark.parametrize("pixels", [GREY / np.float32(255), GREY.astype("int16")])
def test_float_and_signed_tiffs(tmp_path, pixels):
    tifffile.imwrite(tmp_path / "a.tif", pixels)
    assert np.array_equal(read_image(tmp_path / "a.tif")[..., 0], GREY)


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


@pytest.mark.parametrize("pixels", [RGB, RGB * np.uint16(257)])
def test_planar_tiff(tmp_path, pixels):
    planes = pixels.transpose(2, 0, 1)
    tifffile.imwrite(tmp_path / "a.tif", planes, photometric="rgb", planarconfig="separate")
    assert np.array_equal(read_image(tmp_path / "a.tif"), RGB)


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


def test_the_other_limits_are_judged_from_the_header(tmp_path, monkeypatch):
    def refused(name, message, fuse=True):
        with pytest.raises(UserError, match=message):
            read_image(tmp_path / name, fuse)

    monkeypatch.setattr(images, "_decode", None)
    cv2.imwrite(tmp_path / "strip.png", np.zeros((1, 32_001), "uint8"))
    refused("strip.png", "32000 pixels a side")
    tifffile.imwrite(tmp_path / "film.tif", np.zeros((1001, 5, 5), "uint8"))
    refused("film.tif", "1000 pages")
    tifffile.imwrite(tmp_path / "stack.tif", np.zeros((5, 8, 8), "uint8"))
    monkeypatch.setattr(images, "MAX_STACK_PIXELS", 300)
    refused("stack.tif", "5 pages of 8×8 pixels, past the limit")
    monkeypatch.setattr(images, "MAX_IMAGE_BYTES", 100)
    refused("stack.tif", "the file is past the limit")


def test_written_colours_come_back(tmp_path):
    write_image(tmp_path / "孢子" / "a.png", RGB)
    assert np.array_equal(Image.open(tmp_path / "孢子" / "a.png"), RGB)


def test_names_are_paths_below_the_folder(tmp_path, picture, text):
    names = ["Prøve 1/孢子.png", "a.JPG", "a.png", "b/a.png"]
    for name in [*names, "._a.jpg", ".hidden/a.png", "__MACOSX/a.png"]:
        picture(name)
    text("Thumbs.db", "")
    assert find_images([tmp_path]) == {name: tmp_path / name for name in names}


def test_one_name_in_two_inputs_is_two_images(tmp_path, picture):
    picture("x/a.png"), picture("y/a.png")
    inputs = [tmp_path / "x", tmp_path / "y" / "a.png", tmp_path / "x"]
    assert list(find_images(inputs)) == ["x/a.png", "y/a.png"]


def test_patterns_are_expanded_but_brackets_in_real_names_are_not(tmp_path, picture):
    picture("d[1]/x/a.png"), picture("d[1]/y/b.jpg")
    assert list(find_images([tmp_path / "d[1]"])) == ["x/a.png", "y/b.jpg"]
    assert list(find_images([f"{tmp_path}/d[1]/*/*.png"])) == ["x/a.png"]


def test_our_own_pictures_are_not_input(tmp_path, picture):
    for name in ("a.png", "overlays/own.png", "old/overlays/a.jpg", "old/b.png", "new/a.jpg"):
        picture(name)
    (tmp_path / "old" / ".mmspore").mkdir()
    expected = ["a.png", "old/b.png", "overlays/own.png"]
    assert list(find_images([tmp_path], exclude=[tmp_path / "new"])) == expected
    assert list(find_images([f"{tmp_path}/**/*.*"], exclude=[tmp_path / "new"])) == expected


def test_a_loop_of_links_ends(tmp_path, picture):
    picture("x/a.png")
    try:
        (tmp_path / "x" / "up").symlink_to(tmp_path)
    except OSError:
        pytest.skip("links need a privilege here")
    assert list(find_images([tmp_path])) == ["x/a.png"]


def test_nothing_to_read_is_refused(tmp_path):
    with pytest.raises(UserError, match="no images found"):
        find_images([tmp_path])
    with pytest.raises(UserError, match="no such file or folder"):
        find_images([tmp_path / "absent"])
    tmp_path.joinpath(*"d" * 34).mkdir(parents=True)
    with pytest.raises(UserError, match="nested more than 32 deep"):
        find_images([tmp_path])

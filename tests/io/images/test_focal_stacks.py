import cv2
import numpy as np
import pytest
import tifffile

from mmspore.errors import UserError
from mmspore.io.images import list_images, read_image

SHARP = np.kron(np.random.default_rng(0).integers(20, 250, (12, 36, 3)), np.ones((5, 5, 1)))
SHARP = SHARP.astype("uint8")
GREY = SHARP[..., 0].copy()


def likeness(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


def planes(sharp):
    """Each of three planes is sharp in its own third."""
    stack = np.stack([cv2.GaussianBlur(sharp, (0, 0), 3)] * 3)
    for plane, columns in enumerate(np.array_split(np.arange(sharp.shape[1]), 3)):
        stack[plane][:, columns] = sharp[:, columns]
    return stack


@pytest.mark.parametrize(
    ("sharp", "stack", "options"),
    [
        (SHARP, planes(SHARP), {}),
        (SHARP, planes(SHARP) * np.uint16(257), {}),
        (SHARP, planes(SHARP).transpose(0, 3, 1, 2) * np.uint16(257), dict(photometric="rgb")),
        (GREY, planes(GREY), dict(photometric="minisblack", compression="zlib")),
        (GREY, planes(GREY) * np.uint16(16), dict(imagej=True, metadata=dict(axes="ZYX"))),
        (GREY, planes(GREY) / np.float32(255), dict(photometric="minisblack")),
        (GREY, planes(GREY), dict(photometric="minisblack", planarconfig="separate")),
    ],
)
def test_a_stack_fuses_to_the_sharp_picture(tmp_path, sharp, stack, options):
    tifffile.imwrite(tmp_path / "z.tif", stack, **options)
    fused = read_image(tmp_path / "z.tif", fuse=True)[..., 0]
    assert likeness(fused, GREY) > 0.99 and likeness(planes(GREY)[0], GREY) < 0.85


def test_a_thumbnail_is_no_plane_and_a_plain_image_is_left_alone(tmp_path):
    for page in (*planes(SHARP), SHARP[::4, ::4]):
        tifffile.imwrite(tmp_path / "z.tif", page, append=True)
    tifffile.imwrite(tmp_path / "a.tif", SHARP)
    assert abs(read_image(tmp_path / "z.tif", fuse=True) - SHARP.astype(int)).mean() < 2
    assert np.array_equal(read_image(tmp_path / "a.tif", fuse=True), SHARP)


def test_blank_planes_stay_blank(tmp_path):
    tifffile.imwrite(tmp_path / "z.tif", np.full((5, 9, 7), 90, "uint8"))
    assert np.unique(read_image(tmp_path / "z.tif", fuse=True)).tolist() == [90]


def test_stacks_that_cannot_be_fused_are_refused(tmp_path):
    tifffile.imwrite(tmp_path / "channels.tif", np.stack([planes(GREY)[:2]] * 3), imagej=True)
    for page in (GREY, SHARP):
        tifffile.imwrite(tmp_path / "mixed.tif", page, append=True)
    tifffile.imwrite(tmp_path / "whole.tif", planes(SHARP))
    (tmp_path / "cut.tif").write_bytes((tmp_path / "whole.tif").read_bytes()[:50_000])
    for name, cause in dict(channels="--channel", mixed="differ", cut="damaged").items():
        with pytest.raises(UserError, match=f"{name}.tif.*{cause}"):
            read_image(tmp_path / f"{name}.tif", fuse=True)


@pytest.mark.parametrize("kind", ["imagej", "ome"])
def test_planes_that_the_file_calls_depths_are_fused_unasked(tmp_path, kind):
    tifffile.imwrite(tmp_path / "z.tif", planes(GREY), metadata={"axes": "ZYX"}, **{kind: True})
    assert likeness(read_image(tmp_path / "z.tif")[..., 0], GREY) > 0.995


def test_the_slices_of_a_plain_imagej_stack_may_be_anything(tmp_path):
    description = "ImageJ=1.54f\nimages=3\nslices=3\nloop=false\n"
    options = dict(description=description, metadata=None, photometric="minisblack")
    tifffile.imwrite(tmp_path / "z.tif", planes(GREY), **options)
    with pytest.raises(UserError, match="does not say what they are"):
        read_image(tmp_path / "z.tif")
    frames = list_images([tmp_path], pages="times")
    assert np.array_equal(read_image(frames["z.tif/t002"])[..., 0], planes(GREY)[1])

import cv2
import numpy as np
import pytest
from pylibCZIrw import czi

from mmspore.errors import UserError
from mmspore.io.images import image_info, list_images, read_image
from mmspore.io.images.exposure import to_8_bits
from mmspore.io.images.focal_stacks import fuse_planes


def picture(seed, samples=1, dtype="uint8"):
    blocks = np.random.default_rng(seed).integers(256, size=(4, 6, samples))
    return (blocks.repeat(8, 0).repeat(8, 1) * (np.iinfo(dtype).max // 255)).astype(dtype)


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize(
    "codec", ["uncompressed:", "zstd0:", "zstd1:", "zstd1:PreProcess=HiLoByteUnpack"]
)
def test_czi_scenes_times_and_channels(tmp_path, dtype, codec):
    with czi.create_czi(str(tmp_path / "a.czi"), compression_options=codec) as file:
        for seed, (scene, time, channel) in enumerate(np.ndindex(2, 2, 2)):
            plane = {"T": time, "C": channel, "Z": 0}
            file.write(picture(seed, 1, dtype), (100 * scene, 0), plane, scene=scene)
        file.write_metadata(channel_names={0: "DAPI", 1: "DIC"}, scale_x=5e-7, scale_y=5e-7)
    listed = list_images([tmp_path])
    assert list(listed) == [f"a.czi/pos0{p}/t00{t}" for p in (1, 2) for t in (1, 2)]
    for seed, ref in zip([1, 3, 5, 7], listed.values(), strict=True):
        assert np.array_equal(read_image(ref)[..., 0], to_8_bits(picture(seed, 1, dtype)[..., 0]))
        assert image_info(ref).um_per_px == pytest.approx(0.5)
    ref = list_images([tmp_path], channel="dapi")["a.czi/pos01/t002"]
    assert np.array_equal(read_image(ref)[..., 0], to_8_bits(picture(2, 1, dtype)[..., 0]))


@pytest.mark.parametrize("codec", ["uncompressed:", "zstd1:"])
def test_czi_tiles_of_colour_are_one_picture(tmp_path, codec):
    rgb = picture(0, 3)
    with czi.create_czi(str(tmp_path / "a.czi"), compression_options=codec) as file:
        for left in (0, 16):
            file.write(rgb[:, left : left + 32, ::-1].copy(), (left - 500, 70))
    assert np.array_equal(read_image(tmp_path / "a.czi"), rgb)
    assert image_info(tmp_path / "a.czi").um_per_px is None


def test_czi_depths_are_fused(tmp_path):
    sharp = picture(0)
    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        for depth, plane in enumerate([cv2.blur(sharp, (9, 9))[..., None], sharp]):
            file.write(plane, plane={"Z": depth})
    assert abs(read_image(tmp_path / "a.czi") - sharp.astype(int)).mean() < 1


@pytest.mark.parametrize(("name", "codec"), [("孢子.avi", "MJPG"), ("a.mp4", "mp4v")])
def test_a_videos_frames_come_in_any_order_and_without_times(tmp_path, name, codec):
    video = cv2.VideoWriter(tmp_path / name, cv2.VideoWriter_fourcc(*codec), 7, (48, 32))
    for frame in range(50):
        video.write(np.full((32, 48, 3), (20, 100, 5 * frame), "uint8"))
    video.release()
    refs = list(list_images([tmp_path]).values())
    assert len(refs) == 50 and image_info(refs[3]).seconds is None
    reds = [read_image(ref)[9, 9, 0] for ref in refs]
    assert (np.diff(np.array(reds, int)) > 0).all()
    order = [49, 0, 40, 17, 18, 5, 5]
    assert [read_image(refs[frame])[9, 9, 0] for frame in order] == [reds[f] for f in order]


def test_a_nikon_file(real_data):
    import nd2

    path = real_data / "microscope-files" / "cluster.nd2"
    with pytest.raises(UserError, match=r"--channel: 1 \(5-FAM.*2 \(FM 4-64"):
        read_image(list_images([path])["cluster.nd2/t001"])
    listed, planes = list_images([path], channel="FM 4-64"), nd2.imread(path)
    assert planes.shape == (3, 10, 2, 31, 38) and len(listed) == 3
    for ref, stack in zip(listed.values(), planes, strict=True):
        assert np.array_equal(read_image(ref)[..., 0], to_8_bits(fuse_planes(stack[:, 1])))
        assert image_info(ref).um_per_px == pytest.approx(0.1678, abs=1e-4)
    seconds = [image_info(ref).seconds for ref in listed.values()]
    assert 0 == seconds[0] < seconds[1] < seconds[2]


def test_a_leica_file(real_data):
    import liffile

    path = real_data / "microscope-files" / "wavelength-sweep.lif"
    refs = list(list_images([path], channel="3").values())
    assert [(ref.series, ref.time) for ref in refs] == [(0, 0), (1, 0), (2, 0), (2, 1)]
    assert np.array_equal(read_image(refs[1])[..., 0], liffile.imread(path, image=1)[2])
    stack = liffile.imread(path, image=2)[1, 2]
    assert np.array_equal(read_image(refs[3])[..., 0], fuse_planes(stack))
    for info in map(image_info, refs):
        assert (info.width, info.height, round(info.um_per_px, 4)) == (64, 64, 0.1048)
    assert image_info(refs[3]).seconds == pytest.approx(80.91)

import numpy as np
import pytest
import tifffile
from PIL import Image

from mmspore.errors import UserError
from mmspore.io.images import image_info, list_images, read_image
from mmspore.io.images.exposure import to_8_bits

RGB = (
    np.random.default_rng(0).integers(256, size=(6, 10, 3), dtype="uint8").repeat(8, 0).repeat(8, 1)
)
GREY = RGB[..., 0].copy()
DEEP = GREY * np.uint16(257)


@pytest.fixture
def saved(tmp_path):
    def save(pixels, name="a.tif", **options):
        tifffile.imwrite(tmp_path / name, pixels, **options)
        return tmp_path / name

    return save


def numbered(*shape):
    """Flat planes, each of which shows its own number."""
    return np.arange(np.prod(shape), dtype="uint8").reshape(*shape, 1, 1) * np.ones((8, 9), "uint8")


def shown(inputs, **options):
    return {name: read_image(ref)[0, 0, 0] for name, ref in list_images(inputs, **options).items()}


@pytest.mark.parametrize("compression", ["lzw", "zstd", "jpeg2000", "packbits", "lzma", "png"])
def test_codecs(saved, compression):
    assert np.array_equal(read_image(saved(RGB, compression=compression)), RGB)


def test_jpeg_colours(saved):
    assert np.median(abs(read_image(saved(RGB, compression="jpeg")) - RGB.astype(int))) < 10


def test_transparency_is_ignored(saved):
    assert np.array_equal(read_image(saved(np.dstack([RGB, 0 * GREY]), extrasamples=[2])), RGB)
    path = saved(np.dstack([GREY, 0 * GREY]), photometric="minisblack", extrasamples=[2])
    assert np.array_equal(read_image(path)[..., 0], GREY)


@pytest.mark.parametrize("pixels", [GREY, DEEP, DEEP.astype("float32")])
def test_white_is_zero(saved, pixels):
    path = saved((255 if pixels.dtype == "uint8" else 65_535) - pixels, photometric="miniswhite")
    assert abs(read_image(path)[..., 0] - to_8_bits(pixels).astype(int)).max() <= 1


@pytest.mark.parametrize("mode", ["CMYK", "YCbCr"])
def test_other_colour_spaces(tmp_path, mode):
    Image.fromarray(RGB).convert(mode).save(tmp_path / "a.tif")
    assert abs(read_image(tmp_path / "a.tif") - RGB.astype(int)).max() <= 3


def test_colours_that_are_not_read_are_named(saved):
    with pytest.raises(UserError, match="CIELAB"):
        read_image(saved(RGB, photometric="cielab"))


@pytest.mark.parametrize("orientation", [3, 6])
def test_tiles_with_an_orientation(saved, orientation):
    path = saved(RGB, tile=(16, 32), extratags=[(274, "H", 1, orientation)])
    assert np.array_equal(read_image(path), np.rot90(RGB, {3: 2, 6: -1}[orientation]))


@pytest.mark.parametrize("pixels", [RGB, RGB * np.uint16(257)])
def test_planar_colour(saved, pixels):
    options = dict(photometric="rgb", planarconfig="separate", compression="lzw", byteorder=">")
    assert np.array_equal(
        read_image(saved(pixels.transpose(2, 0, 1), **options)), to_8_bits(pixels)
    )


# Zstandard is missing: TIFF stores it without a checksum, so some damage decodes as valid.
@pytest.mark.parametrize("compression", ["lzw", "zlib", "packbits", "lzma"])
@pytest.mark.parametrize("seed", range(6))
def test_damage_in_the_middle_is_refused(saved, compression, seed):
    rng = np.random.default_rng(seed)
    noisy = GREY.repeat(3, 0).repeat(3, 1) // 2 + rng.integers(4, size=(144, 240), dtype="uint8")
    path = saved(noisy, compression=compression, rowsperstrip=[16, 144][seed % 2])
    content = bytearray(path.read_bytes())
    middle = len(content) // 2
    content[middle : middle + 2000] = [bytes(2000), b"\xff" * 2000, rng.bytes(2000)][seed % 3]
    path.write_bytes(content)
    with pytest.raises(UserError, match=r"a\.tif: cannot read it"):
        read_image(path)


def test_an_imagej_composite_is_a_colour_picture(saved):
    metadata = {"axes": "CYX", "mode": "composite"}
    path = saved(RGB.transpose(2, 0, 1), imagej=True, metadata=metadata)
    assert np.array_equal(read_image(path), RGB)
    assert shown([path], channel="green") == {"a.tif": RGB[0, 0, 1]}


@pytest.mark.parametrize("options", [{}, {"truncate": True}])
def test_times_are_never_fused(saved, options):
    metadata = {"axes": "TCYX", "finterval": 5, "tunit": "min", "unit": "um"}
    path = saved(numbered(3, 2), imagej=True, metadata=metadata, resolution=(4, 4), **options)
    assert shown([path], channel="2") == {"a.tif/t001": 1, "a.tif/t002": 3, "a.tif/t003": 5}
    info = image_info(list_images([path])["a.tif/t003"])
    assert (info.seconds, info.um_per_px, info.times) == (600, 0.25, 3)
    with pytest.raises(UserError, match="holds 3 fields"):
        read_image(path, fuse=True)


def test_ome_positions_are_fields_with_their_own_calibrations_and_times(tmp_path):
    with tifffile.TiffWriter(tmp_path / "p.ome.tif") as tiff:
        for number, (name, nanometres) in enumerate({"Pos0": 500, "10 µM/b": 250}.items()):
            metadata = {"axes": "TCYX", "Name": name, "Channel": {"Name": ["GFP", "Brightfield"]}}
            metadata |= {"PhysicalSizeX": nanometres, "PhysicalSizeXUnit": "nm"}
            metadata["Plane"] = {"DeltaT": [3, 4, 93, 94]}
            tiff.write(numbered(2, 2) + 10 * number, metadata=metadata, compression="zlib")
    names = [f"p.ome.tif/{p}/t00{t}" for p in ("pos01", "pos02_10_µM_b") for t in (1, 2)]
    assert shown([tmp_path]) == dict(zip(names, [1, 3, 11, 13], strict=True))
    infos = [image_info(ref) for ref in list_images([tmp_path]).values()]
    assert [(i.um_per_px, i.seconds) for i in infos] == [(0.5, 0), (0.5, 90), (0.25, 0), (0.25, 90)]
    assert list(shown([tmp_path], channel="gfp").values()) == [0, 2, 10, 12]
    with pytest.raises(UserError, match=r"--channel 3: .* are 1 \(GFP\), 2 \(Brightfield\)"):
        list_images([tmp_path], channel="3")


def test_channels_are_listed_where_the_choice_is_not_plain(saved):
    path = saved(numbered(2), ome=True, metadata={"axes": "CYX", "Channel": {"Name": ["a", "b"]}})
    with pytest.raises(UserError, match=r"--channel: 1 \(a\), 2 \(b\)"):
        read_image(path, fuse=True)


def test_a_set_of_ome_files_lists_each_field_once_with_its_well(saved, tmp_path):
    wells = "".join(
        f'<Well ID="Well:{n}" Row="1" Column="{n + 2}"><WellSample ID="WellSample:{n}" Index="{n}">'
        f'<ImageRef ID="Image:{n}"/></WellSample></Well>'
        for n in (0, 1)
    )
    images = "".join(
        f'<Image ID="Image:{n}"><Pixels ID="Pixels:{n}" DimensionOrder="XYCZT" Type="uint8" '
        'SizeX="9" SizeY="8" SizeC="1" SizeZ="1" SizeT="1"><Channel ID="Channel:0"/>'
        f'<TiffData PlaneCount="1"><UUID FileName="{n}.ome.tif">urn:uuid:{n}</UUID></TiffData>'
        "</Pixels></Image>"
        for n in (0, 1)
    )
    for n in (0, 1):
        xml = (
            '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
            f'UUID="urn:uuid:{n}"><Plate ID="Plate:0">{wells}</Plate>{images}</OME>'
        )
        saved(numbered(2)[n], f"{n}.ome.tif", description=xml, metadata=None)
    assert shown([tmp_path]) == {"0.ome.tif/B03_pos01": 0, "1.ome.tif/B04_pos02": 1}
    assert [image_info(ref).well for ref in list_images([tmp_path]).values()] == ["B03", "B04"]


@pytest.mark.parametrize(
    "options",
    [
        dict(imagej=True, resolution=(300, 300), metadata={"unit": "inch"}),
        dict(imagej=True, resolution=(1, 1), metadata={"unit": "pixel"}),
        dict(imagej=True, resolution=(1, 2), metadata={"unit": "um"}),
        dict(ome=True, metadata={"PhysicalSizeX": 352.78}),
    ],
)
def test_what_is_no_calibration(saved, options):
    assert image_info(saved(GREY, **options)).um_per_px is None


def test_a_cut_hyperstack_is_refused(saved):
    path = saved(np.stack([GREY] * 6), imagej=True, metadata={"axes": "TYX"})
    path.write_bytes(path.read_bytes()[: 3 * GREY.size])
    with pytest.raises(UserError, match="cut short"):
        read_image(path, fuse=True)

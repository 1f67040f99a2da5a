"""Files as microscopes and people save them, through to the counts."""

import os
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pandas as pd
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

from mmspore.apis.germination import germination
from mmspore.apis.models import choose_models
from mmspore.errors import UserError
from mmspore.io.images import read_image, write_image
from mmspore.io.labels.labelme import write_labelme
from mmspore.records import Field, ImageRef
from mmspore.simulation.sets import random_field
from mmspore.simulation.settings import FieldSettings
from mmspore.simulation.species import SPECIES

SIZE = (384, 288)


def drawn(seed):
    options = dict(size=SIZE, diameter=48, spores=6, optics="bright")
    settings = FieldSettings.of(SPECIES["fusarium"], **options)
    return random_field(np.random.default_rng(seed), settings, (50, 50))


@pytest.fixture(scope="module")
def fields():
    return [drawn(seed) for seed in range(3)]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def labelled(tmp_path):
    """Saves a field under a name, with its labels."""

    def save(name, field, scale=1, **tiff):
        path, image = tmp_path / "in" / name, cv2.resize(field.image, None, fx=scale, fy=scale)
        write_image(path, image)
        if tiff:
            tifffile.imwrite(path, image, **tiff)
        objects = field.objects.moved(lambda points: points * scale)
        record = Field(name, ImageRef(path), *image.shape[1::-1], ("Ag", "Ng"), objects)
        write_labelme(record, path.with_name(f"{path.name}.json"))

    return save


def count(**options):
    return germination(["in"], "out", from_labels=True, **dict(tables_only=True) | options)


def test_copies_are_counted_once(fields, labelled, caplog):
    labelled("f1.tif", fields[0]), labelled("f2.png", fields[1])
    alone = count()
    labelled("f1.jpg", fields[0]), labelled("f1 - Copy.jpg", fields[0])
    labelled("for the talk.jpg", fields[1], scale=0.5)
    result = count()
    assert result.treatments.spores[0] == alone.treatments.spores[0] == result.images.spores.sum()
    assert set(result.spores.image) == {"f1.tif", "f2.png"} and not result.failed
    assert result.images.set_index("image").status["f1 - Copy.jpg"] == "copy of f1.tif"
    assert "3 images are copies" in caplog.text


def test_copies_in_two_treatments_are_refused_unless_they_are_two_times(fields, labelled, tmp_path):
    labelled("a/1.png", fields[0]), labelled("a/2.png", fields[1]), labelled("b/3.jpg", fields[0])
    with pytest.raises(UserError, match=r"a/1.png and b/3.jpg are the same picture"):
        count()
    assert not (tmp_path / "out/images.csv").exists()
    (tmp_path / "sheet.csv").write_text("image,time (h)\na,0\nb,1\n")
    assert (count(samples="sheet.csv").images.status == "ok").all()


def test_files_with_their_own_pixel_sizes_are_no_copies(fields, labelled):
    for zoom in (1, 2):
        per_cm = (10_000 * zoom,) * 2
        labelled(f"x{zoom}.tif", fields[0], zoom, resolution=per_cm, resolutionunit="CENTIMETER")
    first, second = count().images.itertuples()
    assert first.spores == second.spores
    assert first.tube_length == pytest.approx(second.tube_length, abs=0.01)  # Labels are rounded.


def test_fields_on_one_background_are_no_copies(fields, labelled):
    for number in range(3):
        field = drawn(0)
        cv2.line(field.image, (40 + 90 * number, 20), (60 + 90 * number, 40), (60, 60, 60), 3)
        labelled(f"{number}.png", field)
    assert (count().images.status == "ok").all()


def test_the_files_own_calibration_is_used_and_never_contradicted(fields, labelled, tmp_path):
    for name, field, scale in (("x20.tif", fields[0], 1), ("x40.tif", fields[1], 2)):
        labelled(name, field, scale, imagej=True, resolution=(scale,) * 2, metadata={"unit": "um"})
    own = count()
    assert own.treatments.length_unit[0] == "µm"
    bodies = own.spores.groupby("image").body_length.median()
    assert bodies.tolist() == pytest.approx([48, 48], rel=0.25)
    with pytest.raises(UserError, match=r"x40.tif .* 0.5 µm .* --um-per-px gives 1"):
        count(um_per_px=1)
    (tmp_path / "sheet.csv").write_text("image,um_per_px\nx20.tif,1.01\nx40.tif,1\n")
    with pytest.raises(UserError, match=r"x40.tif .* sheet gives 1"):
        count(samples="sheet.csv")
    given = count(um_per_px=1, ignore_file_calibration=True).spores
    assert given.groupby("image").body_length.median().tolist() == pytest.approx(bodies * [1, 2])


def test_a_files_positions_and_times_are_fields_and_times_are_not_pooled(lab):
    for germinated in (1, 2, 5, 6):
        lab.add(f"{germinated}.png", germinated)
    frames = np.array([read_image(lab.images / f"{n}.png")[..., 0] for n in (1, 5, 2, 6)])
    shutil.rmtree(lab.images), lab.images.mkdir()
    with tifffile.TiffWriter(lab.images / "plate.ome.tif") as tiff:
        for position in frames.reshape(2, 2, 1, *frames.shape[1:]):
            channels = np.concatenate([0 * position, position], axis=1)
            tiff.write(channels, metadata={"axes": "TCYX", "Channel": {"Name": ["GFP", "RFP"]}})
    assert lab.measure() == 2 and "--channel: 1 (GFP), 2 (RFP)" in lab.printed
    assert lab.measure("--channel", "rfp", "--fuse") == 0
    assert lab.read("images").germinated.tolist() == [1, 5, 2, 6]
    expected = {"frame": [1, 2], "images": [2, 2], "rate": [15, 55]}
    assert lab.read("treatments")[list(expected)].to_dict("list") == expected
    assert "overlays/plate.ome.tif/pos02/t001.jpg" in lab.files()
    recount = germination([lab.out], lab.folder / "again", from_labels=True)
    assert recount.treatments.germinated.tolist() == [3, 11]
    assert len(recount.run.overlays) == 4


def test_a_picture_that_cannot_be_read_is_listed_as_failed(lab):
    lab.add("a.png", 5)
    (lab.images / "IMG_0001.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    assert lab.tables() == 1
    assert ".heic files are not read" in lab.read("images").set_index("image").status.iloc[0]


@pytest.fixture(scope="module")
def counter():
    return choose_models("fusarium", "none", diameter=48).load()


@settings(max_examples=25)
@given(
    kind=st.sampled_from(["uint8", "uint16", "int16", "uint32", "int32", "float32", "float64"]),
    gain=st.sampled_from([1, 4, 16, 64]),
    offset=st.floats(0, 1),
    codec=st.sampled_from([None, "lzw", "zlib", "zstd", "packbits", "lzma"]),
    layout=st.sampled_from(["grey", "inverted", "rgb", "planar", "clear"]),
    tile=st.sampled_from([None, (64, 96)]),
    order=st.sampled_from("<>"),
    turned=st.booleans(),
    hot=st.booleans(),
)
def test_any_depth_offset_codec_and_layout_gives_one_count(
    fields, counter, tmp_path_factory, kind, gain, offset, codec, layout, tile, order, turned, hot
):
    grey = cv2.cvtColor(fields[2].image, cv2.COLOR_RGB2GRAY)
    limits = np.iinfo("int16" if kind.startswith("float") else kind)
    gain = 1 if kind == "uint8" else gain
    pixels = grey * float(gain) + round(
        limits.min + offset * (limits.max - limits.min - 255 * gain)
    )
    if hot and kind != "uint8":
        pixels[5::61, 7::67] = limits.max
    pixels = limits.max + limits.min - pixels if layout == "inverted" else pixels
    pixels = (pixels / 1000 if kind.startswith("float") else pixels).astype(kind)
    pixels = np.rot90(pixels) if turned else pixels
    stored, options = {
        "grey": (pixels, {}),
        "inverted": (pixels, dict(photometric="miniswhite")),
        "rgb": (np.dstack([pixels] * 3), dict(photometric="rgb")),
        "planar": (np.stack([pixels] * 3), dict(photometric="rgb", planarconfig="separate")),
        "clear": (np.dstack([pixels] * 3 + [0 * pixels]), dict(photometric="rgb")),
    }[layout]
    path, tags = tmp_path_factory.mktemp("saved") / "a.tif", [(274, "H", 1, 6 if turned else 1)]
    options |= dict(compression=codec, tile=tile, byteorder=order, extratags=tags)
    tifffile.imwrite(path, stored, **options)
    image = read_image(path)
    assert np.corrcoef(image[..., 0].ravel(), grey.ravel())[0, 1] > 0.98
    assert len(counter(image)) == len(counter(np.dstack([grey] * 3))) > 3


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the peak is read as Linux gives it")
def test_a_stack_of_4_gb_is_measured_in_under_1_gb(fields, tmp_path):
    grey = np.tile(fields[0].image[..., 1], (8, 6))[:2048, :2048] * np.uint16(16)
    soft = cv2.GaussianBlur(grey, (0, 0), 4)
    planes = (np.roll(soft if z else grey, 50 * t, 0) for t in range(4) for z in range(128))
    options = dict(shape=(4, 128, 2048, 2048), dtype="uint16", metadata={"axes": "TZYX"})
    tifffile.imwrite(path := tmp_path / "stack.ome.tif", planes, bigtiff=True, **options)
    command = ["germination", path, "--model", "fusarium", "--diameter", "48", "--out", "out"]
    process = subprocess.Popen([sys.executable, "-m", "mmspore", *command])
    _, status, usage = os.wait4(process.pid, 0)
    size = path.stat().st_size
    path.unlink()
    print(f"{size / 1e9:.1f} GB in {usage.ru_maxrss / 1024:.0f} MB")
    assert status == 0 and size > 4e9 and usage.ru_maxrss * 1024 < 1e9
    assert (pd.read_csv("out/images.csv").spores > 100).tolist() == [True] * 4

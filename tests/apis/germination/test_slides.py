"""Faults of real slides, from the command to the tables, with simulated fields."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image

from mmspore.apis.germination import germination
from mmspore.apis.simulate import simulate
from mmspore.io.images import read_image, write_image
from mmspore.io.labels.labelme import write_labelme
from mmspore.records import Field, ImageRef, Objects
from mmspore.simulation.optics import OPTICS

SMALL = dict(size=(640, 480), diameter=64, spores=14, rate=50)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def measure(folder, **options):
    return germination([folder], f"{folder}_out", "fusarium", tables_only=True, **options)


def without_tubes(field):
    return replace(field, objects=replace(field.objects, tubes=None))


def noisy(image, seed=0):
    noise = np.random.default_rng(seed).normal(0, 2, (*image.shape[:2], 1))
    return (image + noise).clip(0, 255).round().astype("uint8")


def focal_stack(image):
    """A tilted slide: each of five planes is sharp along one band, and blurs away from it."""
    blurs = np.stack([image, *(cv2.GaussianBlur(image, (0, 0), 4 * n) for n in range(1, 5))])
    columns = np.arange(image.shape[1])
    depth = 5 * columns // len(columns)
    planes = (blurs[abs(depth - plane), :, columns].swapaxes(0, 1) for plane in range(5))
    return np.stack([noisy(plane, seed) for seed, plane in enumerate(planes)])


def test_fused_stacks_give_the_sharp_fields_counts(tmp_path):
    (tmp_path / "stacks").mkdir()
    for number, optics in enumerate(OPTICS[:3]):
        (field,) = simulate("fusarium", f"sharp/{optics}", 1, 601 + number, optics=optics, **SMALL)
        stack = focal_stack(read_image(field.path))
        tifffile.imwrite(f"stacks/{optics}.tif", stack * np.uint16(16) if number else stack)
        write_image(tmp_path / "one_plane" / f"{optics}.png", stack[0])
    write_image(tmp_path / "stacks/plain.png", np.full((480, 640, 3), 200, "uint8"))
    sharp, one_plane = (measure(name, diameter=64).images for name in ("sharp", "one_plane"))
    fused = measure("stacks", diameter=64, fuse=True).images[:3]
    for column in ("spores", "germinated"):
        assert fused[column].tolist() == pytest.approx(sharp[column].tolist(), abs=1)
    assert one_plane.spores.sum() < 0.8 * sharp.spores.sum()

    refused = measure("stacks", diameter=64, trust_model=True).failed
    assert (
        len(refused) == 3 and "5 pages" in refused["dark.tif"] and "--fuse" in refused["dark.tif"]
    )


def test_the_labels_of_a_stack_are_traced_once_it_is_fused(tmp_path, caplog):
    (field,) = simulate("fusarium", "in", 1, 604, **SMALL)
    tifffile.imwrite(field.path.with_suffix(".tif"), focal_stack(read_image(field.path)))
    field.path.unlink()
    labels = field.path.with_suffix(".json")
    write_labelme(without_tubes(field), labels)
    labels.write_text(labels.read_text().replace(".jpg", ".tif"))
    plain = germination(["in"], "out", from_labels=True, tables_only=True).images
    assert plain.degree[0] > 0 and np.isnan(plain.traced_degree[0]) and "--fuse" in caplog.text
    fused = germination(["in"], "out", from_labels=True, tables_only=True, fuse=True).images
    assert fused.traced_degree[0] > plain.degree[0]


def test_traced_figures_reach_every_table_and_the_overlay(tmp_path):
    simulate("fusarium", "in", 2, 605, bend=1.5, branching=1, **SMALL)
    result = germination(["in"], "out", from_labels=True, um_per_px=0.5)
    spores = result.spores.query("counted == 1")
    grown = spores.query("germinated == 1")
    assert (grown.traced_tube_length >= grown.tube_length + grown.branch_length - 0.01).all()
    assert grown.branch_length.any() and not spores.query("germinated == 0").traced_degree.any()
    np.testing.assert_allclose(
        grown.traced_degree, 100 * grown.traced_tube_length / grown.body_length
    )
    for table in (result.images, result.replicates, result.treatments):
        assert (table.traced_degree > 1.05 * table.degree).all()
        assert (table.traced_tube_length > 1.05 * table.tube_length).all()
    assert "Traced degree" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    overlay = read_image(next(tmp_path.glob("out/overlays/*.jpg")))
    assert (abs(overlay - np.array([90, 255, 170])).max(axis=2) < 50).sum() > 50


def test_blurred_fields_are_flagged_and_left_out(tmp_path, caplog):
    sharp, soft, lost = simulate("fusarium", "in", 3, 606, **SMALL)
    for field, sigma in ((soft, 5), (lost, 16)):
        write_image(field.path, noisy(cv2.GaussianBlur(read_image(field.path), (0, 0), sigma)))
    kept = germination(["in"], "in_out", "fusarium", diameter=64, skip_blurred=False)
    assert kept.images["flags"].tolist() == ["", "blurred", "blurred"]
    assert kept.treatments.spores[0] == kept.images.spores.sum() > kept.images.spores[0]
    assert "Blurred images: 2" in caplog.text and "blurred" in kept.treatments["flags"][0]

    skipped = germination(["in"], "in_out", "fusarium", diameter=64)
    assert skipped.images.status.tolist() == ["ok", "left out: blurred", "left out: blurred"]
    row = skipped.treatments.iloc[0]
    assert (row.spores, row.germinated) == (kept.images.spores[0], kept.images.germinated[0])
    assert (row.blurred_images, row.spores + row.left_out) == (2, len(kept.spores))
    assert set(skipped.spores.query("counted == 1").image) == {sharp.name}
    assert "Blurred images:</b> 2" in (tmp_path / "in_out/report.html").read_text(encoding="utf-8")


def test_the_counts_of_flagged_spores_add_up():
    simulate("fusarium", "in", 3, 607, **SMALL | dict(spores=30))
    result = germination(["in"], "out", from_labels=True, tables_only=True)
    flags = result.spores.query("counted == 1")["flags"]
    expected = {
        "left_out": len(result.spores) - len(flags),
        "clumped": flags.str.contains("clump").sum(),
        "cut_tubes": flags.str.contains("cut_tube").sum(),
    }
    assert all(expected.values())
    for table in (result.images, result.replicates, result.treatments):
        assert table[list(expected)].sum().to_dict() == expected


def test_uneven_light_and_a_colour_cast_are_tolerated(tmp_path):
    x, y = np.meshgrid(np.linspace(0, 1, 640), np.linspace(-1, 1, 480))
    light = ((1 - 0.5 * x) * (1 - 0.3 * y**2))[..., None] * [1, 0.8, 0.55]
    for field in simulate("fusarium", "even", 30, 608, **SMALL):
        write_image(tmp_path / "uneven" / field.name, (read_image(field.path) * light).astype("u1"))
    even, uneven = (measure(name, diameter=64).treatments.iloc[0] for name in ("even", "uneven"))
    assert uneven.spores == pytest.approx(even.spores, rel=0.04)
    assert uneven.rate == pytest.approx(even.rate, abs=4)
    assert uneven.traced_degree == pytest.approx(even.traced_degree, rel=0.08)
    assert uneven.blurred_images == even.blurred_images


def test_every_way_of_saving_a_field_gives_its_counts(tmp_path):
    (field,) = simulate("fusarium", "simulated", 1, 609, optics="bright", **SMALL)
    # Uncropped, one spore ends within half a pixel of the border rule's limit.
    picture, folder = Image.open(field.path).crop((0, 16, 640, 480)), tmp_path / "in"
    folder.mkdir()
    for mode, name in dict(RGB="a.bmp", RGBA="a.png", P="palette.png", L="grey.tif").items():
        picture.convert(mode, palette=Image.Palette.ADAPTIVE).save(folder / name)
    grey = np.array(picture.convert("L"))
    cv2.imwrite(
        folder / "deep.png", cv2.normalize(grey, None, 200, 4000, cv2.NORM_MINMAX, cv2.CV_16U)
    )
    turned = Image.Exif()
    turned[ExifTags.Base.Orientation] = 6
    picture.rotate(90, expand=True).save(folder / "turned.JPG", exif=turned, quality=98)
    results = {path.name: measure(str(path), diameter=64) for path in sorted(folder.iterdir())}
    plain = results["a.bmp"].images.iloc[0]
    assert len(results) == 6 and plain.spores >= 8
    for result in results.values():
        assert result.images.spores[0] == plain.spores
        assert result.images.germinated[0] == pytest.approx(plain.germinated, abs=1)
    corners = {name: result.spores.x0.min() for name, result in results.items()}
    assert corners["turned.JPG"] == pytest.approx(corners["a.bmp"], abs=1)


def test_two_thousand_spores_are_all_counted_and_traced(tmp_path):
    cell = np.full((20, 60, 3), 200, "uint8")
    cell[8:13, 6:30] = cell[9:12, 30:50] = 90
    write_image(tmp_path / "in/a.png", np.tile(cell, (80, 25, 1)))
    corners = np.mgrid[:1500:60, :1600:20].reshape(2, -1).T
    points = corners[:, None] + np.array([[6, 10.5], [30, 10.5], [6, 10.5], [50, 10.5]])
    boxes = np.tile(corners, 2) + np.array([6, 8, 30, 13])
    objects = Objects(boxes, np.zeros(2000), keypoints=points)
    field = Field("a.png", ImageRef(tmp_path / "in/a.png"), 1500, 1600, ("Ag", "Ng"), objects)
    write_labelme(field, tmp_path / "in/a.json")
    row = germination(["in"], "out", from_labels=True, tables_only=True).images.iloc[0]
    assert (row.spores, row.untraced, row.clumped) == (2000, 0, 0)
    assert row.traced_tube_length == pytest.approx(20, rel=0.02)

"""`germination --time-lapse`, with a stand-in for the networks that knows the truth."""

import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
import tifffile

from mmspore.apis.germination import germination
from mmspore.io.images import read_image, write_image
from mmspore.pipeline.stored_runs import open_run
from mmspore.simulation.settings import FieldSettings
from mmspore.simulation.species import SPECIES
from mmspore.simulation.time_lapses import TimeLapse

FRAMES = 9


def add_series(lab, folder, seed=0, frames=FRAMES, spores=20, **course):
    """Frames named t0 to t8 and so on, in which each shows its number as the lab's others do."""
    settings = FieldSettings.of(SPECIES["botrytis"], size=(480, 360), diameter=16, spores=spores)
    truth = TimeLapse.random(np.random.default_rng(seed), settings, frames, **dict(t50=3) | course)
    for frame in range(frames):
        image = np.full((360, 480, 3), 200, np.uint8)
        image[0, 0] = len(lab.truth)
        lab.truth.append(truth.objects(frame))
        write_image(lab.images / folder / f"t{frame}.png", image)
    return truth


@pytest.fixture
def lab(lab, monkeypatch):
    """Its model gives the spores with their tubes, as a germling model does."""
    from mmspore.pipeline.sources import LabelSource, ModelSource

    def find(image, _expected):
        lab.calls += 1
        objects = lab.truth[image[0, 0, 0]]
        return replace(objects, ids=None, class_scores=0.9 * np.eye(2)[objects.labels]), {}

    load = lab.load
    monkeypatch.setattr(lab, "load", lambda: type(load())(**vars(load()) | dict(find=find)))
    monkeypatch.setattr(ModelSource, "_with_tubes", lambda _, field, image: field.objects)
    monkeypatch.setattr(LabelSource, "_with_tubes", lambda _, field, image: field.objects)
    return lab


def test_each_spore_is_followed_and_counted_once(lab):
    truth = add_series(lab, ".", frames=12)
    assert lab.measure("--time-lapse", "--interval", "10min", "--um-per-px", 0.5) == 0
    tracks, images, treatments = map(lab.read, ("tracks", "images", "treatments"))
    assert list(tracks)[:5] == ["series", "track", "germinated", "germination_time", "growth_rate"]
    onsets = np.where(truth.onsets < 11, 10 * np.ceil(truth.onsets), np.nan)
    counted = tracks.counted == 1
    assert len(tracks) == 20 and counted.sum() > 15
    assert tracks.germination_time[counted].tolist() == pytest.approx(
        onsets[counted], abs=10, nan_ok=True
    )
    assert np.nanmedian(tracks.growth_rate / (truth.speeds * 0.05)) == pytest.approx(1, abs=0.02)
    assert images.sort_values("time").image.tolist() == [f"t{n}.png" for n in range(12)]
    assert images.sort_values("time").rate.is_monotonic_increasing
    row = treatments.iloc[0]
    assert (row.spores, row.images, row["at"]) == (counted.sum(), 1, "110 min")
    assert row.growth_unit == "µm/min" and "T50" in lab.printed
    assert lab.read("t50").t50[0] == pytest.approx(30, rel=0.25)
    assert set(lab.read("spores").track) == set(range(1, 21))
    report = (lab.out / "report.html").read_text(encoding="utf-8")
    assert "Track " in report and "Theil–Sen" in report
    assert any(name.startswith("plots/tube_length_by_time") for name in lab.files())

    calls = lab.calls
    assert lab.tables("--time-lapse", "--interval", "10min", "--start", "1h", "--at", "90min") == 0
    assert lab.calls == calls
    assert lab.read("treatments").germinated[0] == (tracks.germination_time[counted] <= 30).sum()
    assert open_run(lab.out).result().tracks.germination_time.min() >= 60


def test_germination_by_a_time_and_growth_rate_give_ec50s(lab):
    rows = []
    for number, dose in enumerate([0, 0, 0.25, 0.5, 1, 2, 4, 16]):
        share, speed = 0.95 / (1 + (dose / 4) ** 2), 0.5 / (1 + dose)
        add_series(lab, f"w{number}", number, 7, 60, share=share, speed=speed, t50=2)
        rows.append((f"w{number}", "Azole" * bool(dose), dose, "ppm", 1 + (number == 1)))
    sheet = lab.sheet(rows, "image compound dose unit replicate")
    assert lab.measure("--time-lapse", "--interval", "1h", "--samples", sheet) == 0
    curves = lab.read("curves").set_index("response")
    assert curves.ec50["rate"] == pytest.approx(4, rel=0.3) and set(curves["at"]) == {"6 h"}
    assert curves.ec50["growth_rate"] == pytest.approx(1, rel=0.15)
    assert len(lab.read("t50")) == 7 and set(lab.read("tracks").dose) == {r[2] for r in rows}


def as_one_file(lab, name, **options):
    frames = [read_image(lab.images / f"t{n}.png")[..., 0] for n in range(FRAMES)]
    shutil.rmtree(lab.images), lab.images.mkdir()
    tifffile.imwrite(lab.images / name, np.array(frames), **options)


def test_a_files_own_times_are_used_and_never_contradicted(lab):
    add_series(lab, ".")
    as_one_file(lab, "a.tif", imagej=True, metadata={"axes": "TYX", "finterval": 1800})
    assert lab.tables("--time-lapse") == 0
    assert lab.read("images").time.tolist() == [n / 2 for n in range(FRAMES)]
    assert set(zip(*lab.read("tracks")[["series", "time_unit"]].T.values, strict=True)) == {
        ("a.tif", "h")
    }
    assert lab.tables("--time-lapse", "--interval", "5min") == 2
    assert "30 min apart, not 5" in lab.printed
    assert lab.tables("--time-lapse", "--interval", "5min", "--ignore-file-calibration") == 0


def test_plain_pages_are_frames_and_their_labels_recount(lab):
    add_series(lab, ".")
    as_one_file(lab, "a.tif", metadata=None)
    assert lab.measure("--time-lapse") == 0
    again = germination([lab.out], lab.folder / "again", from_labels=True, time_lapse=True)
    assert set(again.tracks.time_unit) == {"frames"}
    assert again.tracks.germination_time.equals(lab.read("tracks").germination_time)


def test_a_sheet_gives_uneven_times_and_a_failed_frame_is_passed_over(lab):
    add_series(lab, ".")
    (lab.images / "t4.png").write_bytes(b"cut")
    sheet = lab.sheet([(f"t{n}.png", f"{n * n} min") for n in range(FRAMES)], "image time")
    assert lab.tables("--time-lapse", "--samples", sheet) == 1
    tracks = lab.read("tracks")
    assert set(tracks.germination_time.dropna()) <= {n * n for n in range(FRAMES)}
    assert tracks.frames_seen.max() == FRAMES - 1 and len(lab.read("treatments")) == 1


def test_what_is_no_time_lapse_is_refused(lab):
    def refused(message, *options):
        assert lab.tables(*options) == 2 and message in lab.printed

    add_series(lab, "a")
    refused("go with --time-lapse", "--interval", "5min")
    refused("give a time with its unit", "--time-lapse", "--interval", "5")
    refused("a runs from 0 to 8 h", "--time-lapse", "--interval", "1h", "--at", "1d")
    cv2.imwrite(lab.images / "a/t3.jpg", read_image(lab.images / "a/t3.png"))
    refused("would be two frames", "--time-lapse")
    shutil.rmtree(lab.images)
    for seed in range(4):
        add_series(lab, f"{seed}", seed, frames=1)
    refused("the only frame of its series", "--time-lapse")
    for seed in range(4):
        (lab.images / f"{seed}/t0.png").rename(lab.images / f"field{seed}.png")
    refused("do not show the same spores", "--time-lapse")


def test_review_steps_through_frames_and_an_edit_reaches_the_later_ones(lab):
    from mmspore.review.results import Results

    add_series(lab, ".", frames=11, t50=40)
    lab.tables("--time-lapse")
    results = Results(lab.out, ())
    assert [image["name"] for image in results.view()["images"]] == [f"t{n}.png" for n in range(11)]
    before = results.field_view("t10.png")
    spore = next(s for s in results.field_view("t9.png")["objects"] if "uncounted" not in s)
    germinated = results.run.source.classes.index("Ag")
    assert spore["label"] != germinated
    results.corrections.set_class("t9.png", spore["id"], germinated)
    assert results.field_view("t9.png", spore["id"])["objects"][0]["label"] == germinated
    assert results.field_view("t10.png")["rate"] > before["rate"]

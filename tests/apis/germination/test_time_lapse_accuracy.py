"""Time-lapses with the shipped germling model. `-s` prints the figures of docs/time-lapses.md."""

import numpy as np
import pandas as pd
import pytest

from mmspore.apis.germination import germination
from mmspore.io.images import write_image
from mmspore.io.labels.labelme import write_labelme
from mmspore.records import Field, ImageRef
from mmspore.records.geometry import box_centres
from mmspore.simulation.settings import FieldSettings
from mmspore.simulation.species import SPECIES
from mmspore.simulation.time_lapses import TimeLapse

pytestmark = pytest.mark.slow

FRAMES, SIZE = 14, (560, 448)
# Species, body length in px, and growth in bodies a frame.
KINDS = [("botrytis", 26, 0.4), ("botrytis", 26, 0.4), ("fusarium", 48, 0.25)]


def follow(folder, examples, out):
    options = dict(examples=examples, time_lapse=True, tables_only=True)
    return germination([folder], out, "germling", **options)


def errors(seed, folder):
    """Each counted spore's lateness in frames, and the relative error of its growth rate."""
    species, body, speed = KINDS[seed % len(KINDS)]
    settings = FieldSettings.of(SPECIES[species], size=SIZE, diameter=body, spores=22)
    truth = TimeLapse.random(np.random.default_rng(seed), settings, FRAMES, speed=speed)
    for frame in range(FRAMES):
        write_image(folder / f"in/t{frame}.png", truth.image(frame))
    first = truth.objects(0)
    examples = Field("t0.png", ImageRef(folder / "in/t0.png"), *SIZE, ("G", "NG"), first[:4])
    write_labelme(examples, folder / "examples.json")
    tracks = follow(folder / "in", folder / "examples.json", folder / "out").tracks
    tracks = tracks[tracks.counted == 1]
    gaps = np.linalg.norm(tracks[["x", "y"]].to_numpy()[:, None] - box_centres(first.boxes), axis=2)
    onsets, speeds = truth.onsets[gaps.argmin(axis=1)], truth.speeds[gaps.argmin(axis=1)]
    late = tracks.germination_time.fillna(FRAMES) - np.ceil(onsets).clip(max=FRAMES)
    # A track that is on no spore is wrong, and so is a growing spore without a rate.
    late[gaps.min(axis=1) > body / 2] = FRAMES
    growth = (tracks.growth_rate.fillna(0) / speeds - 1).where(onsets < FRAMES - 3)
    return pd.DataFrame(dict(late=late.abs(), growth=growth.abs()))


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    table = pd.concat(errors(seed, tmp_path_factory.mktemp("series")) for seed in range(100, 109))
    timely, growth = (table.late <= 1).mean(), table.growth.median()
    print(f"{len(table)} spores: {timely:.1%} within a frame; median growth error {growth:.1%}")
    print(f"Growth errors over 20%: {(table.growth.dropna() > 0.2).mean():.1%}")
    return timely, growth


def test_simulated_times_and_growth_rates(simulated):
    assert simulated[0] >= 0.89 and simulated[1] <= 0.05


@pytest.mark.xfail(strict=True, reason="92%: tubes that meet a body are given to the wrong spore")
def test_95_percent_of_simulated_times_are_within_a_frame(simulated):
    assert simulated[0] >= 0.95


@pytest.mark.parametrize("name", ["tomato-a", "tomato-b"])
def test_real_pollen_has_a_track_for_each_first_grain(real_data, tmp_path, name):
    folder = real_data / "germlings" / name
    result = follow(folder / "images", folder / "examples.json", tmp_path)
    grains = (pd.read_csv(folder / "reference.csv").image == "t000.jpg").sum()
    print(f"{name}: {len(result.tracks)} tracks for {grains} grains")
    assert len(result.tracks) == pytest.approx(grains, rel=0.05)
    assert result.images.rate.is_monotonic_increasing and result.images.rate.iloc[-1] > 90

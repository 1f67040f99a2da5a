"""The figures on the cards of the germling models. With -s, each test prints its own."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linear_sum_assignment

from mmspore.apis.germination import germination
from mmspore.apis.simulate import simulate, simulate_assay
from mmspore.errors import UserError
from mmspore.evaluation.matching import match_boxes
from mmspore.io.labels import read_labels

pytestmark = pytest.mark.slow
CORNERS = ["x0", "y0", "x1", "y1"]
# A model labelled these before it saw any prediction, and nothing was tuned on them.
TOMATO_TUBES = pd.read_csv(Path(__file__).with_name("tomato_tubes.csv"))


@pytest.fixture(autouse=True)
def away_from_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def meets(target, known_miss, bound):
    """A known miss must stay within today's `bound`, and fails once it is no longer a miss."""
    if known_miss:
        assert bound and not target
        pytest.xfail("misses its target, as the model's card says")
    assert target


def matched(folder, points, model="germling"):
    """Each reference point beside the spore whose box holds it, and the number of other spores."""
    images = [folder / "images" / name for name in points.image.unique()]
    options = dict(examples=folder / "examples.json") if model == "germling" else {}
    spores = germination(
        images, f"{model}-{folder.name}", model, tables_only=True, **options
    ).spores
    rows = []
    for image, true in points.groupby("image"):
        found = spores[spores.image == image]
        boxes, places = found[CORNERS].to_numpy(float), true[["x", "y"]].to_numpy()[:, None]
        inside = ((places >= boxes[:, :2] - 3) & (places <= boxes[:, 2:] + 3)).all(axis=2)
        gaps = np.linalg.norm(places - (boxes[:, :2] + boxes[:, 2:]) / 2, axis=2)
        pairs = np.array(linear_sum_assignment(np.where(inside, gaps, 1e9)))
        ours, theirs = pairs[::-1, inside[tuple(pairs)]]
        partners = (
            found.iloc[ours]
            .reindex(columns=["x0", "germinated", "traced_tube_length"])
            .set_axis(true.index[theirs])
        )
        rows.append(true.join(partners.add_prefix("our_").astype(float)))
    table = pd.concat(rows)
    return table, len(spores) - table.our_x0.count()


def tube_error(table):
    tubes = table.dropna(subset="tube_length")
    return 100 * (tubes.our_traced_tube_length.fillna(0) / tubes.tube_length - 1).abs().median()


def figures(real_data, names, model="germling"):
    folders = [real_data / "germlings" / name for name in names]
    parts = [matched(f, pd.read_csv(f / "reference.csv"), model) for f in folders]
    table = pd.concat(part for part, _ in parts).query("ignore == 0")
    hits, called = (
        table.our_x0.count(),
        table.dropna(subset=["germinated", "our_germinated"]),
    )
    scores = pd.Series(
        dict(
            recall=hits / len(table),
            precision=hits / (hits + sum(extras for _, extras in parts)),
            same_call=(called.germinated == called.our_germinated).mean(),
            tube_error=tube_error(table),
        )
    )
    print(model, names, scores.round(3).to_dict())
    return scores


@pytest.mark.parametrize("name", ["tomato-a", "tomato-b"])
def test_tomato_pollen_is_found_and_called(real_data, name):
    scores = figures(real_data, [name])
    assert min(scores.recall, scores.precision) >= 0.98 and scores.same_call >= 0.96


def test_aspergillus_and_botrytis_are_found_called_and_traced(real_data):
    scores = figures(real_data, ["aspergillus", "botrytis"])
    assert min(scores.recall, scores.precision, scores.same_call) >= 0.9 and scores.tube_error <= 8


def test_tomato_tubes_have_their_length_through_crossings(real_data):
    sets = TOMATO_TUBES.groupby("set")
    table = pd.concat(matched(real_data / "germlings" / name, tubes)[0] for name, tubes in sets)
    errors = tube_error(table), tube_error(table.query("crossing == 1"))
    print(f"{len(table)} tubes, of which {table.crossing.sum()} cross:", np.round(errors, 1))
    assert max(errors) <= 6


def test_botrytis_needs_no_examples_on_its_real_image(real_data):
    scores = figures(real_data, ["botrytis"], "botrytis")
    assert min(scores.recall, scores.precision, scores.same_call) >= 0.8 and scores.tube_error <= 12


def test_dormant_fusarium_is_found_and_not_called_germinated(real_data):
    folder = real_data / "fusarium-conidia"
    spores = germination([folder / "images"], "out", "fusarium", tables_only=True).spores
    labelled, calls = 0, []
    for field in read_labels(folder).fields:
        found, macroconidia = spores[spores.image == field.path.name], field.objects.labels == 0
        # These boxes are drawn loosely, which leaves a slender body little of its own.
        boxes, truth = found[CORNERS].to_numpy(), field.objects.boxes[macroconidia]
        (match,) = match_boxes(boxes, found.score.to_numpy(), truth, [0.3])
        labelled += len(truth)
        calls += found.germinated[match >= 0].tolist()
    print(
        f"found {len(calls) / labelled:.3f}, germinated {np.mean(calls):.3f}",
        spores.germinated.mean(),
    )
    assert len(calls) >= 0.9 * labelled and np.mean(calls) <= 0.03


@pytest.mark.parametrize("bodies", [1, 2, 3, 5, 8])
def test_tubes_of_any_length_give_the_labels_rate_and_degree(bodies):
    options = dict(tube_length=bodies, rate=70, size=(1536, 1152), spores=(25, 45))
    simulate("fusarium", "in", images=30, seed=1900 + bodies, **options)
    found = germination(["in"], "found", "fusarium", tables_only=True).treatments.iloc[0]
    true = germination(["in"], "true", from_labels=True, tables_only=True).treatments.iloc[0]
    errors = found.rate - true.rate, 100 * (found.traced_degree / true.traced_degree - 1)
    print(f"tubes of {bodies}: rate {errors[0]:+.1f} points, traced degree {errors[1]:+.1f}%")
    assert abs(errors[0]) <= 2
    meets(abs(errors[1]) <= 6, bodies >= 5, abs(errors[1]) <= 8)


@pytest.mark.parametrize("seed", range(1101, 1113))
def test_an_assay_gives_the_labels_ec50(seed):
    simulate_assay("fusarium", "assay", seed=seed)
    common = dict(samples="assay/samples.csv", tables_only=True)
    found, true = (
        germination(["assay"], name, **source, **common).curves.set_index("response").ec50
        for name, source in dict(found=dict(model="fusarium"), true=dict(from_labels=True)).items()
    )
    errors = 100 * (found / true - 1)
    print(f"assay {seed}:", errors.round(1).to_dict())
    rate, degree = abs(errors[["rate", "traced_degree"]])
    meets(rate <= 5 and degree <= 10, seed in (1103, 1110), rate <= 6 and degree <= 14)


OWN_SPECIES = dict(
    botrytis="germlings/botrytis",
    fusarium="fusarium-conidia",
    pollen="maize-pollen/valid",
    magnaporthe="magnaporthe/val",
)
SETS = [*OWN_SPECIES.values(), "germlings/aspergillus", "germlings/tomato-a", "germlings/tomato-b"]


def body_points(folder):
    """A set's reference points, or the middles of its boxes. Only macroconidia must be found."""
    if (folder / "reference.csv").exists():
        return pd.read_csv(folder / "reference.csv")
    whole = folder if (folder / "data.yaml").exists() else folder.parent
    rows = [
        (field.path.name, *(box[:2] + box[2:]) / 2, whole == folder and label > 0)
        for field in read_labels(whole).fields
        if field.path.is_relative_to(folder)
        for box, label in zip(field.objects.boxes, field.objects.labels, strict=True)
    ]
    return pd.DataFrame(rows, columns=["image", "x", "y", "ignore"])


@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize("model", OWN_SPECIES)
def test_a_species_model_is_right_or_is_refused(real_data, model, name):
    try:
        table, extras = matched(real_data / name, body_points(real_data / name), model)
    except UserError as error:
        print(model, name, "refused")
        assert "does not suit" in str(error) and OWN_SPECIES[model] != name
        return
    found = table.query("ignore == 0").our_x0.notna()
    recall, precision = found.mean(), found.sum() / (found.sum() + extras)
    print(model, name, f"recall {recall:.2f}, precision {precision:.2f}")
    worse = min(recall, precision)
    meets(worse >= 0.7, (model, name) == ("botrytis", "germlings/aspergillus"), worse >= 0.65)

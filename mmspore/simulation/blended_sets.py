"""A training set from a few labelled real images, by Poisson blending."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from mmspore.errors import UserError
from mmspore.io.files import write_json
from mmspore.io.folders import absolute
from mmspore.io.images import list_images, read_image, write_image
from mmspore.io.labels.inventory import count_objects
from mmspore.io.labels.layout import SPLITS
from mmspore.io.labels.originals import group_copies
from mmspore.io.labels.sets import LabelledSet, read_labels, scan_labels
from mmspore.io.labels.splits import hold_out_val, split_fields
from mmspore.io.results.folder import RUN_FILE
from mmspore.io.results.store import digest, image_stamp
from mmspore.io.tables.cells import write_table
from mmspore.records import Field, Objects

from . import realism as scores
from .blend_sources import take_apart
from .blending import Blender
from .folder import claim_folder, write_fields

logger = logging.getLogger(__name__)
_MOST_SCORED = 20


@dataclass(frozen=True, eq=False)
class BlendResult:
    labelled: LabelledSet
    # One row a split: source images, blended images, and boxes of each class.
    subsets: pd.DataFrame
    # NIQE and BRISQUE, one row an image. None if they were not asked for.
    realism: pd.DataFrame | None


def blend(
    data: Path | str,
    out: Path | str,
    *,
    images: int = 500,
    seed: int = 0,
    backgrounds: Sequence[Path | str] = (),
    originals: int | None = None,
    spores: tuple[int, int] = (5, 15),
    group_by: str | None = None,
    samples: Path | None = None,
    paper_split: bool = False,
    realism: bool = True,
) -> BlendResult:
    """Write `images` labelled fields to the train, val and test folders of `out`.

    Each split is blended from source images of its own, unless `paper_split`. `originals` limits
    how many feed train and val. Without `backgrounds`, the sources' own are used, with everything
    on them erased. A run that was stopped is finished by the same call.
    """
    data, out = absolute(data), absolute(out)
    for name, value, least in (
        ("images", images, 1),
        ("seed", seed, 0),
        ("originals", originals, 1),
    ):
        if value is not None and value < least:
            raise UserError(f"--{name} must be at least {least}")
    if not 1 <= spores[0] <= spores[1]:
        raise UserError("--spores needs 1 <= LOW <= HIGH")
    if out.is_relative_to(data):
        raise UserError(f"{out}: lies inside {data}, so it would be read as real data later")
    labelled = read_labels(data)
    given = list(list_images(backgrounds).values())
    sources = _choose_sources(labelled, seed, originals, group_by, samples, paper_split)
    held_out = {split: max(round(images / 10), 1) for split in SPLITS[1:images] if split in sources}
    counts = {"train": images - sum(held_out.values()), **held_out}
    # More sources than fields would cost time and memory, and add little.
    limits = {split: max(images if paper_split else n, 30) for split, n in counts.items()}
    sources = {split: sources[split][:limit] for split, limit in limits.items()}

    settings: dict[str, object] = dict(
        data=str(data), images=images, seed=seed, spores=spores, paper_split=paper_split
    )
    settings["backgrounds"] = [str(image.path) for image in given]
    settings["sources"] = {split: sorted(f.name for f in part) for split, part in sources.items()}
    stamps = [
        digest(image_stamp(f.path), f.objects.boxes.tobytes(), f.objects.labels.tobytes())
        for part in sources.values()
        for f in part
    ]

    settings["content"] = digest(stamps)
    if any(out.glob("*")):  # Refuse before the slow part; an empty folder is claimed after it.
        claim_folder(out, settings)

    blenders: dict[str, Blender] = {}
    for split, part in sources.items():
        shared = blenders.get("train") if paper_split else None
        blenders[split] = shared or Blender(*take_apart(part, given, spores[1]), spores)
    claim_folder(out, settings)
    write_json(out / RUN_FILE, settings)
    for number, (split, blender) in enumerate(blenders.items()):
        names = [f"{split}/blend_{index:05d}.jpg" for index in range(counts[split])]
        write_fields(out, names, labelled.classes, _drawing(blender, [seed, number]))
    write_image(
        out / "plots" / "panel.png", blenders["train"].panel(np.random.default_rng([seed, 0, 0]))
    )

    blended = scan_labels(out)
    subsets = count_objects(blended.splits)
    subsets.insert(1, "source_images", [len(sources[split]) for split in blended.splits], True)
    write_table(subsets, out / "subsets.csv")
    logger.info(subsets.to_string(index=False))
    _warn_if_thin(blended.splits["train"], spores[0])
    table = _score_realism(sources, blended.splits["train"], out) if realism else None
    logger.info(
        f"Wrote {images} fields to {out}. Look at plots/panel.png before you train on them."
    )
    return BlendResult(blended, subsets, table)


def _drawing(blender: Blender, seed: list[int]) -> Callable[[int], tuple[np.ndarray, Objects]]:
    # A generator for each field, so that a stopped run ends as an unbroken one would.
    return lambda index: blender.draw(np.random.default_rng([*seed, index]))


def _choose_sources(
    labelled: LabelledSet,
    seed: int,
    originals: int | None,
    group_by: str | None,
    samples: Path | None,
    paper_split: bool,
) -> dict[str, list[Field]]:
    """The images that feed each split: one copy of each original, shuffled."""
    rng = np.random.default_rng(seed)

    def one_of_each(fields: Sequence[Field]) -> list[Field]:
        fields = [field for field in fields if len(field.objects)]
        groups = group_copies(fields)
        chosen = {groups[index]: fields[index] for index in rng.permutation(len(fields))}
        return [chosen[group] for group in rng.permutation(sorted(chosen))]

    if paper_split and "val" not in labelled.splits:
        outer = {"train": labelled.splits.get("train", () if labelled.splits else labelled.fields)}
    else:
        # Seed 0 is training's own, so real images that `test` scores never feed blended training.
        outer = split_fields(labelled, None, group_by, sheet=samples)
    holds_out_again = "val" in labelled.splits or originals is not None
    train = outer.get("train", ())
    if holds_out_again and "train" in labelled.splits and "val" not in labelled.splits:
        train += outer.pop("val", ())
    chosen = one_of_each(train)
    if not chosen:
        raise UserError(
            f"{labelled.root}: has no training image with a labelled object, "
            "and val and test images are never blended for training"
        )
    if originals is not None and originals > len(chosen):
        raise UserError(f"--originals {originals}: there are only {len(chosen)} to train on")
    chosen = chosen[:originals]
    if paper_split:
        return dict.fromkeys(SPLITS, chosen)
    if holds_out_again:
        # Blended val picks the checkpoint, so it must not know the real images that will be scored.
        scored = outer.get("test") or outer.get("val", ())
        outer = {**hold_out_val(labelled, chosen, group_by, samples), "test": scored}
    sources = {split: one_of_each(fields) for split, fields in outer.items()}
    return {split: fields for split, fields in sources.items() if fields}


def _warn_if_thin(fields: Sequence[Field], least: int) -> None:
    labels = np.concatenate([field.objects.labels for field in fields])
    if absent := [name for index, name in enumerate(fields[0].classes) if index not in labels]:
        logger.warning(f"No blended training field holds {', '.join(absent)}")
    if len(labels) < least * len(fields):
        logger.warning(
            f"The fields average fewer than {least} spores: there are too few cut-outs, "
            "or the backgrounds are too small for them"
        )


def _score_realism(
    sources: Mapping[str, Sequence[Field]], blended: Sequence[Field], out: Path
) -> pd.DataFrame:
    """Score training sources and their blends, against real images that are neither."""
    real = sources["train"]
    others = [f for part in sources.values() for f in part if f not in real][:_MOST_SCORED]
    basis = "held-out real images"
    if not others:
        half = min(len(real) // 2, _MOST_SCORED)
        real, others, basis = real[half:], list(real[:half]), "other source images"
    sets = {"pristine": others, "real": real[:_MOST_SCORED], "synthetic": blended[:_MOST_SCORED]}
    listed = [(kind, field) for kind, fields in sets.items() for field in fields]
    measured = [
        (kind, field.name, scores.scene_statistics(read_image(field.image)))
        for kind, field in tqdm(listed, desc="Scoring realism", unit="image", delay=1)
    ]
    patches = [statistics.patches for kind, _, statistics in measured if kind == "pristine"]
    pristine = np.concatenate(patches) if patches else np.empty((0, 0))
    parameters = {
        "niqe_parameters": f"fitted to {len(pristine)} patches of {len(others)} {basis}",
        "brisque_parameters": scores.BRISQUE_PARAMETERS,
    }
    table = pd.DataFrame(
        dict(set=kind, image=name, niqe=scores.niqe(each, pristine), brisque=scores.brisque(each))
        for kind, name, each in measured
        if kind != "pristine"
    )
    write_table(table.assign(**parameters), out / "realism.csv")
    summary = table.groupby("set")[["niqe", "brisque"]].agg(["mean", "std"]).rename_axis(None)
    logger.info(
        summary.rename(columns={"niqe": "NIQE", "brisque": "BRISQUE"}).to_string(
            float_format="{:.2f}".format, na_rep=""
        )
    )
    logger.info("Lower is better. NIQE: {}. BRISQUE: {}.".format(*parameters.values()))
    return table

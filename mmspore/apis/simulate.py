"""Make labelled synthetic images."""

import logging
from pathlib import Path
from typing import Any

import pandas as pd

from mmspore.io.labels import read_labels
from mmspore.records import Field
from mmspore.simulation.assays import AssayDesign, write_assay
from mmspore.simulation.sets import write_simulated

log = logging.getLogger(__name__)


def simulate(
    kind: str, out: Path | str, images: int = 20, seed: int = 0, **options: Any
) -> tuple[Field, ...]:
    """Write images of "fusarium", "botrytis" or "stems" with Labelme labels; return the labels.

    Options for spores: `size` (width, height), `diameter` (body length, px), `spores` (a field),
    `rate` (percent), `optics` ("bright", "dark" or "phase") and `boxes` ("body" or "tubes").
    `diameter`, `spores` and `rate` take a number or a (low, high) range. Options for stems:
    `size` and `sections` (an accession).

    `out` must be new or empty, or hold an unfinished run of the same call.
    """
    write_simulated(kind, Path(out), images, seed, **options)
    fields = read_labels(Path(out)).fields
    objects = sum(len(field.objects) for field in fields)
    log.info("%s: %d simulated images with %d labelled objects", out, len(fields), objects)
    return fields


def simulate_assay(
    kind: str,
    out: Path | str,
    design: AssayDesign | None = None,
    fields: int | None = None,
    seed: int = 0,
    **options: Any,
) -> pd.DataFrame:
    """Write a "fusarium" or "botrytis" assay with a known EC50; return each image's true counts.

    `out` gets images, labels, samples.csv and truth.json. `fields` is the number a replicate, by
    default enough for 300 spores a treatment. Options are those of `simulate`, less `rate`.
    """
    design = design or AssayDesign()
    counts = write_assay(kind, Path(out), seed, design, fields, **options)
    log.info(
        "%s: %d simulated images with %d spores, and samples.csv. The true EC50 is %g.",
        *(out, len(counts), counts["total"].sum(), design.ec50),
    )
    return counts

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
    """Write "fusarium", "botrytis", "germlings" or "stems" with Labelme labels; return those.

    Options for spores: `size` (width, height), `diameter` (body length, px), `spores` (a field),
    `rate` (percent), `tube_length` (body lengths), `optics` ("bright", "dark", "phase" or
    "oblique") and `boxes` ("body" or "tubes"). Those that are numbers also take a (low, high)
    range. Options for stems: `size` and `sections` (an accession).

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
    """Write an assay of spores with a known EC50; return each image's true counts.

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

"""Sets of simulated images with Labelme labels, for training and scoring."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mmspore.errors import UserError
from mmspore.records import Objects

from . import stems
from .fields import SporeField, draw_field
from .folder import claim_folder, write_fields, write_sheet
from .lines import Size
from .settings import FieldSettings, checked_range, checked_seed, checked_size, stream
from .species import SPECIES, Range

KINDS = (*SPECIES, "stems")
_RATES = (10, 90)  # percent
_STEM_VIEW = 5000  # µm across a stem image's shorter side


def write_simulated(kind: str, out: Path, images: int, seed: int, **options: Any) -> None:
    """Write `images` images and their labels. Image i depends on the seed and i only.

    Calling this again with the same arguments writes only what is missing.
    """
    if kind not in KINDS:
        raise UserError(f"{kind}: cannot simulate this; choose one of {', '.join(KINDS)}")
    checked_range("images", images, 1, 100_000)
    names = [f"{kind}_{index:05d}.jpg" for index in range(images)]
    recipe = {"kind": kind, "images": images, "seed": checked_seed(seed), **options}
    if kind == "stems":
        _write_stems(out, names, recipe, **options)
    else:
        _write_spores(out, names, recipe, **options)


def random_field(
    rng: np.random.Generator, settings: FieldSettings, rate: Range = _RATES
) -> SporeField:
    """A field with its own strain, optics and germination rate (percent)."""
    strain, optics = settings.draw_setup(rng)
    count = rng.integers(*settings.spore_range(strain.diameter), endpoint=True)
    germinated = 100 * rng.random(count) < rng.uniform(*rate)
    return draw_field(rng, strain, optics, germinated, settings.size, settings.boxes)


def _write_spores(
    out: Path, names: list[str], recipe: dict, rate: float | Range = _RATES, **options: Any
) -> None:
    rates = checked_range("rate", rate, 0, 100)
    settings = FieldSettings.of(SPECIES[recipe["kind"]], **options)

    def draw(index: int) -> tuple[np.ndarray, Objects]:
        field = random_field(stream(recipe["seed"], index), settings, rates)
        return field.image, field.objects

    claim_folder(out, recipe)
    write_fields(out, names, settings.species.classes, draw)


def _write_stems(
    out: Path, names: list[str], recipe: dict, size: Size = stems.SIZE, sections: int = 4
) -> None:
    size = checked_size(size)
    checked_range("sections", sections, 1, 1000)

    def draw(index: int) -> tuple[np.ndarray, Objects]:
        accession = stems.Accession.random(stream(recipe["seed"], index // sections, 1))
        return stems.draw_section(stream(recipe["seed"], index), accession, size)

    claim_folder(out, recipe)
    write_fields(out, names, stems.CLASSES, draw)
    accessions = [f"A{index // sections + 1:03d}" for index in range(len(names))]
    scale = _STEM_VIEW / min(size)
    write_sheet(out, pd.DataFrame({"image": names, "accession": accessions, "um_per_px": scale}))

"""A whole fungicide assay with a known EC50: doses, replicates, fields and a sample sheet."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from mmspore.errors import UserError
from mmspore.io.files import write_json
from mmspore.records import Objects

from .fields import draw_field
from .folder import claim_folder, write_fields, write_sheet
from .settings import FieldSettings, checked_range, checked_seed, stream
from .species import SPECIES

_TREATMENT_SPORES = 300  # the fewest, unless the user sets the number of fields
_COMPOUND, _UNIT = "simulated", "mg/L"


@dataclass(frozen=True)
class AssayDesign:
    """Germination falls from `control` (percent) along a log-logistic curve."""

    doses: Sequence[float] = (0, 0.1, 0.3, 1, 3, 10)
    replicates: int = 3
    ec50: float = 1.2
    slope: float = 1.5
    control: float = 90
    scatter: float = 0.1  # standard deviation between replicates, on the logit scale

    def __post_init__(self) -> None:
        for dose in self.doses:
            checked_range("dose", dose, 0, 1e9)
        if not self.doses or len(set(self.doses)) < len(self.doses):
            raise UserError("doses: give one or more, and each only once")
        checked_range("replicates", self.replicates, 1, 100)
        checked_range("ec50", self.ec50, 1e-9, 1e9)
        checked_range("slope", self.slope, 0.01, 20)
        checked_range("control", self.control, 0, 100)
        checked_range("scatter", self.scatter, 0, 5)

    def survival(self, dose: Any) -> Any:
        """Germination at a dose, or an array of them, as a share of the control's."""
        return 1 / (1 + (dose / self.ec50) ** self.slope)


def draw_counts(
    rng: np.random.Generator, design: AssayDesign, fields: int, spores: tuple[int, int]
) -> pd.DataFrame:
    """One row a field, without images: `dose, replicate, field, total, germinated`."""
    rows = product(design.doses, range(1, design.replicates + 1), range(1, fields + 1))
    counts = pd.DataFrame(rows, columns=["dose", "replicate", "field"])
    expected = design.control / 100 * design.survival(counts["dose"])
    offsets = rng.normal(0, design.scatter, len(counts) // fields).repeat(fields)
    counts["total"] = rng.integers(*spores, len(counts), endpoint=True)
    counts["germinated"] = rng.binomial(counts["total"], expit(logit(expected) + offsets))
    return counts


def write_assay(
    kind: str, out: Path, seed: int, design: AssayDesign, fields: int | None = None, **options: Any
) -> pd.DataFrame:
    """Write images, labels, samples.csv and truth.json; return each image's true counts.

    One strain and one microscope serve the whole assay. `fields` is the number a replicate.
    """
    if kind not in SPECIES:
        raise UserError(f"{kind}: an assay is of {', '.join(SPECIES)}")
    settings = FieldSettings.of(SPECIES[kind], **options)
    rng = stream(checked_seed(seed))
    strain, optics = settings.draw_setup(rng)
    spores = settings.spore_range(strain.diameter)
    if fields is None:
        fields = ceil(_TREATMENT_SPORES / design.replicates / max(spores[0], 1))
    checked_range("fields", fields, 1, 1000)
    counts = draw_counts(rng, design, fields, spores)
    places = counts["dose"].map(design.doses.index)
    names = [
        f"dose{place}_rep{replicate}_field{field}.jpg"
        for place, replicate, field in zip(
            places, counts["replicate"], counts["field"], strict=True
        )
    ]
    counts.insert(0, "image", names)

    def draw(index: int) -> tuple[np.ndarray, Objects]:
        row, rng = counts.iloc[index], stream(seed, index)
        germinated = rng.permutation(row["total"]) < row["germinated"]
        # Spores that germinate despite the dose grow shorter tubes.
        shortest, vigour = strain.species.tube_limits[0], 0.4 + 0.6 * design.survival(row["dose"])
        dosed = replace(strain, tube_length=shortest + vigour * (strain.tube_length - shortest))
        field = draw_field(rng, dosed, optics, germinated, settings.size, settings.boxes)
        return field.image, field.objects

    recipe = {"kind": kind, "seed": seed, **asdict(design), "fields": fields, **options}
    claim_folder(out, recipe)
    write_fields(out, names, settings.species.classes, draw)
    sheet = counts.assign(compound=_COMPOUND, unit=_UNIT)
    write_sheet(out, sheet[["image", "compound", "dose", "unit", "replicate"]])
    if not (out / "truth.json").exists():
        write_json(out / "truth.json", {**recipe, "unit": _UNIT, "diameter": strain.diameter})
    return counts

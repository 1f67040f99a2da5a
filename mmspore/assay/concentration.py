"""Spores per mL, from fields of a counting chamber."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from mmspore.errors import UserError
from mmspore.io.tables.cells import first_few, folded
from mmspore.io.tables.units import LENGTHS, find_unit
from mmspore.records import Field

from .grouping import Grouping, group_numbers
from .intervals import BETWEEN_REPLICATES, COUNTING_ERROR, Interval, quantile, replicate_margin
from .spores import Spores

BETWEEN_FIELDS = "between fields"
_UM3_PER_ML = 1e12


class Placement(NamedTuple):
    """Where a field's spores lie, in px."""

    width: int
    height: int
    # (N,) from each spore's centre to the nearest edge, and to its own farthest end.
    insets: np.ndarray
    reaches: np.ndarray

    @classmethod
    def of(cls, field: Field, spores: Spores) -> Self | None:
        """None for a field whose spores were not all counted."""
        if field.partial or spores.skipped:
            return None
        kept = ~spores.flags["not_a_spore"]
        corners, heads = field.objects.boxes[kept].reshape(-1, 2, 2), spores.points[kept, :2]
        ends = np.where(np.isfinite(heads).all(axis=(1, 2), keepdims=True), heads, corners)
        centres = ends.mean(axis=1)
        insets = np.minimum(centres, [field.width, field.height] - centres).min(axis=1)
        return cls(field.width, field.height, insets, abs(ends[:, 0] - centres).max(axis=1))


@dataclass(frozen=True, eq=False)
class Chamber:
    depth_um: float
    # By image name. A dilution is how many times weaker the sample is than its stock.
    um_per_px: Mapping[str, float]
    dilutions: Mapping[str, float]

    @classmethod
    def parse(
        cls,
        depth: str | None,
        dilution: str | float | None,
        sheet: pd.DataFrame,
        um_per_px: Mapping[str, float | None],
    ) -> Self | None:
        """From the options, and the sheet's `dilution` where it has one. None without a depth."""
        if depth is None:
            if dilution is not None:
                raise UserError("--dilution goes with --chamber-depth")
            return None
        match = re.fullmatch(r"(\d*[.,]?\d+)\s*(\D+)", str(depth).strip())
        unit = find_unit(match[2] if match else "", LENGTHS)
        if not match or unit.kind != "length" or not (number := float(match[1].replace(",", "."))):
            raise UserError(f"--chamber-depth {depth}: give it with its unit, as 0.1mm or 20um")
        names = list(sheet["image"])
        scales = {name: scale for name in names if (scale := um_per_px[name])}
        if missing := [name for name in names if name not in scales]:
            raise UserError(
                "spores per mL need --um-per-px, or um_per_px in the sample sheet. "
                f"There is none for {first_few(missing, 3)}."
            )
        written = next((sheet[column] for column in dilution_columns(sheet)), [""] * len(names))
        if dilution is None and any(written) and not all(written):
            raise UserError("the sheet gives only some images a dilution. Write 1 for undiluted.")
        usual = _factor("1" if dilution is None else str(dilution))
        factors = [_factor(text) if text else usual for text in written]
        return cls(number * unit.size, scales, dict(zip(names, factors, strict=True)))

    def table(self, grouping: Grouping, placements: Mapping[str, Placement | None]) -> pd.DataFrame:
        """A row for each treatment, with the concentration of its stock."""
        sheet = grouping.sheet
        placed = {name: each for name in sheet["image"] if (each := placements.get(name))}
        # A spore counts if its centre is in a frame so far inside the image that no spore there is
        # cut. Counting every spore in sight, or only whole ones, would be off by that rim's share.
        reaches = [each.reaches * self.um_per_px[name] for name, each in placed.items()]
        rim_um = np.quantile(np.concatenate([[0], *reaches]), 0.99, method="higher")
        fields = pd.DataFrame(
            [self._count(name, placed.get(name), rim_um) for name in sheet["image"]],
            columns=["spores", "volume", "stock_volume"],
        ).assign(replicate=group_numbers(sheet, grouping.replicate))
        treatments = group_numbers(sheet, grouping.treatment)
        names = sheet.loc[~treatments.duplicated(), grouping.treatment].reset_index(drop=True)
        return names.join(pd.DataFrame([_row(f.dropna()) for _, f in fields.groupby(treatments)]))

    def _count(self, name: str, placement: Placement | None, rim_um: float) -> tuple[float, ...]:
        """The spores in the frame, its volume in mL, and the mL of stock in that."""
        if placement is None:
            return (math.nan,) * 3
        width, height, scale = placement.width, placement.height, self.um_per_px[name]
        rim = min(rim_um / scale, min(width, height) / 4)
        volume = (width - 2 * rim) * (height - 2 * rim) * scale**2 * self.depth_um / _UM3_PER_ML
        return (placement.insets >= rim).sum(), volume, volume / self.dilutions[name]


def dilution_columns(sheet: pd.DataFrame) -> list[str]:
    return [column for column in sheet if folded(column) in ("dilution", "dilution factor")]


def density_interval(counts: np.ndarray, volumes: np.ndarray) -> Interval:
    """Poisson's exact interval, for as many spores as the scatter between the entries is worth."""
    from scipy.special import gammaincinv  # slow to import

    count, volume = counts.sum(), volumes.sum()
    margin = replicate_margin(counts, volumes) * volume
    spread = max(1, (margin / quantile()) ** 2 / count) if count else 1
    lower = gammaincinv(count / spread, 0.025) if count else 0
    upper = gammaincinv(count / spread + 1, 0.975)
    return Interval(count / volume, lower * spread / volume, upper * spread / volume)


def _row(fields: pd.DataFrame) -> dict[str, Any]:
    replicates = fields.groupby("replicate").sum()
    samples, basis = (
        (replicates, BETWEEN_REPLICATES) if len(replicates) > 1 else (fields, BETWEEN_FIELDS)
    )
    found = Interval()
    if len(samples):
        found = density_interval(samples["spores"].to_numpy(), samples["stock_volume"].to_numpy())
    return dict(
        replicates=len(replicates),
        images=len(fields),
        spores=int(fields["spores"].sum()),
        volume_ul=fields["volume"].sum() * 1000,
        spores_per_ml=found.estimate,
        spores_per_ml_lower=found.lower,
        spores_per_ml_upper=found.upper,
        interval=basis if len(samples) > 1 else COUNTING_ERROR * len(samples),
    )


def _factor(text: str) -> float:
    match = re.fullmatch(
        r"(?:1 ?(?:[:/]|in) ?)?[x×]?([1-9]\d*(?:[.,]\d\d?)?) ?(?:[x×]|-?fold)?", folded(text)
    )
    if not match:
        raise UserError(f"dilution '{text}': write 10 or 1:10, for one part made up to ten")
    return float(match[1].replace(",", "."))

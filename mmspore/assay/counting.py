"""One way of counting a whole assay: its classes, its rule and each image's calibration."""

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from mmspore.errors import UserError
from mmspore.io.tables.cells import first_few, folded
from mmspore.records import Field

from .magnification import BodySizes
from .rules import Rule
from .spores import Spores, measure_spores

log = logging.getLogger(__name__)

Calibration = Mapping[str, float | None]
# A calibration that was typed with two digits can be this far off.
CALIBRATION_ROUNDING = 0.05


def calibrate(
    sheet: pd.DataFrame, in_files: Calibration, um_per_px: float | None, rule: Rule
) -> Calibration:
    """Each image's µm per pixel: the sheet's, `um_per_px`, or else its file's own.

    What the user gives must agree with the file, and suit the rule.
    """
    if um_per_px is not None and not 0 < um_per_px < math.inf:
        raise UserError(f"--um-per-px {um_per_px}: give a pixel's width in µm, above 0")
    scales: dict[str, float | None] = dict.fromkeys(in_files, um_per_px)
    if "um_per_px" in sheet:
        scales |= sheet.set_index("image")["um_per_px"].dropna().to_dict()
    for name, own in in_files.items():
        given = scales[name] = scales[name] or own
        if own and given and not math.isclose(given, own, rel_tol=CALIBRATION_ROUNDING):
            raise UserError(
                f"{name} says that a pixel is {own:.4g} µm wide, but "
                f"{'--um-per-px' if given == um_per_px else 'the sample sheet'} gives {given:g}.\n"
                "Leave that out or, if the file is wrong, add --ignore-file-calibration."
            )
    listed = {name: scales[name] for name in sheet["image"]}
    if rule.unit == "µm" and (missing := [name for name, scale in listed.items() if not scale]):
        raise UserError(
            "a rule in µm needs --um-per-px, or um_per_px in the sample sheet. "
            f"There is none for {first_few(missing, 3)}."
        )
    if rule.unit == "px" and len(set(listed.values())) > 1:
        raise UserError(
            "a rule in pixels cannot serve images whose um_per_px differ. Give it in µm."
        )
    return scales


@dataclass(frozen=True, eq=False)
class Counting:
    germinated: tuple[str, ...] | None
    rule: Rule
    um_per_px: Calibration
    # None leaves out only the fields that are too blurred to count.
    skip_blurred: bool | None = None
    # Classes that are not spores, though their names do not say so.
    ignored: tuple[str, ...] = ()

    def __call__(self, field: Field) -> Spores:
        scale = self.um_per_px[field.name]
        return measure_spores(
            field, self.germinated, self.rule, scale, self.skip_blurred, self.ignored
        )

    @cached_property
    def units(self) -> dict[str, str]:
        """The unit of each image's lengths."""
        return {name: "µm" if scale else "px" for name, scale in self.um_per_px.items()}

    @property
    def call_settings(self) -> tuple[object, ...]:
        """All that decides, besides the records, how a spore is counted and called."""
        scales = self.um_per_px if self.rule.unit == "µm" else None
        return self.germinated, self.rule, scales, self.skip_blurred, self.ignored

    def pooled_unit(self, sheet: pd.DataFrame, sizes: BodySizes) -> str | None:
        """The unit that the lengths of the sheet's images share; None if they may not be pooled."""
        units = {self.units[name] for name in sheet["image"]}
        if units == {"µm"}:
            return "µm"
        stated = [c for c in sheet if folded(c) in ("magnification", "objective")]
        if len(units) > 1:
            cause: str | None = "only some images are calibrated"
        elif any(sheet[column].map(folded).nunique() > 1 for column in stated):
            cause = "the sample sheet lists more than one magnification"
        elif not (cause := sizes.mismatch()):
            return "px"
        advice = "Give each image its um_per_px in the sample sheet."
        if self.rule.unit == "px":
            raise UserError(f"a rule in pixels needs one magnification, but {cause}.\n{advice}")
        log.warning("Tube lengths are not pooled, because %s. %s", cause, advice)
        return None

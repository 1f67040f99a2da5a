"""The run of `bundles`: from stem sections to bundle counts and stem traits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from mmspore.assay.counting import calibrate
from mmspore.assay.grouping import Grouping
from mmspore.assay.rules import ANY_TUBE
from mmspore.assay.stem_tables import (
    accession_table,
    bundle_rows,
    comparison_table,
    group_by_accession,
    section_row,
    section_table,
)
from mmspore.assay.stems import bundle_errors, check_classes, measure_section, one_record_each
from mmspore.errors import UserError
from mmspore.io.tables.cells import write_table
from mmspore.records import Field
from mmspore.visualization.overlays import Layer
from mmspore.visualization.stem_pictures import stem_layers

from .manual import reviewed_fields
from .model_choice import choose_models
from .options import BundleOptions
from .run import Run
from .sources import Pixels


@dataclass(frozen=True, eq=False)
class BundleAgreement:
    """The run against the user's own labels."""

    images: pd.DataFrame
    # `{small,big}_{count,area}_{mape,rmse}`.
    errors: dict[str, float]
    simulated: bool


@dataclass(frozen=True, eq=False)
class Bundles:
    """The tables of a run."""

    sections: pd.DataFrame
    accessions: pd.DataFrame
    agreement: BundleAgreement | None
    run: "BundleRun"

    @cached_property
    def bundles(self) -> pd.DataFrame:
        """Built from the store when first asked for."""
        return pd.concat(map(self.run.count, self.run.fields()), ignore_index=True)

    @property
    def failed(self) -> dict[str, str]:
        """The cause, by the name of each image that could not be measured."""
        return self.run.failed

    @property
    def grouping(self) -> Grouping:
        return self.run.grouping


class BundleRun(Run[Bundles]):
    command = "bundles"
    tables = ("bundles", "sections", "accessions")

    def __init__(self, options: BundleOptions) -> None:
        model, samples, manual = options.model, options.samples, options.manual
        if options.score is not None and not model:
            raise UserError("--score goes with --model")
        if (options.by or options.pool) and not samples:
            raise UserError("--by and --pool go with a sample sheet: give --samples")
        choice = (
            choose_models(model, score=options.score, imports=options.imports) if model else None
        )
        super().__init__(options, choice)

        # Everything that the user typed is checked before a model is loaded.
        source = self.source
        sheet = (
            source.read_sheet(Path(samples))
            if samples
            else pd.DataFrame({"image": list(source.images)})
        )
        self.grouping = group_by_accession(sheet, Path(samples or ""), options.by, options.pool)
        self.um_per_px = calibrate(sheet, source.calibrations(), options.um_per_px, ANY_TUBE)
        self._labelled = reviewed_fields(Path(manual), source) if manual else {}
        for field in self._labelled.values():
            check_classes(field.classes, options.ignore, manual)
        check_classes(source.classes, options.ignore, model or ", ".join(map(str, options.inputs)))
        self._rows: dict[str, dict[str, Any]] = {}

    def predicted(self, name: str, pixels: Pixels | None = None) -> Field:
        field = self.source.field(name, pixels or self.source.pixels(name))
        # Tables, overlays and labels/ all see each of a model's bundles once.
        return one_record_each(field) if self.options.model else field

    def layers(self, field: Field) -> Sequence[Layer]:
        return stem_layers(field)

    def count(self, field: Field) -> pd.DataFrame:
        """A section's bundles. The next `result` takes in its traits."""
        section = measure_section(field, self.um_per_px[field.name])
        self._rows[field.name] = section_row(section)
        return bundle_rows(field, section)

    def recount(self, name: str) -> tuple[Field, pd.DataFrame]:
        """One section as it now stands, and its bundles."""
        return (field := self.field(name)), self.count(field)

    def result(self) -> Bundles:
        """The tables, from the counts that are at hand. Other sections are counted first."""
        for name in set(self.distinct) - self._rows.keys():
            if field := self._field_or_failure(name):
                self.count(field)
        statuses = {name: self.status(name) for name in self.source.images}
        sections = section_table(self.grouping, self._rows, statuses)
        return Bundles(sections, accession_table(self.grouping, sections), self._compare(), self)

    def write_tables(self, folder: Path) -> Bundles:
        self._rows = {}
        frames: Iterator[pd.DataFrame] = map(self.count, self.fields())
        write_table(frames, folder / "bundles.csv")
        result = self.result()
        write_table(result.sections, folder / "sections.csv")
        write_table(result.accessions, folder / "accessions.csv")
        if agreement := result.agreement:
            summary = pd.DataFrame([{"images": len(agreement.images), **agreement.errors}])
            write_table(summary, folder / "agreement.csv")
            write_table(agreement.images, folder / "agreement_images.csv")
        return result

    def _compare(self) -> BundleAgreement | None:
        names = [name for name in self._labelled if name not in self.failed]
        if not names:
            return None
        found, true = [self.predicted(n) for n in names], [self._labelled[n] for n in names]
        simulated = any(field.origin == "simulated" for field in true)
        return BundleAgreement(comparison_table(found, true), bundle_errors(found, true), simulated)

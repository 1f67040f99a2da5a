"""From stem sections, or their label files, to bundle counts, stem traits and a report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from mmspore.assay.counting import Calibration, calibrate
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
from mmspore.io.files import write_json
from mmspore.io.results.folder import RUN_FILE, ResultFolder
from mmspore.io.tables.cells import write_table
from mmspore.pipeline.manual import reviewed_fields
from mmspore.pipeline.model_choice import choose_models
from mmspore.pipeline.run import Measured, measure
from mmspore.pipeline.sources import ModelSource, Pixels, Source, open_source
from mmspore.records import Field
from mmspore.visualization.stem_pictures import stem_layers

_TABLES = ("bundles", "sections", "accessions", "agreement", "agreement_images")


@dataclass(frozen=True, eq=False)
class BundleAgreement:
    """The run against the user's own labels."""

    images: pd.DataFrame
    # `{small,big}_{count,area}_{mape,rmse}`.
    errors: dict[str, float]
    simulated: bool


@dataclass(frozen=True, eq=False)
class Bundles:
    """The tables that `bundles` wrote, and what they came from."""

    sections: pd.DataFrame
    accessions: pd.DataFrame
    agreement: BundleAgreement | None
    grouping: Grouping
    measured: Measured
    um_per_px: Calibration

    @cached_property
    def bundles(self) -> pd.DataFrame:
        """Built from the store when first asked for."""
        return pd.concat(_bundle_frames(self.measured, self.um_per_px, {}), ignore_index=True)

    @property
    def failed(self) -> dict[str, str]:
        """The cause, by the name of each image that could not be measured."""
        return self.measured.failed


def bundles(
    inputs: Sequence[Path | str],
    out: Path | str,
    model: Path | str | None = None,
    *,
    score: float | None = None,
    imports: Sequence[str] = (),
    from_labels: bool = False,
    fuse: bool = False,
    samples: Path | str | None = None,
    um_per_px: float | None = None,
    by: Sequence[str] = (),
    pool: Sequence[str] = (),
    ignore: Sequence[str] = (),
    manual: Path | str | None = None,
    tables_only: bool = False,
    launcher: str = "none",
) -> Bundles:
    """Measure the stem sections in `inputs` with `model`, or from their labels; write to `out`.

    The arguments are the command's options. Images that `out` already holds measurements of are
    not measured again. Under a `launcher` only rank 0 returns; the others exit.
    """
    settings = dict(locals())
    out = Path(out)
    if score is not None and not model:
        raise UserError("--score goes with --model")
    if (by or pool) and not samples:
        raise UserError("--by and --pool go with a sample sheet: give --samples")
    folder = ResultFolder(out)
    folder.check_inputs((samples, manual), _TABLES)
    choice = choose_models(model, score=score, imports=imports) if model else None
    source: Source
    if choice and not from_labels:
        source = _StemPredictions(inputs, choice, out)
    else:
        source = open_source(inputs, out, choice, from_labels)
    source.fuse = fuse

    # Everything that the user typed is checked before a model is loaded.
    sheet = pd.DataFrame({"image": list(source.images)})
    if samples:
        sheet = source.read_sheet(Path(samples))
    grouping = group_by_accession(sheet, Path(samples or ""), by, pool)
    scales = calibrate(sheet, source.images, um_per_px, ANY_TUBE)
    labelled = reviewed_fields(Path(manual), source) if manual else {}
    for field in labelled.values():
        check_classes(field.classes, ignore, manual)
    check_classes(source.classes, ignore, model or ", ".join(map(str, inputs)))

    measuring = measure(source, folder, stem_layers, tables_only=tables_only, launcher=launcher)
    with measuring as measured, folder.replacing() as staging:
        rows: dict[str, dict[str, Any]] = {}
        write_table(_bundle_frames(measured, scales, rows), staging / "bundles.csv")
        sections = section_table(grouping, rows, {n: measured.status(n) for n in source.images})
        accessions = accession_table(grouping, sections)
        agreement = _compare(measured, labelled)
        result = Bundles(sections, accessions, agreement, grouping, measured, scales)
        write_table(sections, staging / "sections.csv")
        write_table(accessions, staging / "accessions.csv")
        if agreement:
            summary = pd.DataFrame([{"images": len(agreement.images), **agreement.errors}])
            write_table(summary, staging / "agreement.csv")
            write_table(agreement.images, staging / "agreement_images.csv")
        run = measured.run_record("bundles", settings)
        write_json(staging / RUN_FILE, run)
        if not tables_only:
            from mmspore.reports.bundles import write_report  # matplotlib takes a second to import

            write_report(result, run, out, staging)
    return result


class _StemPredictions(ModelSource):
    """Tables, overlays and labels/ all see each bundle once."""

    def field(self, name: str, pixels: Pixels | None = None) -> Field:
        return one_record_each(super().field(name, pixels))


def _bundle_frames(
    measured: Measured, scales: Calibration, section_rows: dict[str, dict[str, Any]]
) -> Iterator[pd.DataFrame]:
    """Each image's bundles in turn; its section's row goes into `section_rows` on the way."""
    for field in measured.fields():
        section = measure_section(field, scales[field.name])
        section_rows[field.name] = section_row(section)
        yield bundle_rows(field, section)


def _compare(measured: Measured, labelled: dict[str, Field]) -> BundleAgreement | None:
    names = [name for name in labelled if name not in measured.failed]
    if not names:
        return None
    found, true = [measured.source.field(n) for n in names], [labelled[n] for n in names]
    simulated = any(field.origin == "simulated" for field in true)
    return BundleAgreement(comparison_table(found, true), bundle_errors(found, true), simulated)

"""From micrographs, or their label files, to rates, degrees, EC50s and a report."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from mmspore.assay.counting import Counting, calibrate
from mmspore.assay.grouping import Grouping
from mmspore.assay.magnification import BodySizes
from mmspore.assay.pooling import image_table, pool_fields
from mmspore.assay.rules import Rule
from mmspore.assay.spore_table import spore_frames
from mmspore.assay.spores import Spores
from mmspore.assay.tally import Tally
from mmspore.errors import UserError
from mmspore.io.files import write_json
from mmspore.io.images import find_images
from mmspore.io.results.folder import RUN_FILE, ResultFolder
from mmspore.io.tables.cells import first_few, write_table
from mmspore.io.tables.sheets import write_starter_sheet
from mmspore.pipeline.examination import Examiner
from mmspore.pipeline.manual import SAMPLE_FILE, ManualScoring, offer_sample
from mmspore.pipeline.model_choice import choose_models
from mmspore.pipeline.run import Measured, measure
from mmspore.pipeline.sources import Source, open_source
from mmspore.records import Field
from mmspore.records.geometry import spore_sizes
from mmspore.visualization.spore_pictures import spore_layers

if TYPE_CHECKING:
    from mmspore.assay.agreement import Agreement
    from mmspore.assay.dose_response import DoseResponse

log = logging.getLogger(__name__)

_TABLES = ("spores", "images", "replicates", "treatments", "curves")
_RESPONSES = ("degree", "tube_length", "traced_degree")
_CURVE_COLUMNS = [
    *("response", "curve", "ec50", "ec50_se", "ec50_lower", "ec50_upper"),
    *("ec90", "slope", "dispersion", "status"),
]


@dataclass(frozen=True, eq=False)
class Germination:
    """The tables that `germination` wrote, and what they came from."""

    images: pd.DataFrame
    replicates: pd.DataFrame
    treatments: pd.DataFrame
    # One for each response that was fitted: rate, then degree, tube length and traced degree.
    dose_responses: tuple["DoseResponse", ...]
    agreement: "Agreement | None"
    grouping: Grouping
    counting: Counting
    measured: Measured

    @cached_property
    def spores(self) -> pd.DataFrame:
        """Built from the store when first asked for, since it can have millions of rows."""
        return pd.concat(spore_frames(self.fields(), self.counting.units), ignore_index=True)

    @cached_property
    def curves(self) -> pd.DataFrame:
        return _joined([each.curves for each in self.dose_responses], _CURVE_COLUMNS)

    @cached_property
    def ratios(self) -> pd.DataFrame:
        return _joined([each.ratios for each in self.dose_responses])

    @cached_property
    def t50(self) -> pd.DataFrame:
        return _joined([each.t50 for each in self.dose_responses])

    @property
    def failed(self) -> dict[str, str]:
        """The cause, by the name of each image that could not be measured."""
        return self.measured.failed

    def fields(self) -> Iterator[tuple[Field, Spores]]:
        return ((field, self.counting(field)) for field in self.measured.fields())


def germination(
    inputs: Sequence[Path | str],
    out: Path | str,
    model: Path | str | None = None,
    *,
    keypoints: Path | str | None = None,
    score: float | None = None,
    diameter: float | None = None,
    imports: Sequence[str] = (),
    from_labels: bool = False,
    fuse: bool = False,
    samples: Path | str | None = None,
    germinated: Sequence[str] = (),
    min_tube: str | None = None,
    skip_blurred: bool = False,
    um_per_px: float | None = None,
    by: Sequence[str] = (),
    pool: Sequence[str] = (),
    control: str | None = None,
    curve: str = "LL.3",
    reference: str | None = None,
    manual: Path | str | None = None,
    tables_only: bool = False,
    launcher: str = "none",
) -> Germination:
    """Measure the images in `inputs` with `model`, or count their label files, and write to `out`.

    The arguments are the command's options. Images that `out` already holds measurements of are
    not measured again, so a call with another sheet or rule loads no model. Under a `launcher`
    only rank 0 returns; the others exit.
    """
    settings = dict(locals())
    out, rule = Path(out), Rule.parse(min_tube)
    if not model and (keypoints or score is not None or diameter is not None):
        raise UserError("--keypoints, --score and --diameter go with --model")
    folder = ResultFolder(out)
    folder.check_inputs((samples, manual), _TABLES)
    choice = None
    if model:
        choice = choose_models(model, keypoints, score=score, diameter=diameter, imports=imports)
    source = open_source(inputs, out, choice, from_labels, germinated, fuse)

    # Everything that the user typed is checked before a model is loaded.
    grouping = _grouping(source, samples, by, pool, control)
    has_curves = "dose" in grouping.sheet or "time" in grouping.sheet
    if has_curves:
        from mmspore.assay.curves import find_curve

        find_curve(curve)
    scales = calibrate(grouping.sheet, source.images, um_per_px, rule)
    source.calibrate({name: scale for name, scale in scales.items() if scale})
    scoring = ManualScoring(Path(manual), source) if manual else None

    _announce_classes(source)
    rule.check_points(source.has_points and source.germinated is not None)
    counting = Counting(source.germinated, rule, scales, skip_blurred)
    examiner = Examiner(source, out)
    measuring = measure(
        source,
        folder,
        lambda field: spore_layers(field, counting(field)),
        counting.call_settings,
        tables_only,
        examine=examiner,
        launcher=launcher,
    )
    tallies: dict[str, Tally] = {}
    notes: dict[str, Mapping[str, float]] = {}
    sizes = BodySizes()

    def tallied() -> Iterator[tuple[Field, Spores]]:
        for field in measured.fields():
            spores = counting(field)
            tallies[field.name], notes[field.name] = spores.tally(), field.notes
            lengths = spore_sizes(field.objects.boxes, spores.body_length)
            sizes.add(field.name, lengths[spores.counted])
            yield field, spores

    with measuring as measured, folder.replacing() as staging:
        if examiner.unread and source.has_points:
            cause = min(examiner.unread.values())
            log.warning("%d images have no traced lengths, such as %s", len(examiner.unread), cause)
        write_table(spore_frames(tallied(), counting.units), staging / "spores.csv")
        length_unit = counting.pooled_unit(grouping.sheet, sizes) if source.has_points else ""
        statuses = {name: measured.status(name) for name in source.images}
        images = image_table(grouping, tallies, statuses, counting.units, notes)
        _announce_flags(images, skip_blurred)
        replicates, treatments = pool_fields(grouping, tallies, length_unit)
        result = Germination(
            images,
            replicates,
            treatments,
            _fit(replicates, grouping, curve, reference) if has_curves else (),
            scoring.compare(images, grouping, counting) if scoring else None,
            grouping,
            counting,
            measured,
        )
        _write_tables(result, staging)
        run = measured.run_record("germination", settings | {"rule": str(rule)})
        write_json(staging / RUN_FILE, run)
        if folder.is_edited(SAMPLE_FILE):
            folder.spare(SAMPLE_FILE)
        if not tables_only:
            from mmspore.reports.germination import (
                write_report,  # matplotlib takes a second to import
            )

            to_score = offer_sample(images, grouping, folder) if model and not manual else 0
            write_report(result, run, out, staging, manual=scoring, to_score=to_score)
    return result


def starter_sheet(inputs: Sequence[Path | str], path: Path | str) -> None:
    """Write a sample sheet, CSV or xlsx, with a row to fill in for each image of `inputs`."""
    write_starter_sheet(find_images(inputs), Path(path))


def _grouping(
    source: Source,
    samples: Path | str | None,
    by: Sequence[str],
    pool: Sequence[str],
    control: str | None,
) -> Grouping:
    if samples:
        return Grouping.of_sheet(source.read_sheet(Path(samples)), Path(samples), by, pool, control)
    if by or pool or control:
        raise UserError("--by, --pool and --control go with a sample sheet: give --samples")
    return Grouping.of_folders(source.images)


def _announce_classes(source: Source) -> None:
    classes, germinated = source.classes, source.germinated
    if germinated is not None:
        others = [name for name in classes if name not in germinated]
        log.info(
            "Germinated: %s. Not germinated: %s.",
            *(", ".join(names) or "no class" for names in (germinated, others)),
        )
    elif len(classes) > 1:
        raise UserError(
            f"which of the classes {', '.join(classes)} means germinated? Say --germinated NAME."
        )
    elif classes:
        log.info("There is one class, %s, so spores are counted and the rate is blank.", classes[0])


def _announce_flags(images: pd.DataFrame, skip_blurred: bool) -> None:
    log.info(
        "Counted %(spores)d spores, and left out %(left_out)d. Flagged but counted: %(clumped)d in "
        "clumps, %(cut_tubes)d with a cut tube, %(untraced)d with a tube that could not be traced.",
        images[["spores", "left_out", "clumped", "cut_tubes", "untraced"]].sum().to_dict(),
    )
    if blurred := images["image"][images["flags"] == "blurred"].tolist():
        fate = "left out" if skip_blurred else "counted; --skip-blurred leaves them out"
        log.warning(
            "Blurred images: %d (%s). They are %s.", len(blurred), first_few(blurred, 3), fate
        )


def _fit(
    replicates: pd.DataFrame, grouping: Grouping, curve: str, reference: str | None
) -> tuple["DoseResponse", ...]:
    from mmspore.assay.dose_response import fit_dose_response

    table = replicates[[*grouping.replicate, "spores", "germinated", *_RESPONSES]]
    return tuple(
        fit_dose_response(
            table,
            curve,
            response=response,
            by=grouping.by,
            control=grouping.control,
            reference=reference,
        )
        for response in (None, *_RESPONSES)
        if replicates[response or "rate"].notna().any()
    )


def _write_tables(result: Germination, folder: Path) -> None:
    for name in _TABLES[1:]:
        write_table(getattr(result, name), folder / f"{name}.csv")
    further = {"ratios": result.ratios, "t50": result.t50}
    if agreement := result.agreement:
        further |= {
            "agreement": agreement.treatments,
            "agreement_images": agreement.images,
            "agreement_summary": agreement.summary,
        }
    for name, table in further.items():
        if len(table):
            write_table(table, folder / f"{name}.csv")


def _joined(tables: list[pd.DataFrame], columns: list[str] | None = None) -> pd.DataFrame:
    tables = [table for table in tables if len(table)]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=columns)

"""The run of `germination`: from each image's spores to rates, degrees and EC50s."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from mmspore.assay.concentration import Chamber, Placement, dilution_columns
from mmspore.assay.counting import Counting, calibrate
from mmspore.assay.grouping import Grouping
from mmspore.assay.magnification import BodySizes
from mmspore.assay.pooling import image_table, pool_fields
from mmspore.assay.rules import Rule
from mmspore.assay.spore_table import spore_frames
from mmspore.assay.spores import Spores
from mmspore.assay.tally import Tally
from mmspore.errors import UserError
from mmspore.inference.confidence import Confidence
from mmspore.io.tables.cells import first_few, folded, write_table
from mmspore.records import Field
from mmspore.records.classes import Meanings
from mmspore.records.geometry import spore_sizes
from mmspore.visualization.overlays import Layer
from mmspore.visualization.spore_pictures import DoubtfulSpore, most_doubtful, spore_layers

from .blind_check import BlindCheck
from .frames import group_by_folder, with_frames_apart
from .manual import SAMPLE_FILE, ManualScoring, offer_sample
from .model_check import check_model
from .model_choice import choose_models
from .options import GerminationOptions
from .run import Run
from .sources import LabelSource, ModelSource, Pixels

if TYPE_CHECKING:
    from mmspore.assay.agreement import Agreement
    from mmspore.assay.dose_response import DoseResponse

log = logging.getLogger(__name__)

TOO_BLURRED = "left out: blurred"
_CURVE_COLUMNS = [
    *("response", "curve", "ec50", "ec50_se", "ec50_lower", "ec50_upper"),
    *("ec90", "slope", "dispersion", "status"),
]


@dataclass(frozen=True, eq=False)
class Germination:
    """The tables of a run."""

    images: pd.DataFrame
    replicates: pd.DataFrame
    treatments: pd.DataFrame
    # One for each response that was fitted: rate, then degree, tube length and traced degree.
    dose_responses: tuple["DoseResponse", ...]
    agreement: "Agreement | None"
    run: "GerminationRun"
    # Spores per mL; empty without a chamber's depth.
    concentration: pd.DataFrame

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
        return self.run.failed

    @property
    def grouping(self) -> Grouping:
        return self.run.grouping

    @property
    def counting(self) -> Counting:
        return self.run.counting

    def fields(self) -> Iterator[tuple[Field, Spores]]:
        return ((field, self.counting(field)) for field in self.run.fields())


class _Count(NamedTuple):
    """All that the tables need of an image."""

    tally: Tally
    notes: Mapping[str, float]
    body_sizes: np.ndarray
    too_blurred: bool
    placement: Placement | None


class GerminationRun(Run[Germination]):
    command = "germination"
    tables = ("spores", "images", "replicates", "treatments", "curves")
    # Those that get dose-response curves, besides the rate.
    responses: tuple[str, ...] = ("degree", "tube_length", "traced_degree")
    options: GerminationOptions

    def __init__(self, options: GerminationOptions) -> None:
        self.rule, model = Rule.parse(options.min_tube), None
        settings: dict[str, Any] = dict(
            score=options.score, diameter=options.diameter, examples=options.examples
        )
        if options.model:
            model = choose_models(
                options.model, options.keypoints, imports=options.imports, **settings
            )
        elif options.keypoints or any(value is not None for value in settings.values()):
            raise UserError("--examples, --keypoints, --score and --diameter go with --model")
        meanings = Meanings(options.germinated, options.ungerminated, options.ignore)
        super().__init__(options, model, meanings)

        # Everything that the user typed is checked before a model is loaded.
        self.grouping = self._with_frames(self._group())
        sheet, source = self.grouping.sheet, self.source
        self._has_curves = "dose" in sheet or "time" in sheet
        if self._has_curves:
            from mmspore.assay.curves import forced_curve

            forced_curve(options.curve)
        _check_reference(options.reference, sheet)
        um_per_px = calibrate(sheet, source.calibrations(), options.um_per_px, self.rule)
        self.chamber = Chamber.parse(options.chamber_depth, options.dilution, sheet, um_per_px)
        self.manual = ManualScoring(Path(options.manual), source) if options.manual else None

        log.info(meanings.describe(source.classes, source.germinated))
        self.rule.check_points(source.has_points and source.germinated is not None)
        self.counting = Counting(
            source.germinated, self.rule, um_per_px, options.skip_blurred, tuple(options.ignore)
        )
        # How many images to_score.csv offers for counting by hand.
        self.to_score = 0
        self._confidence: Confidence | None = None
        self._counts: dict[str, _Count] = {}

    def predicted(self, name: str, pixels: Pixels | None = None) -> Field:
        pixels = pixels or self.source.pixels(name)
        return self.source.examined(self.source.field(name, pixels), pixels)

    def layers(self, field: Field) -> Sequence[Layer]:
        return spore_layers(field, self.counting(field))

    @property
    def style(self) -> object:
        return self.counting.call_settings

    def status(self, name: str) -> str:
        status = super().status(name)
        is_left_out = status == "ok" and name in self._counts and self._counts[name].too_blurred
        return TOO_BLURRED if is_left_out else status

    def recount(self, name: str) -> tuple[Field, Spores]:
        """One image as it now stands. The next `result` takes it in."""
        return self._count(self.field(name))

    def result(self) -> Germination:
        """The tables, from the counts that are at hand. Other images are counted first."""
        for name in set(self.distinct) - self._counts.keys():
            if field := self._field_or_failure(name):
                self._count(field)
        grouping, counting, sizes = self.grouping, self.counting, BodySizes()
        counts = {name: self._counts[name] for name in self.distinct if name in self._counts}
        for name, count in counts.items():
            sizes.add(name, count.body_sizes)
        tallies = {name: count.tally for name, count in counts.items()}
        notes = {name: count.notes for name, count in counts.items()}
        statuses = {name: self.status(name) for name in self.source.images}
        length_unit = counting.pooled_unit(grouping.sheet, sizes) if self.source.has_points else ""
        images = image_table(grouping, tallies, statuses, counting.units, notes)
        replicates, treatments = self._pool(tallies, length_unit)
        placements = {name: count.placement for name, count in counts.items()}
        return Germination(
            images,
            replicates,
            treatments,
            self._fit(replicates) if self._has_curves else (),
            self.manual.compare(self._unedited_tally, grouping, counting) if self.manual else None,
            self,
            self.chamber.table(grouping, placements) if self.chamber else pd.DataFrame(),
        )

    def write_tables(self, folder: Path) -> Germination:
        source, self._counts = self.source, {}
        if isinstance(source, LabelSource) and source.unread and source.has_points:
            cause = min(source.unread.values())
            log.warning("%d images have no traced lengths, such as %s", len(source.unread), cause)
        frames = spore_frames(map(self._count, self.fields()), self.counting.units)
        write_table(frames, folder / "spores.csv")
        result = self.result()
        self._announce_flags(result.images)
        self._announce_blur(result.images)
        for name in self.tables[1:]:
            write_table(getattr(result, name), folder / f"{name}.csv")
        further = {
            "ratios": result.ratios,
            "t50": result.t50,
            "concentration": result.concentration,
        }
        if agreement := result.agreement:
            if faults := agreement.faults:
                log.warning("The check against manual scoring FAILED: %s.", "; ".join(faults))
            further |= {
                "agreement": agreement.treatments,
                "agreement_images": agreement.images,
                "agreement_summary": agreement.summary,
            }
        for name, table in further.items():
            if len(table):
                write_table(table, folder / f"{name}.csv")
        if self.folder.is_edited(SAMPLE_FILE):
            self.folder.spare(SAMPLE_FILE)
        if self.options.model and not (self.manual or self.options.tables_only):
            self.to_score = offer_sample(result.images, self.grouping, self.folder, folder)
        return result

    def record(self) -> dict[str, Any]:
        record = super().record()
        record["settings"]["rule"] = str(self.rule)
        record["blind_check"] = BlindCheck(self).summary()
        if self._confidence:
            record["model"] |= dict(suits=self._confidence.suits, confidence=str(self._confidence))
        return record | {"doubtful": self._doubtful(record)}

    def _doubtful(self, record: Mapping[str, Any]) -> list[dict[str, Any]]:
        """For the report. run.json holds them so that a recount, which has no scores, has them."""
        runs = self.source.earlier_runs if isinstance(self.source, LabelSource) else ()
        earlier = [spore for run in runs for spore in run.get("doubtful", ())]
        if self.options.tables_only:
            return earlier
        measured = ((field, self.counting(field)) for field in self.fields())
        threshold = record["model"]["score_threshold"] if "model" in record else 0
        found = most_doubtful(measured, threshold, earlier=[DoubtfulSpore(**s) for s in earlier])
        return [asdict(spore) for spore in found]

    def _check_sample(self) -> None:
        if isinstance(self.source, ModelSource):
            self._confidence = check_model(
                self.source, self.predicted, self.layers, self.folder, self.options.trust_model
            )

    def _count(self, field: Field) -> tuple[Field, Spores]:
        spores = self.counting(field)
        sizes = spore_sizes(field.objects.boxes, spores.body_length)[spores.counted]
        placement = Placement.of(field, spores) if self.chamber else None
        self._counts[field.name] = _Count(
            spores.tally(), field.notes, sizes, spores.skipped, placement
        )
        return field, spores

    def _unedited_tally(self, name: str) -> Tally | None:
        """A check is of the model, so a person's edits play no part in it."""
        spores = None if name in self.failed else self.counting(self.predicted(name))
        return spores.tally() if spores and not spores.skipped else None

    def _group(self) -> Grouping:
        options = self.options
        if options.samples:
            path = Path(options.samples)
            sheet = self.source.read_sheet(path)
            pool = [*options.pool, *(dilution_columns(sheet) if options.chamber_depth else ())]
            return Grouping.of_sheet(sheet, path, options.by, pool, options.control)
        if options.by or options.pool or options.control:
            raise UserError("--by, --pool and --control go with a sample sheet: give --samples")
        return group_by_folder(self.source.images)

    def _with_frames(self, grouping: Grouping) -> Grouping:
        return with_frames_apart(grouping, self.source.images)

    def _pool(
        self, tallies: Mapping[str, Tally], length_unit: str | None
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        return pool_fields(self.grouping, tallies, length_unit)

    def _fit(self, replicates: pd.DataFrame) -> tuple["DoseResponse", ...]:
        from mmspore.assay.dose_response import fit_dose_response

        table = replicates[[*self.grouping.replicate, "spores", "germinated", *self.responses]]
        return tuple(
            fit_dose_response(
                table,
                self.options.curve,
                response=response,
                by=self.grouping.by,
                control=self.grouping.control,
                reference=self.options.reference,
            )
            for response in (None, *self.responses)
            if replicates[response or "rate"].notna().any()
        )

    def _announce_flags(self, images: pd.DataFrame) -> None:
        log.info(
            "Counted %(spores)d spores, and left out %(left_out)d. Flagged but counted: "
            "%(clumped)d in clumps, %(cut_tubes)d with a cut tube, %(untraced)d with a tube that "
            "could not be traced.",
            images[["spores", "left_out", "clumped", "cut_tubes", "untraced"]].sum().to_dict(),
        )

    def _announce_blur(self, images: pd.DataFrame) -> None:
        if blurred := images["image"][images["flags"] == "blurred"].tolist():
            log.warning("Blurred images: %d (%s).", len(blurred), first_few(blurred, 3))
        if left_out := (images["status"] == TOO_BLURRED).sum():
            log.warning("%d of them are left out; --no-skip-blurred would count them.", left_out)


def _check_reference(reference: str | None, sheet: pd.DataFrame) -> None:
    names = {folded(name) for key in ("isolate", "compound") for name in sheet.get(key, ())}
    if reference and folded(reference) not in names:
        raise UserError(
            f"--reference {reference}: the sample sheet has no such isolate or compound"
        )


def _joined(tables: list[pd.DataFrame], columns: list[str] | None = None) -> pd.DataFrame:
    tables = [table for table in tables if len(table)]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=columns)

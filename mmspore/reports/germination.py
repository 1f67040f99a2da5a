"""The report of `germination`: its plots, its gallery and the figures that its page shows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from tqdm import tqdm

from mmspore.assay.controls import FEW_SPORES, WEAK_CONTROL, is_control
from mmspore.assay.grouping import group_numbers
from mmspore.errors import UserError
from mmspore.inference.parallel import in_parallel
from mmspore.visualization.agreement_plot import plot_agreement
from mmspore.visualization.curve_plots import plot_curve
from mmspore.visualization.spore_pictures import (
    DoubtfulSpore,
    close_up,
    most_doubtful,
    spore_legend,
)
from mmspore.visualization.treatment_plots import plot_treatments

from .pages import encode_jpeg
from .report import Plot, Report

if TYPE_CHECKING:
    from mmspore.assay.effects import FittedSeries
    from mmspore.pipeline.germination import Germination

_TREATMENTS_A_PLOT = 24
_CLOSE_UP_SIDE = 320


def write_report(result: "Germination", run: dict[str, Any], staging: Path) -> None:
    report, grouping = Report(result.run, staging), result.grouping
    context: dict[str, Any] = dict(manual=result.run.manual, to_score=result.run.to_score)
    treatments = result.treatments.assign(
        title=grouping.titles(result.treatments), is_control=is_control(result.treatments)
    )
    labels = {
        "rate": "Germination (%)",
        "degree": "Germination degree (% of body length)",
        "tube_length": f"Tube length ({treatments['length_unit'][0]})",
        "traced_degree": "Traced degree (% of body length)",
    }
    has_rate, has_points = run["germinated"] is not None, run["has_points"]
    fits = [fit for each in result.dose_responses for fit in each.fits]
    courses = [course for each in result.dose_responses for course in each.time_courses]
    agreement_plots = []
    if agreement := result.agreement:
        agreement_plots = [
            report.add_plot(plot_agreement(agreement, measure), f"Agreement: {measure}")
            for measure in agreement.summary["measure"]
        ]
        titles = grouping.titles(agreement.treatments)
        context["agreed"] = agreement.treatments.assign(title=titles).to_dict("records")
    report.write(
        "germination.html",
        run,
        spore_legend(has_rate, has_points),
        captions={row["image"]: _caption(row) for row in result.images.to_dict("records")},
        groups=dict(zip(grouping.sheet["image"], grouping.titles(grouping.sheet), strict=True)),
        result=result,
        has_rate=has_rate,
        has_points=has_points,
        treatments=treatments.to_dict("records"),
        raised={flag for flags in treatments["flags"] for flag in flags.split(";")},
        curves=_titled(result.curves, fits),
        courses=_titled(result.t50, courses),
        curve_plots=list(
            _curve_plots(
                [r for e in result.dose_responses for r in (*e.by_dose, *e.by_time)], labels, report
            )
        ),
        treatment_plots=list(_treatment_plots(result, treatments, labels, report)),
        agreement_plots=agreement_plots,
        gallery=_gallery(result, run["model"]["score_threshold"] if "model" in run else 0),
        weak_control=WEAK_CONTROL,
        few_spores=FEW_SPORES,
        **context,
    )


def _titled(table: pd.DataFrame, fits: Sequence["FittedSeries"]) -> list[dict[Any, Any]]:
    return table.assign(title=[fit.title for fit in fits]).to_dict("records")


def _caption(image: dict[Any, Any]) -> str:
    rate = f", {image['rate']:.0f}% germinated" if pd.notna(image["rate"]) else ""
    flags = f" ({image['flags']})" if image["flags"] else ""
    return f"{image['spores']} spore{'' if image['spores'] == 1 else 's'}{rate}{flags}"


def _curve_plots(fits: list, labels: dict[str, str], report: Report) -> Iterator[Plot]:
    for fit in tqdm(fits, "Plotting", unit="curve", delay=3, leave=False):
        series = fit.runs[0].series
        figure = plot_curve(fit, labels[series.response])
        yield report.add_plot(figure, f"{series.response} by {series.axis} {fit.title}")


def _treatment_plots(
    result: "Germination", treatments: pd.DataFrame, labels: dict[str, str], report: Report
) -> Iterator[Plot]:
    replicates = result.replicates.groupby(
        group_numbers(result.replicates, result.grouping.treatment)
    )
    for measure, label in labels.items():
        if treatments[measure].isna().all():
            continue
        values = [rows.to_numpy() for _, rows in replicates[measure]]
        highest = pd.concat([treatments[f"{measure}_upper"], result.replicates[measure]]).max()
        top = 100 if measure == "rate" else 1.05 * highest or 1
        for start in range(0, len(treatments), _TREATMENTS_A_PLOT):
            page = slice(start, start + _TREATMENTS_A_PLOT)
            figure = plot_treatments(treatments[page], values[page], measure, label, top)
            yield report.add_plot(figure, f"{measure} by treatment")


def _gallery(result: "Germination", threshold: float) -> list[tuple[DoubtfulSpore, bytes]]:
    by_image = defaultdict(list)
    for spore in most_doubtful(result.fields(), threshold):
        by_image[spore.image].append(spore)

    def close_ups(name: str) -> list[tuple[DoubtfulSpore, bytes]]:
        with suppress(UserError):  # Labels can be counted without their image.
            image = result.run.source.read(name)
            return [(s, encode_jpeg(close_up(image, s, _CLOSE_UP_SIDE))) for s in by_image[name]]
        return []

    pictures = [picture for each in in_parallel(close_ups, by_image) for picture in each]
    return sorted(pictures, key=lambda picture: picture[0].margin)

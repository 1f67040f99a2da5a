"""The report of `germination`: its plots, its gallery and the figures that its page shows."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import pandas as pd

from mmspore.errors import UserError
from mmspore.inference.parallel import in_parallel
from mmspore.visualization.agreement_plot import plot_agreement
from mmspore.visualization.spore_pictures import DoubtfulSpore, close_ups, spore_legend

from .assay import RATE, Measure, assay_context, write_results_workbook
from .pictures import encode_jpeg
from .plates import lay_out_plates
from .report import Report

if TYPE_CHECKING:
    from mmspore.pipeline.germination import Germination
    from mmspore.pipeline.time_lapse import TimeLapse

_CLOSE_UP_SIDE = 320


def write_report(result: "Germination", run: dict[str, Any], staging: Path) -> None:
    report, grouping = Report(result.run, staging), result.grouping
    unit = result.treatments["length_unit"][0]
    measures = {
        "rate": RATE,
        "degree": Measure("germination degree", "Germination degree (% of body length)"),
        "tube_length": Measure("tube length", f"Tube length ({unit})"),
        "traced_degree": Measure("traced degree", "Traced degree (% of body length)"),
    }
    followed = {}
    if "time_lapse" in run:
        from .time_lapse import time_lapse_context

        label = f"Growth rate ({result.treatments['growth_unit'][0]})"
        measures["growth_rate"] = Measure("growth rate", label)
        followed = time_lapse_context(report, cast("TimeLapse", result))
    has_rate, has_points = run["germinated"] is not None, run["has_points"]
    context = assay_context(report, result, measures)
    context |= dict(manual=result.run.manual, to_score=result.run.to_score, agreement_plots=[])
    worksheets = {"images": result.images, "concentration": result.concentration}
    if agreement := result.agreement:
        context["agreement_plots"] = [
            report.add_plot(plot_agreement(agreement, measure), f"Agreement: {measure}")
            for measure in agreement.summary["measure"]
        ]
        titles = grouping.titles(agreement.treatments)
        context["agreed"] = agreement.treatments.assign(title=titles).to_dict("records")
        worksheets["agreement"] = agreement.treatments
    write_results_workbook(result, measures, staging, **worksheets)
    blurred = result.images[result.images["flags"] == "blurred"]
    groups = dict(zip(grouping.sheet["image"], grouping.titles(grouping.sheet), strict=True))
    report.write(
        "germination.html",
        run,
        spore_legend(has_rate, has_points),
        captions={row["image"]: _caption(row) for row in result.images.to_dict("records")},
        groups=groups,
        treatment_of=dict.fromkeys(result.images["image"], "no treatment") | groups,
        plates=lay_out_plates(grouping, result.images),
        blurred=len(blurred),
        too_blurred=(blurred["status"] != "ok").sum(),
        time_lapse=followed,
        has_rate=has_rate,
        has_points=has_points,
        gallery=_gallery(result, [DoubtfulSpore(**spore) for spore in run["doubtful"]]),
        **context,
    )


def _caption(image: dict[Any, Any]) -> str:
    rate = f", {image['rate']:.0f}% germinated" if pd.notna(image["rate"]) else ""
    flags = f" ({image['flags']})" if image["flags"] else ""
    return f"{image['spores']} spore{'' if image['spores'] == 1 else 's'}{rate}{flags}"


def _gallery(result: "Germination", spores: list[DoubtfulSpore]) -> list[tuple]:
    """Each spore with its close-up, marked and unmarked."""
    by_image = defaultdict(list)
    for spore in spores:
        by_image[spore.image].append(spore)

    def pictures_of(name: str) -> list[tuple]:
        with suppress(UserError):  # Labels can be counted without their image.
            image = result.run.source.read(name)
            return [
                (s, *map(encode_jpeg, close_ups(image, s, _CLOSE_UP_SIDE))) for s in by_image[name]
            ]
        return []

    pictures = [picture for each in in_parallel(pictures_of, by_image) for picture in each]
    return sorted(pictures, key=lambda picture: picture[0].margin)

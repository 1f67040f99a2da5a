"""The report of `bundles`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mmspore.assay.stem_tables import sections_by_accession
from mmspore.assay.stems import BUNDLE_KINDS, COUNTS
from mmspore.visualization.stem_pictures import LEGEND
from mmspore.visualization.stem_plots import plot_against_manual, plot_spread
from mmspore.visualization.treatment_plots import plot_treatments

from .pages import Plot, format_number
from .report import Report

if TYPE_CHECKING:
    from mmspore.pipeline.bundles import Bundles

_MOST_BARS = 30
# The traits shown, and their headings.
_TRAITS = {
    "small_bundles": "Small bundles",
    "big_bundles": "Big bundles",
    "small_mean_area": "Area of a small bundle ({unit}²)",
    "big_mean_area": "Area of a big bundle ({unit}²)",
    "stem_diameter": "Stem diameter ({unit})",
    "cavity_diameter": "Cavity diameter ({unit})",
    "wall_thickness": "Wall thickness ({unit})",
}


def write_report(result: "Bundles", run: dict[str, Any], staging: Path) -> None:
    report, grouping = Report(result.run, staging), result.grouping
    titles = [title.removeprefix("accession ") for title in grouping.titles(grouping.sheet)]
    groups = dict(zip(grouping.sheet["image"], titles, strict=True))
    firsts = grouping.sheet.drop_duplicates(grouping.treatment)["image"]
    accessions = result.accessions.assign(title=[groups[name] for name in firsts], is_control=False)
    sections = result.sections.dropna(subset="counted")
    units = sorted(set(accessions["unit"]) - {""})
    traits = {
        trait: heading.format(unit=units[0] if len(units) == 1 else "unit")
        for trait, heading in _TRAITS.items()
        if accessions[trait].notna().any()
    }
    # Sizes in different units share no axis, and no overall mean.
    plotted = {t: h for t, h in traits.items() if len(units) == 1 or t in COUNTS}
    calibrated = set(sections["unit"]) == {"µm"}
    headlines = [t for t in traits if t in COUNTS or (t == "stem_diameter" and calibrated)]
    report.write(
        "bundles.html",
        run,
        LEGEND,
        captions={row["image"]: _caption(row) for row in sections.to_dict("records")},
        groups=groups,
        accessions=accessions.to_dict("records"),
        counted=sections[sections["counted"] == 1],
        flagged=sections[sections["flags"] != ""].to_dict("records"),
        traits=traits,
        headlines=headlines,
        units=units,
        most_bars=_MOST_BARS,
        trait_plots=list(_trait_plots(report, result, accessions, plotted)),
        agreement=result.agreement,
        agreement_plots=list(_agreement_plots(report, result)),
    )


def _caption(row: dict[Any, Any]) -> str:
    counts = [f"{format_number(row[f'{kind}_bundles'])} {kind}" for kind in BUNDLE_KINDS]
    return " · ".join([*counts, *filter(None, row["flags"].replace("_", " ").split(";"))])


def _trait_plots(
    report: Report, result: "Bundles", accessions: pd.DataFrame, traits: dict[str, str]
) -> Iterator[Plot]:
    members = sections_by_accession(result.grouping, result.sections)
    for trait, label in traits.items():
        if len(accessions) > _MOST_BARS:
            figure = plot_spread(accessions[trait], label)
        else:
            values = [
                rows[trait].dropna().to_numpy(float) if np.isfinite(mean) else np.empty(0)
                for rows, mean in zip(members, accessions[trait], strict=True)
            ]
            top = 1.05 * np.nanmax([*np.concatenate(values), *accessions[f"{trait}_upper"]]) or 1
            figure = plot_treatments(accessions, values, trait, label, top)
        yield report.add_plot(figure, trait.replace("_", " "))


def _agreement_plots(report: Report, result: "Bundles") -> Iterator[Plot]:
    if result.agreement is None:
        return
    images = result.agreement.images
    for kind in BUNDLE_KINDS:
        for name, unit, factor in ("count", "count", 1), ("area", "box area, % of image", 100):
            if f"{kind}_{name}_rmse" in result.agreement.errors:
                manual, machine = (
                    factor * images[f"{side}_{kind}_{name}"] for side in ("manual", "machine")
                )
                figure = plot_against_manual(manual, machine, f"{kind.title()} bundles: {unit}")
                yield report.add_plot(figure, f"agreement {kind} {name}")

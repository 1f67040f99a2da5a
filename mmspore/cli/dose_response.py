import argparse
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mmspore.assay.effects import FittedSeries

_MOST_LINES = 30


def print_some(lines: list[str]) -> None:
    for line in lines[:_MOST_LINES]:
        print(line)
    if len(lines) > _MOST_LINES:
        print(f"and {len(lines) - _MOST_LINES} more")


def curve_lines(fits: list["FittedSeries"]) -> list[str]:
    """Each result, naming its response, control or curve where that is not plain."""
    responses = {fit.series.response for fit in fits}
    controls = {fit.series.control for fit in fits} - {""}
    lines = []
    for fit in fits:
        response = fit.series.response.replace("_", " ") if len(responses) > 1 else ""
        name = ", ".join(filter(None, [fit.title, response]))
        line = ": ".join(filter(None, [name, fit.summary]))
        if len(controls) > 1 and fit.series.control and fit.fit:
            line += f", against {fit.series.control}"
        if fit.curve.size > 3 and fit.reason:
            line += f"; {fit.curve.words} curve: {fit.reason}"
        lines.append(line + (f" [{', '.join(fit.flags)}]" if fit.flags else ""))
    return lines


def add_grouping_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    columns: dict = dict(action="extend", type=lambda text: text.split(","), metavar="COLUMN")
    add("--by", default=[], help="a further column whose values are kept apart", **columns)
    add("--pool", default=[], help="a further column whose values may be merged", **columns)


def add_curve_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--curve",
        default="auto",
        help="force a curve: LL (log-logistic), W1 or W2 (Weibull) or LN (probit) with 2, 3 or 4"
        " parameters, as in LL.3, or BC.4 or BC.5 (hormesis). Default: the data choose",
    )
    add_grouping_options(parser)
    add("--control", metavar="NAME", help="the control to use where there are several, as DMSO")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("table", type=Path, help="CSV or xlsx: dose, with total and germinated or with response")
    add("--out", type=Path, metavar="DIR", required=True, help="where the report and tables go")
    add_curve_options(parser)
    add("--response", metavar="COLUMN", help="fit this column of measurements, not the counts")
    add("--reference", metavar="NAME", help="the isolate or compound that ratios are taken to")
    add(
        "--no-overdispersion",
        dest="overdispersion",
        action="store_false",
        help="do not widen intervals for scatter between replicates; for comparing with R's drc",
    )
    add("--max-plots", type=int, default=12, metavar="N", help="plots of each kind. Default: 12")


def run(args: argparse.Namespace) -> int:
    from mmspore.apis.dose_response import dose_response

    result = dose_response(**vars(args))
    print_some(curve_lines([*result.fits, *result.time_courses]))
    print(f"Results: {args.out / 'report.html'}")
    return 0

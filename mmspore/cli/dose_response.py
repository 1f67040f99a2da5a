import argparse
from pathlib import Path

_MOST_LINES = 30


def print_some(lines: list[str]) -> None:
    for line in lines[:_MOST_LINES]:
        print(line)
    if len(lines) > _MOST_LINES:
        print(f"and {len(lines) - _MOST_LINES} more")


def add_grouping_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    columns: dict = dict(action="extend", type=lambda text: text.split(","), metavar="COLUMN")
    add("--by", default=[], help="a further column whose values are kept apart", **columns)
    add("--pool", default=[], help="a further column whose values may be merged", **columns)


def add_curve_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--curve",
        default="LL.3",
        help="force a curve: LL (log-logistic), W1 or W2 (Weibull) or LN (probit) with 2, 3 or 4"
        " parameters, as in LL.3, or BC.4 or BC.5 (hormesis). Default: the data choose",
    )
    add_grouping_options(parser)
    add("--control", metavar="NAME", help="the control to use where there are several, as DMSO")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("table", type=Path, help="CSV or xlsx: dose, with total and germinated or with response")
    add("--out", type=Path, metavar="DIR", required=True, help="where tables and plots go")
    add_curve_options(parser)
    add("--response", metavar="COLUMN", help="fit this column of measurements, not the counts")
    add("--reference", metavar="NAME", help="the isolate or compound that ratios are taken to")
    add(
        "--no-overdispersion",
        dest="overdispersion",
        action="store_false",
        help="do not widen intervals for scatter between replicates; for comparing with R's drc",
    )
    add("--max-plots", type=int, default=12, metavar="N", help="curves to draw. Default: 12")


def run(args: argparse.Namespace) -> int:
    from mmspore.apis.dose_response import dose_response

    result = dose_response(**vars(args))
    lines = [
        ": ".join(filter(None, [fitted.title, fitted.summary]))
        + (f" [{', '.join(fitted.flags)}]" if fitted.flags else "")
        for fitted in (*result.fits, *result.time_courses)
    ]
    print_some(lines)
    print(f"Results: {args.out}")
    return 0

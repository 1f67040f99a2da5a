import argparse
import math
from pathlib import Path
from typing import TYPE_CHECKING

from mmspore.errors import UserError

from .dose_response import add_curve_options, curve_lines, print_some
from .options import add_image_options, add_launcher_option, add_model_options
from .process import keep_image_memory

if TYPE_CHECKING:
    from mmspore.pipeline.germination import Germination


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "inputs",
        nargs="+",
        metavar="INPUT",
        help="images, folders or patterns such as 'day1/*.tif'",
    )
    add("--out", type=Path, metavar="DIR", help="where results go; a second run reuses its work")
    add_model_options(parser)
    add(
        "--trust-model", action="store_true", help="go on though the model does not suit the images"
    )
    add("--from-labels", action="store_true", help="count label files instead of running a model")
    add_image_options(parser)
    add(
        "--skip-blurred",
        action=argparse.BooleanOptionalAction,
        help="leave out all blurred fields, or none. Default: those too blurred to count",
    )
    add("--samples", type=Path, metavar="SHEET", help="CSV or xlsx that says what each image shows")
    add(
        "--starter-sheet",
        type=Path,
        metavar="SHEET",
        help="only write a sample sheet or plate map for the images, to fill in (.csv or .xlsx)",
    )
    for option, meaning in (
        ("--germinated", "means germinated"),
        ("--ungerminated", "means not germinated"),
        ("--ignore", "is not a spore"),
    ):
        explained = f"a class that {meaning}, where its name does not tell; may be repeated"
        add(option, action="append", default=[], metavar="CLASS", help=explained)
    add(
        "--min-tube",
        metavar="LENGTH",
        help="the tube that germination takes: a share of the body (0.5x) or a length (10um, 25px)."
        " Default: any visible tube",
    )
    add(
        "--chamber-depth",
        metavar="LENGTH",
        help="the depth of a counting chamber, as 0.1mm: gives spores per mL",
    )
    add("--dilution", metavar="FACTOR", help="of the sample in the chamber, as 10 or 1:10")
    add(
        "--time-lapse",
        action="store_true",
        help="follow the spores of each folder, video or series",
    )
    for option, meaning in (
        ("--interval", "between frames, as 10min, unless the files or the sheet give it"),
        ("--start", "of the first frame, since the spores were sown. Default: 0"),
        ("--at", "at which rates and EC50s are taken. Default: the last frame"),
    ):
        add(option, metavar="TIME", help=f"the time {meaning}")
    add_curve_options(parser)
    add("--reference", metavar="NAME", help="the isolate or compound that ratios are taken to")
    add(
        "--manual",
        type=Path,
        metavar="PATH",
        help="label files, or a table of hand counts, for some of the images: reports agreement",
    )
    add("--tables-only", action="store_true", help="write only the CSV files and run.json")
    add_launcher_option(parser)


def run(args: argparse.Namespace) -> int:
    from mmspore.apis.germination import germination, starter_sheet

    options = dict(vars(args))
    if sheet := options.pop("starter_sheet"):
        starter_sheet(args.inputs, sheet)
        print(f"Wrote {sheet}. Fill it in, then give it as --samples.")
        return 0
    if args.out is None:
        raise UserError("name a folder for the results with --out")
    keep_image_memory()
    if (result := germination(**options)) is None:
        return 0
    _print_result(result)
    print(f"Results: {args.out if args.tables_only else args.out / 'report.html'}")
    return 1 if result.failed else 0


def _print_result(result: "Germination") -> None:
    titles = result.grouping.titles(result.treatments)
    lines = []
    for title, row in zip(titles, result.treatments.to_dict("records"), strict=True):
        parts = [f"{title}: {row['spores'] or 0} spores"]
        if not math.isnan(row["rate"]):
            parts += ["{rate:.1f}% germinated ({rate_lower:.1f} to {rate_upper:.1f})".format(**row)]
        if not math.isnan(row["degree"]):
            parts += [f"degree {row['degree']:.1f}%"]
        if not math.isnan(row["traced_degree"]):
            parts += [f"traced {row['traced_degree']:.1f}%"]
        if not math.isnan(row.get("growth_rate", math.nan)):
            parts += ["growing {growth_rate:.3g} {growth_unit}".format(**row)]
        lines.append(", ".join(parts) + _flags(row["flags"]))
    print_some(lines)
    if len(table := result.concentration):
        line = "{}: {:.3g} spores per mL ({:.3g} to {:.3g})"
        figures = table[table["images"] > 0].assign(title=result.grouping.titles)
        rows = figures.filter(regex="^spores_per_ml").set_axis(figures["title"]).itertuples()
        print_some([line.format(*row) for row in rows])

    fits = [fit for each in result.dose_responses for fit in (*each.fits, *each.time_courses)]
    print_some(curve_lines(fits))


def _flags(flags: str) -> str:
    return f" [{flags}]" if flags else ""

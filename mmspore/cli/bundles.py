import argparse
from pathlib import Path

from .dose_response import add_grouping_options
from .options import add_image_options, add_import_option, add_launcher_option, add_score_option
from .process import keep_image_memory


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="images, folders or patterns such as '*.tif'")
    add("--out", type=Path, required=True, metavar="DIR", help="a second run reuses its work")
    add("--model", metavar="M", help="a checkpoint, an exported model, or the shipped one: rice")
    add_score_option(parser)
    add_import_option(parser)
    add("--from-labels", action="store_true", help="measure label files instead of running a model")
    add_image_options(parser)
    add("--samples", type=Path, metavar="SHEET", help="CSV or xlsx with each image's accession")
    add_grouping_options(parser)
    add(
        "--ignore",
        action="append",
        default=[],
        metavar="CLASS",
        help="a class that is no part of the stem; may be repeated",
    )
    add("--manual", type=Path, metavar="PATH", help="your labels for some images: reports errors")
    add("--tables-only", action="store_true", help="write only the CSV files and run.json")
    add_launcher_option(parser)


def run(args: argparse.Namespace) -> int:
    from mmspore.apis.bundles import bundles

    keep_image_memory()
    if (result := bundles(**vars(args))) is None:
        return 0
    sections = result.sections.dropna(subset="counted")
    small, big = (sections[f"{kind}_bundles"].sum(min_count=1) for kind in ("small", "big"))
    print(f"Sections: {len(sections)}. Small bundles: {small}. Big bundles: {big}.")
    if flagged := (sections["flags"] != "").sum():
        left_out = (sections["counted"] == 0).sum()
        print(f"Flagged in sections.csv: {flagged}. Left out of the accessions' means: {left_out}.")
    print(f"Results: {args.out if args.tables_only else args.out / 'report.html'}")
    return 1 if result.failed else 0

import argparse
from pathlib import Path

from mmspore.errors import UserError


def count_or_range(text: str) -> tuple[int, int]:
    low, _, high = text.partition("-")
    return int(low), int(high or low)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", nargs="?", type=Path, metavar="PATH", help="the same as --data")
    add("--data", type=Path, metavar="PATH", help="labelled images, in any label format")
    add("--out", type=Path, required=True, help="a new or empty folder")
    add("--images", type=int, default=500, metavar="N", help="fields in all (default: 500)")
    add("--seed", type=int, default=0, metavar="N", help="default: 0")
    add(
        "--background",
        type=Path,
        nargs="+",
        default=[],
        metavar="IMG",
        help="empty fields, or folders of them (default: the sources, with their spores erased)",
    )
    add("--originals", type=int, metavar="N", help="blend from only N of the training originals")
    add(
        "--spores",
        type=count_or_range,
        default=(5, 15),
        metavar="N|LOW-HIGH",
        help="spores a field (default: 5-15)",
    )
    add("--group-by", metavar="KEY", help="which source images stay together, as in `train`")
    add("--samples", type=Path, metavar="SHEET", help="the sheet, if --group-by names a column")
    add(
        "--paper-split",
        action="store_true",
        help="let a spore recur in train, val and test, as the paper does; this inflates scores",
    )
    add("--no-realism", action="store_true", help="skip the NIQE and BRISQUE scores")


def run(args: argparse.Namespace) -> int:
    if (args.data is None) == (args.source is None):
        raise UserError("simulate blend: name the labelled images once, with --data PATH")

    from mmspore.apis.blend import blend

    blend(
        args.data or args.source,
        args.out,
        images=args.images,
        seed=args.seed,
        backgrounds=args.background,
        originals=args.originals,
        spores=args.spores,
        group_by=args.group_by,
        samples=args.samples,
        paper_split=args.paper_split,
        realism=not args.no_realism,
    )
    return 0

import argparse
from pathlib import Path

from mmspore.errors import UserError

from . import blend

_DESIGN = ("doses", "replicates", "ec50", "slope", "control", "scatter")


def number_or_range(text: str) -> tuple[float, ...]:
    return tuple(float(part) for part in text.split("-"))


def width_x_height(text: str) -> tuple[int, int]:
    width, height = text.lower().split("x")
    return int(width), int(height)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds = parser.add_subparsers(dest="kind", required=True)
    for kind, summary in (
        ("fusarium", "Fields of Fusarium macroconidia, with Heads and Tails"),
        ("botrytis", "Fields of Botrytis conidia"),
        ("germlings", "Fields of made-up species of any shape, each field its own"),
        ("stems", "Rice stem sections, with contours and a sample sheet of accessions"),
    ):
        # Options that are left out take the defaults of the Python function.
        command = kinds.add_parser(
            kind, help=summary, description=summary, argument_default=argparse.SUPPRESS
        )
        command.add_argument("--out", type=Path, required=True, help="a new or empty folder")
        command.add_argument("--images", type=int, metavar="N", help="default: 20")
        command.add_argument("--seed", type=int, metavar="N", help="default: 0")
        command.add_argument("--size", type=width_x_height, metavar="WxH", help="image size, px")
        if kind == "stems":
            command.add_argument(
                "--sections", type=int, metavar="N", help="sections an accession (default: 4)"
            )
        else:
            _add_spore_options(command)
    summary = "Poisson-blend new fields from your own labelled images"
    blend.add_arguments(kinds.add_parser("blend", help=summary, description=summary))


def _add_spore_options(parser: argparse.ArgumentParser) -> None:
    for name, meaning in (
        ("--diameter", "body length, px"),
        ("--tube-length", "the usual tube, in body lengths"),
        ("--spores", "spores a field"),
        ("--rate", "germination, percent (default: 10-90)"),
        ("--bend", "how far a tube turns, radians (default: 0.1-0.8)"),
    ):
        parser.add_argument(name, type=number_or_range, metavar="N|LOW-HIGH", help=meaning)
    parser.add_argument(
        "--optics", choices=("bright", "dark", "phase", "oblique"), help="default: all four"
    )
    parser.add_argument("--boxes", choices=("body", "tubes"), help="what a box holds")
    parser.add_argument("--branching", type=float, help="share of long tubes with a side branch")
    parser.add_argument(
        "--wild", action="store_true", help="mixed sizes, spent spores, clumps and heavy clutter"
    )

    add = parser.add_argument_group("a whole assay with a known EC50").add_argument
    add("--assay", action="store_true", help="write an assay, with samples.csv and truth.json")
    add("--doses", type=float, nargs="+", metavar="D", help="default: 0 0.1 0.3 1 3 10")
    add("--replicates", type=int, metavar="N", help="default: 3")
    add("--fields", type=int, metavar="N", help="a replicate (default: for 300 spores a dose)")
    add("--ec50", type=float, help="default: 1.2")
    add("--slope", type=float, help="default: 1.5")
    add("--control", type=float, help="germination at dose 0, percent (default: 90)")
    add("--scatter", type=float, help="SD between replicates, logit scale (default: 0.1)")


def run(args: argparse.Namespace) -> int:
    if args.kind == "blend":
        return blend.run(args)

    from mmspore.apis.simulate import simulate, simulate_assay
    from mmspore.simulation.assays import AssayDesign

    options = vars(args)
    if options.pop("assay", False):
        _refuse(options, ("images", "rate"), "does not go with --assay; see --fields and --control")
        design = AssayDesign(**{name: options.pop(name) for name in _DESIGN if name in options})
        simulate_assay(design=design, **options)
    else:
        _refuse(options, (*_DESIGN, "fields"), "needs --assay")
        simulate(**options)
    return 0


def _refuse(options: dict, names: tuple[str, ...], reason: str) -> None:
    for name in names:
        if name in options:
            raise UserError(f"--{name} {reason}")

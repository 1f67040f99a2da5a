from argparse import ArgumentParser, Namespace

from .config_options import add_config_argument, add_data_options, api_arguments


def add_arguments(parser: ArgumentParser) -> None:
    add_config_argument(parser)
    add_data_options(parser)
    add = parser.add_argument
    add("--phase", choices=["train", "val", "test"], default="train")
    add(
        "--mode",
        choices=["original", "transformed"],
        default="transformed",
        help="training images as labelled, or cropped and augmented (the default)",
    )
    add("--max-item-per-dataset", type=int, default=50, metavar="N", help="default: 50")
    add("--output-dir", metavar="DIR", help="default: browse_<phase> in the config's work dir")
    add("--not-show", dest="show", action="store_false", help="open no window")
    add("--show-interval", type=float, default=2, metavar="S", help="seconds for each picture")


def run(args: Namespace) -> int:
    from mmspore.apis.browse_dataset import browse_dataset
    from mmspore.visualization.training_plots import has_windows

    args.show = args.show and has_windows()
    browse_dataset(**api_arguments(args))
    return 0

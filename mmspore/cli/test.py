from argparse import ArgumentParser, Namespace

from .config_options import add_config_options, add_picture_options, api_arguments
from .options import add_score_option


def add_arguments(parser: ArgumentParser) -> None:
    add_config_options(parser)
    add = parser.add_argument
    add("checkpoint", help="a checkpoint, a shipped model, or an Ultralytics detector")
    add("--split", metavar="NAME", help="train, val, test or all (default: test, or else val)")
    add_score_option(parser)
    add(
        "--out",
        metavar="FILE",
        help="also write the metrics as JSON or, to a .pkl, the predictions",
    )
    add("--predictions", metavar="FILE", help="write the predictions as COCO results")
    add("--tta", action="store_true", help="also look at each image mirrored in three ways")
    add("--amp", action="store_true", help="run the backbone and neck in half precision")
    add_picture_options(parser)
    add("--heatmaps", action="store_true", help="draw each class's activation heatmap too")


def run(args: Namespace) -> int:
    from mmspore.apis.test import test

    test(**api_arguments(args))
    return 0

from argparse import ArgumentParser, Namespace

from .config_options import add_config_options, add_picture_options, api_arguments
from .options import add_score_option


def add_arguments(parser: ArgumentParser) -> None:
    add_config_options(parser)
    add = parser.add_argument
    add("checkpoint", help="a checkpoint, a shipped model, or an Ultralytics detector")
    add("--split", metavar="NAME", help="default: test, or val where there is no test split")
    add_score_option(parser)
    add("--out", metavar="FILE", help="also write the metrics, as JSON, to this file")
    add_picture_options(parser)
    add("--heatmaps", action="store_true", help="draw each class's activation heatmap too")


def run(args: Namespace) -> int:
    from mmspore.apis.test import test

    test(**api_arguments(args))
    return 0

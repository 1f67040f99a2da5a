from argparse import ArgumentParser, Namespace

from .config_options import add_config_argument, add_data_options, api_arguments


def add_arguments(parser: ArgumentParser) -> None:
    add_config_argument(parser, "--options")  # MMPose's name for it in this tool
    add_data_options(parser)
    parser.add_argument("--save-path", metavar="FILE", help="also write it as .py, .json or .yaml")


def run(args: Namespace) -> int:
    from mmspore.apis.print_config import print_config

    print(print_config(**api_arguments(args)))
    return 0

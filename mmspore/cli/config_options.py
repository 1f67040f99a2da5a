"""The options of the commands that run a config."""

from argparse import ArgumentParser, Namespace
from typing import Any

from mmspore.errors import UserError

from .options import add_diameter_option, add_import_option, add_launcher_option
from .process import import_engine


def add_config_options(parser: ArgumentParser) -> None:
    add_config_argument(parser)
    add_data_options(parser)
    parser.add_argument("--work-dir", metavar="DIR", help="default: work_dirs/<config name>")
    add_launcher_option(parser)
    parser.add_argument("--local-rank", "--local_rank", type=int, help="set by torch's launcher")


def add_config_argument(parser: ArgumentParser, *aliases: str) -> None:
    parser.add_argument("config", help="a config file, or its path under configs/")
    add_import_option(parser)
    add_cfg_options(parser, *aliases)


def add_cfg_options(parser: ArgumentParser, *aliases: str) -> None:
    parser.add_argument(
        "--cfg-options",
        *aliases,
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help="override config values, such as train_dataloader.batch_size=8",
    )


def add_data_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--data", metavar="PATH", help="labelled images in Labelme, COCO, YOLO or VOC form"
    )
    parser.add_argument(
        "--germinated",
        action="append",
        default=[],
        metavar="NAME",
        help="a class that means germinated, where its name does not say so; may be repeated",
    )
    parser.add_argument(
        "--group-by",
        metavar="KEY",
        help="keep groups together when splitting: a folder level, a pattern or a sheet column",
    )
    parser.add_argument("--samples", metavar="SHEET", help="a sample sheet of the images")
    add_diameter_option(parser)


def add_picture_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--show-dir", metavar="DIR", help="draw predictions over labels, into this folder")
    add("--interval", type=int, default=1, metavar="N", help="draw one image in N")
    add("--show", action="store_true", help="show the pictures in a window")
    add("--wait-time", type=float, default=2, metavar="S", help="seconds that --show gives each")


def api_arguments(args: Namespace) -> dict[str, Any]:
    """The parsed options under the names that the Python function takes."""
    for option in args.cfg_options:
        if "=" not in option:
            raise UserError(f"--cfg-options {option}: write it as KEY=VALUE")
    import_engine()
    from mmengine import DictAction

    options, args.cfg_options = args.cfg_options, None
    DictAction([], "cfg_options")(ArgumentParser(), args, options)
    return {name: value for name, value in vars(args).items() if name != "local_rank"}

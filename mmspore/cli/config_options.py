"""The options of the commands that run a config."""

from argparse import ArgumentParser, Namespace
from typing import Any

from mmspore.errors import UserError

from .options import add_diameter_option, add_import_option


def add_config_options(parser: ArgumentParser) -> None:
    parser.add_argument("config", help="a config file, or its path under configs/")
    parser.add_argument(
        "--data", metavar="PATH", help="labelled images in Labelme, COCO, YOLO or VOC form"
    )
    parser.add_argument("--work-dir", metavar="DIR", help="default: work_dirs/<config name>")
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
    add_import_option(parser)
    parser.add_argument(
        "--cfg-options",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help="override config values, such as train_dataloader.batch_size=8",
    )
    parser.add_argument("--launcher", choices=["none", "pytorch", "slurm", "mpi"], default="none")
    parser.add_argument("--local-rank", "--local_rank", type=int, help="set by torch's launcher")


def api_arguments(args: Namespace) -> dict[str, Any]:
    """The parsed options under the names that the Python function takes."""
    from mmengine import DictAction

    for option in args.cfg_options:
        if "=" not in option:
            raise UserError(f"--cfg-options {option}: write it as KEY=VALUE")
    options, args.cfg_options = args.cfg_options, None
    DictAction([], "cfg_options")(ArgumentParser(), args, options)
    return {name: value for name, value in vars(args).items() if name not in ("run", "local_rank")}

import argparse
import logging
from pathlib import Path

from .options import add_import_option


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="FOLDER", help="images to measure, or results to check")
    add("--port", type=int, default=0, metavar="N", help="default: any that is free")
    add("--no-browser", dest="browser", action="store_false", help="only print the address")
    add(
        "--out",
        type=Path,
        metavar="DIR",
        help="where the results of a folder of images go (default: FOLDER/mmspore_results)",
    )
    add_import_option(parser)


def run(args: argparse.Namespace) -> int:
    from mmspore.apis.review import review

    said: set[str] = set()

    def is_news(record: logging.LogRecord) -> bool:
        """The tables are made again for each edit, with the same warnings."""
        is_new = record.getMessage() not in said
        said.add(record.getMessage())
        return is_new

    for handler in logging.getLogger("mmspore").handlers:
        handler.addFilter(is_news)
    review(**vars(args))
    return 0

from argparse import ArgumentParser, Namespace

from mmspore.errors import UserError

from .config_options import add_cfg_options, add_data_options, api_arguments
from .options import add_import_option


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "tables",
        nargs="*",
        metavar="TABLE",
        help="a name from --list, a paper (fusarium, botrytis, rice), all, or a table config",
    )
    add("--list", action="store_true", help="name the tables, and stop")
    add("--out", metavar="DIR", help="for the tables and their runs; give it again to go on")
    add(
        "--budget",
        metavar="B",
        help="smoke (checks the wiring), a number of steps a row, or paper (whole schedules; "
        "the default, unless the table has a budget of its own)",
    )
    add("--seeds", type=int, default=1, metavar="N", help="runs a row, for a mean and a spread")
    add("--folds", type=int, metavar="K", help="test on each of K parts of the images in turn")
    add_data_options(parser)
    add_import_option(parser)
    add_cfg_options(parser)


def run(args: Namespace) -> int:
    from mmspore.apis.reproduce import list_tables, reproduce

    if vars(args).pop("list"):
        for name, title in list_tables().items():
            print(f"{name:18} {title}")
        return 0
    if not (args.tables and args.out):
        raise UserError("give a table and --out DIR; --list names the tables")
    tables = reproduce(**api_arguments(args))
    failures = [(name, *row) for name, table in tables.items() for row in table.failures.items()]
    for failure in failures:
        print("Failed in {}: {}: {}".format(*failure))
    return 1 if failures else 0

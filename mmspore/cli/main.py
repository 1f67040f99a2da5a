"""The `mmspore` command, which the scripts in tools/ also call."""

import argparse
import atexit
import gc
import io
import logging
import sys
from collections.abc import Sequence
from importlib import import_module

from mmspore import __version__
from mmspore.errors import UserError

COMMANDS = {
    "germination": "Measure germination in micrographs, through to EC50 and a report",
    "review": "Mark examples, measure, check and correct in a browser",
    "bundles": "Count and measure vascular bundles in stem sections",
    "dose_response": "Fit dose-response curves to a table of counts or lengths",
    "train": "Train the model of a config",
    "test": "Score a checkpoint against labels",
    "dataset": "Check, convert or split labelled images",
    "simulate": "Make labelled synthetic images",
    "export": "Export a checkpoint to ONNX, or import an Ultralytics checkpoint",
    "reproduce": "Train and score the rows of a paper's table",
    "benchmark": "Time measuring and training beside Ultralytics",
    "browse_dataset": "Draw training samples as the network sees them",
    "print_config": "Print a config with everything that it inherits",
    "analyze_logs": "Plot the losses and scores of training runs",
    "get_flops": "Count the parameters and FLOPs of a config's model",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. Status 2 is a user's mistake; 1 means that some of the work failed."""
    argv = sys.argv[1:] if argv is None else argv
    # Otherwise the exit spends a quarter of a second collecting modules, or more after PyTorch.
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Redirected on Windows, output is in a code page that lacks most of Unicode.
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = argparse.ArgumentParser(prog="mmspore", description="Measure spores and stems.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        # Only the chosen command is imported, which keeps start-up quick.
        if name in argv[:1]:
            module = import_module(f"mmspore.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    args = parser.parse_args(argv or ["--help"])
    run = vars(args).pop("run")  # so that a command sees its own options only

    log, handler = logging.getLogger("mmspore"), logging.StreamHandler(sys.stdout)
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        return run(args)
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except OSError as error:  # such as a full disk, met by a library that writes for itself
        if error.errno is None:
            raise
        place = f"{error.filename}: " if error.filename else ""
        print(f"error: {place}{error.strerror}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
    finally:
        log.removeHandler(handler)

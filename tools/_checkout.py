"""Runs a command with this checkout's code, whether or not the package is installed."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))


def run(command: str) -> None:
    from mmspore.cli.main import main

    sys.exit(main([command, *sys.argv[1:]]))

"""The pages and pictures that sum up a run."""

from importlib import import_module
from pathlib import Path
from typing import Any


def write_report(result: Any, record: dict[str, Any], staging: Path) -> None:
    """The report of the command that run.json's `record` names."""
    # Imported late, since matplotlib takes a second to load.
    import_module(f"{__name__}.{record['command']}").write_report(result, record, staging)

"""A run, from the folder that it wrote."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from mmspore.errors import UserError
from mmspore.io.folders import absolute
from mmspore.io.results.folder import FORMAT_VERSION, read_run

from .bundles import BundleRun
from .germination import GerminationRun
from .options import BundleOptions, GerminationOptions

StoredRun = GerminationRun | BundleRun


def germination_run(options: GerminationOptions) -> GerminationRun:
    if options.time_lapse:
        from .time_lapse import TimeLapseRun  # It needs SciPy, which is slow to import.

        return TimeLapseRun(options)
    if options.interval or options.start or options.at:
        raise UserError("--interval, --start and --at go with --time-lapse")
    return GerminationRun(options)


def open_run(folder: Path | str, **changes: Any) -> StoredRun:
    """The run with the options that it was given, but for `changes`. It measures on demand."""
    folder = absolute(folder)
    record = read_run(folder)
    if record.get("format_version", 0) > FORMAT_VERSION:
        raise UserError(f"{folder}: made by a newer mmspore; upgrade to open it")
    if record.get("command") == GerminationRun.command:
        return germination_run(replace(GerminationOptions.of_run(record, folder), **changes))
    if record.get("command") == BundleRun.command:
        return BundleRun(replace(BundleOptions.of_run(record, folder), **changes))
    raise UserError(f"{folder}: holds no finished run of germination or bundles")

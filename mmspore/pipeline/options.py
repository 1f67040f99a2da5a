"""What a run was asked to do. The names are those of the commands' options."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, fields
from pathlib import Path
from typing import Any, Self

from mmspore.zoo import shipped_names

_PATHS = ("model", "keypoints", "examples", "samples", "manual")


@dataclass(frozen=True)
class Options:
    """Those that `germination` and `bundles` share."""

    inputs: Sequence[Path | str]
    out: Path | str
    model: Path | str | None = None
    _: KW_ONLY
    score: float | None = None
    imports: Sequence[str] = ()
    from_labels: bool = False
    channel: str | int | None = None
    fuse: bool = False
    samples: Path | str | None = None
    um_per_px: float | None = None
    ignore_file_calibration: bool = False
    by: Sequence[str] = ()
    pool: Sequence[str] = ()
    manual: Path | str | None = None
    tables_only: bool = False
    launcher: str = "none"

    def to_dict(self) -> dict[str, Any]:
        return json.loads(json.dumps(asdict(self), default=str))

    @classmethod
    def of_run(cls, record: Mapping[str, Any], folder: Path) -> Self:
        """Those of the run.json in `folder`, with paths that hold from any working folder."""
        known = {field.name for field in fields(cls)} - {"launcher"}
        settings = {name: value for name, value in record["settings"].items() if name in known}
        # Results that were moved along with their inputs show where those now lie.
        out, start = Path(settings["out"]).parts, Path(record.get("working_folder", "."))
        if folder.parts[len(folder.parts) - len(out) :] == out:
            moved = folder.joinpath(*[".."] * len(out))
            start = (
                moved if any(_at(moved, each).exists() for each in settings["inputs"]) else start
            )
        for name in _PATHS:
            if settings.get(name) and settings[name] not in (*shipped_names(), "none"):
                settings[name] = _at(start, settings[name])
        inputs = [_at(start, each) for each in settings["inputs"]]
        settings["inputs"], settings["out"] = inputs, folder
        return cls(**settings)


@dataclass(frozen=True, kw_only=True)
class GerminationOptions(Options):
    keypoints: Path | str | None = None
    examples: Path | str | None = None
    diameter: float | None = None
    trust_model: bool = False
    germinated: Sequence[str] = ()
    ungerminated: Sequence[str] = ()
    ignore: Sequence[str] = ()
    min_tube: str | None = None
    skip_blurred: bool | None = None
    time_lapse: bool = False
    interval: str | None = None
    start: str | None = None
    at: str | None = None
    chamber_depth: str | None = None
    dilution: str | float | None = None
    control: str | None = None
    curve: str = "auto"
    reference: str | None = None


@dataclass(frozen=True, kw_only=True)
class BundleOptions(Options):
    ignore: Sequence[str] = ()


def _at(start: Path, given: str) -> Path:
    return Path(os.path.normpath(start / Path(given).expanduser()))

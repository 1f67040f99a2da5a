"""A result folder while it is under review."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from mmspore.errors import UserError
from mmspore.io.results.folder import RUN_FILE, read_run
from mmspore.pipeline.blind_check import BlindCheck
from mmspore.pipeline.corrections import Corrections
from mmspore.pipeline.germination import GerminationRun
from mmspore.pipeline.labelme_edits import take_corrections
from mmspore.pipeline.learning import LEAST_CHECKED
from mmspore.pipeline.stored_runs import open_run

from .tallies import Tallies
from .views import classes_of, field_view, images_of

# A picture of 160 million pixels takes half a gigabyte.
_PICTURES_KEPT = 2


class Results:
    def __init__(self, folder: Path, imports: Sequence[str]) -> None:
        self._record_time = (folder / RUN_FILE).stat().st_mtime_ns
        self._record = read_run(folder)
        # A folder may come from anyone, so the modules that it names are never imported.
        self.run = open_run(folder, imports=imports)
        if isinstance(self.run, GerminationRun):
            self.run.responses = ()  # The page shows only the rate's curves, which is quicker.
        self.run.folder.load_ledger()
        self.pixels = lru_cache(_PICTURES_KEPT)(self.run.source.pixels)
        self.corrections = Corrections(self.run, self.pixels)

    @cached_property
    def tallies(self) -> Tallies:
        """Started when first asked for, so that the first picture does not wait for it."""
        return Tallies(self.run)

    @property
    def blind_check(self) -> BlindCheck:
        if not (isinstance(self.run, GerminationRun) and self.run.source.germinated):
            raise UserError("A blind check is of germination, which this run does not call.")
        return BlindCheck(self.run)

    def is_current(self) -> bool:
        """False once the folder has been measured again with other settings or images."""
        path = self.run.folder.path / RUN_FILE
        if path.is_file() and (time := path.stat().st_mtime_ns) != self._record_time:
            record, earlier = read_run(path.parent), self._record
            if _identity(record) != _identity(earlier):
                return False
            self._record, self._record_time = record, time
            self.run.folder.load_ledger()
        return True

    def is_behind(self) -> bool:
        """Whether the report is missing, or lacks some edits."""
        has_report = (self.run.folder.path / "report.html").is_file()
        # Examples may have been added since.
        model = getattr(self.run.source, "model", None)
        is_other_model = model is not None and model.key != self._record["model"]["key"]
        return self.has_newer_edits() or is_other_model or not has_report

    def has_newer_edits(self) -> bool:
        return self._record.get("edits", {}).get("stamp", "") != self.run.edits_stamp()

    def view(self) -> dict[str, Any]:
        run, has_spores = self.run, isinstance(self.run, GerminationRun)
        return dict(
            images=images_of(run),
            classes=classes_of(run),
            noun="spore" if has_spores else "bundle",
            has_rate=has_spores and run.source.germinated is not None,
            has_tubes=has_spores and run.source.has_points and run.source.germinated is not None,
            has_model=bool(run.options.model),
            least_checked=LEAST_CHECKED,
            rule=str(run.rule) if isinstance(run, GerminationRun) else "",
        )

    def field_view(self, name: str, only: int | None = None) -> dict[str, Any]:
        """Its `stamp` tells the page when another window has changed it."""
        take_corrections(self.run, name, self.pixels(name))
        stamp = self.run.edit_stamp(name)
        view = field_view(self.run, self.corrections.shown(name), only)
        return view | dict(stamp=stamp)

    def close(self) -> None:
        if "tallies" in vars(self):
            self.tallies.close()


def _identity(record: dict[str, Any]) -> object:
    """Paths are left out of the settings, since a run that is opened makes them absolute."""
    model, settings = record.get("model", {}).get("key"), dict(record.get("settings", {}))
    for name in ("inputs", "out", "tables_only", "model", "keypoints", "examples", "manual"):
        settings.pop(name, None)
    settings["samples"] = Path(settings.get("samples") or "").name
    return model, settings, list(record.get("inputs", ()))

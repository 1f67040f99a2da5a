"""The two sides of a comparison, and the folder that they work in."""

import json
import os
import shutil
import sys
import time
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from mmspore import PACKAGE_FOLDER
from mmspore.io.files import file_digest
from mmspore.records import Objects

from .files import Files
from .processes import Cost, run_timed

# What a run of `germination` found, given its model, images, result folder and score threshold.
Stored = Callable[[str | Path, Path, Path, float], list[Objects]]

# The build copies tools/peers into the package.
_PEERS = (
    PACKAGE_FOLDER / "peers"
    if (PACKAGE_FOLDER / "peers").is_dir()
    else PACKAGE_FOLDER.parent / "tools/peers"
)


class Bench:
    """Each command runs in a new folder, which holds its log and whatever it writes."""

    def __init__(
        self,
        folder: Path,
        data: Path | None,
        peer_python: Path | None,
        peer_weights: Path | None,
        images: int,
        minutes: float,
        stored: Stored,
        germlings: Sequence[Path] = (),
    ) -> None:
        self.files = Files(folder / "files", data, images, germlings)
        self.peer_python, self.peer_weights = peer_python, peer_weights
        self.images, self.minutes, self.stored = images, minutes, stored
        # Whether commands may see a GPU, and the `time.monotonic()` by which they must end.
        self.gpu = False
        self.deadline: float | None = None
        # The peer's runs, for the rows that share them.
        self.remembered: dict[object, Any] = {}
        self._settings, self._runs, self._count = folder / "peer-settings", folder / "runs", 0
        shutil.rmtree(self._runs, ignore_errors=True)
        self._settings.mkdir(parents=True, exist_ok=True)

    @property
    def pollen_model(self) -> str:
        """The shipped model for `files.pollen`. The two have one architecture."""
        return "pollen" if self.files.data else "botrytis_boxes"

    def ours(self, *arguments: object, module: str = "mmspore") -> tuple[Cost, Path]:
        path = os.pathsep.join(filter(None, [str(PACKAGE_FOLDER.parent), os.getenv("PYTHONPATH")]))
        settings = dict(PYTHONPATH=path, MMSPORE_CACHE=str(self._runs / "cache"))
        return self._run([sys.executable, "-m", module, *arguments], settings)

    def peer(self, job: str, **arguments: object) -> tuple[Cost, Path]:
        script, given = _PEERS / "ultralytics_job.py", json.dumps(arguments, default=str)
        command = [self.peer_python, script, job, given]
        return self._run(command, dict(YOLO_CONFIG_DIR=str(self._settings)))

    @cached_property
    def peer_version(self) -> str:
        return (self.peer("version", out="version")[1] / "version").read_text()

    def untrained(self, design: str, classes: Sequence[str]) -> Path:
        """A peer's model that finds nothing, and so spends no time on its results."""

        def make(folder: Path) -> None:
            self.peer("untrained", design=design, classes=classes, out=folder / "model.pt")

        return self.files.kept(design, (self.peer_version, *classes), make) / "model.pt"

    def exported(self, weights: Path, options: dict[str, Any]) -> Path:
        """The peer's own export of `weights`, which it writes beside them."""

        def make(folder: Path) -> None:
            copy = shutil.copyfile(weights, folder / "model.pt")
            self.peer("export", weights=copy, options=options)

        recipe = self.peer_version, file_digest(weights), options
        folder = self.files.kept(options["format"], recipe, make)
        return next(path for path in folder.glob("model*") if path.suffix != ".pt")

    def _run(self, command: Sequence[object], settings: dict[str, str]) -> tuple[Cost, Path]:
        self._count += 1
        folder = self._runs / f"{self._count:03d}"
        folder.mkdir(parents=True)
        environment = os.environ | settings | ({} if self.gpu else dict(CUDA_VISIBLE_DEVICES="-1"))
        # Installed packages are compiled, so a checkout must be too.
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        limit = self.deadline and self.deadline - time.monotonic()
        return run_timed(command, folder / "log.txt", environment, limit), folder

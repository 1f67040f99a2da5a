"""Starting a plan's jobs, and collecting what they found."""

import json
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from mmengine import Config

from mmspore.engine.runner.runner import BEST
from mmspore.io.files import write_bytes
from mmspore.io.results.store import digest

from . import jobs
from .lines import REPEAT
from .plans import Plan, Planner, Run
from .treatments import Treatments
from .workers import RESULT, Job, Workers

_MEASURING_CODE = ("mmspore.inference.measurer", "mmspore.assay.spores")


@dataclass
class Outcome:
    """A row's results, with the folder of each, for the seeds and folds that finished."""

    runs: tuple[Run, ...]
    results: list[dict[str, Any]] = field(default_factory=list)
    folders: list[Path] = field(default_factory=list)
    failure: str = ""
    asked: int = 0

    def add(self, folder: Path, failure: str | None) -> None:
        self.asked += 1
        if failure:
            self.failure = failure
        else:
            self.results.append(json.loads((folder / RESULT).read_bytes()) | {REPEAT: self.asked})
            self.folders.append(folder)

    @property
    def facts(self) -> dict[str, str]:
        facts = {
            name: "; ".join(dict.fromkeys(each[name] for each in self.results if name in each))
            for name in ("input", "hardware")
        }
        weights = dict.fromkeys(run.pretraining for run in self.runs)
        return dict(facts, pretraining=", then ".join(weights))


class Dispatcher:
    def __init__(self, planner: Planner, workers: Workers) -> None:
        self._planner, self._workers = planner, workers
        self._started: dict[Path, Future[str | None]] = {}

    def start(self, runs: Sequence[Run]) -> None:
        waiting = [run for run in dict.fromkeys(runs) if not run.done]
        for number, run in enumerate(waiting, 1):
            name = f"Run {number} of {len(waiting)}: {run.name}"
            if changed := run.changes():
                name += f" (an earlier run differs in its {' and '.join(changed)})"
            (run.folder / RESULT).unlink(missing_ok=True)  # if the weights have gone
            # Formatting the text would take longer than a smoke run's training.
            text = Config(run.cfg.to_dict(), format_python_code=False).pretty_text
            write_bytes(run.folder / jobs.CONFIG, text.encode())
            work = partial(
                jobs.train_and_score,
                *(run.folder, run.seed, run.steps, self._planner.settings.imports, run.inputs),
                keep_weights=run.measures or not run.dataset.smoke,
            )
            self._started[run.folder] = self._workers.submit(Job(name, run.folder, work))

    def scores(self, plan: Plan) -> dict[str, Outcome]:
        outcomes = {name: Outcome(seeds[0]) for name, seeds in plan.runs.items()}
        for name, seeds in plan.runs.items():
            for (run,) in seeds:
                outcomes[name].add(run.folder, self._wait(run.folder))
        return outcomes

    def want_weights(self, plan: Plan, treatments: Treatments) -> None:
        for seeds in plan.runs.values():
            for models in seeds:
                if not (self._measuring_folder(models, treatments) / RESULT).is_file():
                    for run in models:
                        run.measures = True

    def measurements(self, plan: Plan, treatments: Treatments) -> dict[str, Outcome]:
        outcomes = {name: Outcome(seeds[0]) for name, seeds in plan.runs.items()}
        asked = []
        for name, seeds in plan.runs.items():
            for models in seeds:
                failure = next(filter(None, (self._wait(run.folder) for run in models)), None)
                folder = self._measuring_folder(models, treatments)
                if not (failure or folder in self._started or (folder / RESULT).is_file()):
                    work = partial(
                        jobs.measure_fields,
                        *(folder, [run.folder for run in models]),
                        *(treatments.fields, list(treatments.pictured)),
                        *(plan.dataset.settings.get("diameter"), self._planner.settings.imports),
                    )
                    title = f"Measuring {len(treatments.fields)} images with {name}"
                    self._started[folder] = self._workers.submit(Job(title, folder, work))
                asked.append((name, folder, failure))
        for name, folder, failure in asked:
            outcomes[name].add(folder, failure or self._wait(folder))
        return outcomes

    def _measuring_folder(self, models: Sequence[Run], treatments: Treatments) -> Path:
        code = self._planner.sources.of_modules(*_MEASURING_CODE)
        key = digest([run.folder.name for run in models], treatments.digest, code)
        return self._planner.settings.out / "measurements" / key[:10]

    def _wait(self, folder: Path) -> str | None:
        return self._started[folder].result() if folder in self._started else None


def drop_smoke_weights(plan: Plan) -> None:
    for run in plan.all_runs if plan.smoke else ():
        (run.folder / BEST).unlink(missing_ok=True)

"""The folder that `review` was given, and the work that is going on in it."""

import logging
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from mmspore.errors import UserError
from mmspore.io.folders import absolute
from mmspore.io.results.folder import read_run
from mmspore.pipeline.germination import GerminationRun
from mmspore.pipeline.learning import Lesson, learn
from mmspore.pipeline.options import GerminationOptions
from mmspore.pipeline.run import Run
from mmspore.pipeline.stored_runs import open_run
from mmspore.reports import write_report

from .examples import Setup
from .jobs import Job
from .results import Results

log = logging.getLogger(__name__)
_RESULTS = "mmspore_results"


class Workspace:
    def __init__(self, folder: Path, out: Path | None = None, imports: Sequence[str] = ()) -> None:
        self.folder, self._imports = absolute(folder), imports
        if not self.folder.is_dir():
            raise UserError(f"{folder}: no such folder")
        self.has_setup = not read_run(self.folder)
        if out and not self.has_setup:
            raise UserError(f"{folder} holds results already, so --out has no use")
        self.out = absolute(out or self.folder / _RESULTS) if self.has_setup else self.folder
        # What writes the results, and what learns. One of each runs at a time.
        self.writing: Job | None = None
        self.learning: Job | None = None
        # Goes up whenever the page must start afresh, as after a change of model.
        self.generation = 0
        self._results: Results | None = None
        self._lock, self._stopping = threading.RLock(), threading.Event()

    @cached_property
    def setup(self) -> Setup:
        if not self.has_setup:
            raise UserError("This is a result folder. To mark examples, review the images' folder.")
        return Setup(self.folder, self.out)

    @property
    def has_results(self) -> bool:
        if self._results or not self.has_setup:
            return True
        # Results whose examples have been taken away cannot be opened, but can be made anew.
        settings = read_run(self.out).get("settings", {})
        return bool(settings) and Path(settings.get("examples") or self.out).exists()

    @property
    def results(self) -> Results:
        with self._lock:
            if self._results and not self._results.is_current():
                self._forget_results()
            if not self._results:
                if not self.has_results:
                    raise UserError("The folder has not been measured yet.")
                self._results = Results(self.out, self._imports)
            return self._results

    def status(self, since: int) -> dict[str, Any]:
        """What has changed. `since` is the last revision of the counts that the page has."""
        lesson: Lesson | None = self.learning.outcome if self.learning else None
        status: dict[str, Any] = dict(
            writing=self.writing and self.writing.view(),
            learning=self.learning and self.learning.view(),
            lesson=lesson and lesson.view(),
        )
        if self.has_results:
            results = self.results
            tallies = results.tallies
            stamps, settled = tallies.notice_edits(), tallies.settled.is_set()
            status |= dict(
                revision=tallies.revision,
                settled=settled,
                summary=tallies.summary,
                rows={n: row for n, row in list(tallies.rows.items()) if row["revision"] >= since},
                stamps=stamps,
                behind=results.is_behind(),
                can_undo=results.corrections.can_undo,
            )
        return status | dict(generation=self.generation)

    def measure(self, options: GerminationOptions) -> None:
        self._write("Measuring", lambda: GerminationRun(options), afresh=True)

    def publish(self) -> None:
        """Bring the tables, pictures and report up to the edits."""
        self._write("Writing the report", lambda: self._reopened(tables_only=False))

    def learn(self, minutes: float) -> None:
        with self._lock:
            if self.learning and self.learning.running:
                raise UserError("It is learning already.")
            self._stopping.clear()
            self.learning = Job(
                "Learning", lambda job: learn(self._reopened(), minutes, job.step, self._stopping)
            )

    def stop_learning(self) -> None:
        self._stopping.set()
        if self.learning:
            self.learning.wait()
        self.learning = None

    def adopt_model(self) -> None:
        lesson = self.learning and self.learning.outcome
        if not (lesson and lesson.is_better):
            raise UserError("There is no better model to use.")
        self._write("Measuring", lambda: self._reopened(**lesson.options), afresh=True)
        self.learning = None

    def close(self) -> None:
        """Leaves the tables in step with the edits."""
        self.stop_learning()
        if self._results:
            self._results.close()
            if self.writing:
                self.writing.wait()
            if self._results.is_current() and self._results.has_newer_edits():
                log.info("Writing your edits into the tables and the report.")
                self._reopened().publish(write_report)

    def _reopened(self, **changes: Any) -> Any:
        """A run of its own for a job, which then shares no state with the page's."""
        return open_run(self.out, imports=self._imports, **changes)

    def _write(self, title: str, make_run: Callable[[], Run], afresh: bool = False) -> None:
        def work(job: Job) -> None:
            run = make_run()
            run.on_progress = job.step
            run.publish(write_report)
            if afresh:
                self._forget_results()

        with self._lock:
            if self.writing and self.writing.running:
                raise UserError("The results are being written. Wait for that to end.")
            self.writing = Job(title, work)

    def _forget_results(self) -> None:
        with self._lock:
            if self._results:
                self._results.close()
            self._results = None
            self.generation += 1

"""A run's figures, kept in step with its edits by a thread of their own."""

import heapq
import logging
import threading
from collections import deque
from typing import Any

from mmspore.errors import UserError
from mmspore.pipeline.labelme_edits import take_corrections
from mmspore.pipeline.stored_runs import StoredRun

from .views import doubts_of, row_of, summary_of

log = logging.getLogger(__name__)
_LONGEST_QUEUE = 200


class Tallies:
    """Edits are noticed on disk, so those of another window or program are followed too."""

    def __init__(self, run: StoredRun) -> None:
        self._run = run
        self._threshold = run.source.describe().get("model", {}).get("score_threshold", 0)
        self._waiting = deque(run.source.images)
        self._stamps = run.edit_stamps()
        self._wake, self._closed, self._noticing = threading.Event(), False, threading.Lock()
        self._doubts: dict[str, list[dict[str, Any]]] = {}
        # Each image's counts, with the `revision` at which they were made.
        self.rows: dict[str, dict[str, Any]] = {}
        self.revision = 0
        self.summary: dict[str, Any] | None = None
        # Set while the figures take in every edit that has been noticed.
        self.settled = threading.Event()
        threading.Thread(target=self._follow, daemon=True).start()
        self._wake.set()

    def notice_edits(self) -> dict[str, str]:
        """Have the images whose edits changed counted again. Returns the edits' stamps."""
        with self._noticing:
            stamps = self._run.edit_stamps()
            if changed := {name for name, _ in stamps.items() ^ self._stamps.items()}:
                self._stamps = stamps
                self.settled.clear()
                self._waiting.extendleft(
                    {f for name in changed for f in self._run.frames_with(name)}
                )
                self._wake.set()
            return stamps

    def queue(self) -> list[dict[str, Any]]:
        doubts = (doubt for each in list(self._doubts.values()) for doubt in each)
        return heapq.nsmallest(_LONGEST_QUEUE, doubts, key=lambda doubt: doubt["margin"])

    def close(self) -> None:
        self._closed = True
        self._wake.set()

    def _follow(self) -> None:
        while self._wake.wait() and not self._closed:
            self._wake.clear()
            try:
                while self._waiting and not self._closed:
                    self._count(self._waiting.popleft())
                self.summary = summary_of(self._run)
            except Exception as error:
                if not isinstance(error, UserError):
                    log.exception("Counting failed")
                self.summary = dict(error=str(error))
            with self._noticing:
                self.revision += 1
                if not self._waiting:
                    self.settled.set()

    def _count(self, name: str) -> None:
        try:
            take_corrections(self._run, name)
            field, measured = self._run.recount(name)
            row = row_of(measured, self._run.edits(name))
            row["left_out"] = self._run.status(name).removeprefix("ok")
            self._doubts[name] = (
                [] if row["left_out"] else doubts_of(field, measured, self._threshold)
            )
        except UserError as error:
            self._run.failed[name], row = str(error), dict(error=str(error))
        self.rows[name] = row | dict(revision=self.revision)

"""Joining the tiles and crops of images that are being measured at the same time."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field

import numpy as np

from .runtime import Outputs


@dataclass(eq=False)
class _Request:
    batch: np.ndarray
    outcome: Future[Outputs] = field(default_factory=Future)


class Batcher:
    """Calls of one image size that arrive while `run` is busy become its next batch.

    No call waits for company, so a lone image is not slowed. A joined batch has at most
    `most_pixels`.
    """

    def __init__(self, run: Callable[[np.ndarray], Outputs], most_pixels: int) -> None:
        self._run, self._most_pixels = run, most_pixels
        self._waiting: list[_Request] = []
        self._busy = False
        self._changed = threading.Condition()

    def __call__(self, batch: np.ndarray) -> Outputs:
        request = _Request(batch)
        with self._changed:
            self._waiting.append(request)
            self._changed.wait_for(lambda: request.outcome.done() or not self._busy)
            if request.outcome.done():
                return request.outcome.result()
            self._busy, group = True, self._take_with(request)
        try:
            self._serve(group)
        finally:
            with self._changed:
                self._busy = False
                self._changed.notify_all()
        return request.outcome.result()

    def _take_with(self, first: _Request) -> list[_Request]:
        group, shape = [first], first.batch.shape[1:]
        room = self._most_pixels // (shape[0] * shape[1]) - len(first.batch)
        for other in self._waiting:
            if other is not first and other.batch.shape[1:] == shape and len(other.batch) <= room:
                group.append(other)
                room -= len(other.batch)
        self._waiting = [request for request in self._waiting if request not in group]
        return group

    def _serve(self, group: list[_Request]) -> None:
        try:
            outputs = self._run(np.concatenate([request.batch for request in group]))
        except BaseException as error:  # Every caller in the group raises it.
            for request in group:
                request.outcome.set_exception(error)
            return
        cuts = np.cumsum([len(request.batch) for request in group])[:-1]
        parts = {name: np.split(output, cuts) for name, output in outputs.items()}
        for number, request in enumerate(group):
            request.outcome.set_result({name: part[number] for name, part in parts.items()})

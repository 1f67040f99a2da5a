"""Long work, in the background, that the page can ask after."""

import itertools
import logging
import threading
from collections.abc import Callable
from typing import Any

from mmspore.errors import UserError

log = logging.getLogger(__name__)
_numbers = itertools.count(1)


class Job:
    """`work` is given the job, whose `step` it may call. What it returns is the `outcome`."""

    def __init__(self, title: str, work: Callable[["Job"], Any]) -> None:
        self.title, self.error, self.outcome, self.running = title, "", None, True
        self._number = next(_numbers)
        self._done, self._total = 0.0, 0.0
        self._thread = threading.Thread(target=self._run, args=[work], daemon=True)
        self._thread.start()

    def step(self, done: float, total: float, title: str = "") -> None:
        self._done, self._total, self.title = done, total, title or self.title

    def wait(self) -> None:
        self._thread.join()

    def view(self) -> dict[str, Any]:
        share = self._done / self._total if self._total else None
        state = dict(running=self.running, share=share, error=self.error)
        return dict(number=self._number, title=self.title, **state)

    def _run(self, work: Callable[["Job"], Any]) -> None:
        try:
            self.outcome = work(self)
        except UserError as error:
            self.error = str(error)
        except Exception as error:
            log.exception("%s failed", self.title)
            self.error = f"{type(error).__name__}: {error}. The terminal has more."
        finally:
            self.running = False

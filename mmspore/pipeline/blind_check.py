"""A person's own calls on random spores, made without seeing the model's."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any, Protocol

import numpy as np
from filelock import FileLock

from mmspore.assay.counting import Counting
from mmspore.assay.intervals import rate_interval
from mmspore.errors import UserError
from mmspore.io.files import read_text, write_json
from mmspore.io.results.folder import EDITS, ResultFolder
from mmspore.records import Field
from mmspore.records.geometry import box_iou

from .edits import MAX_BYTES, SAME_SPORE_IOU
from .sources import ImageError, Source

ANSWERS = ("germinated", "ungerminated", "not a spore", "unsure")
SAMPLE_SIZE = 100


class CountedRun(Protocol):
    """What this needs of a `GerminationRun`."""

    folder: ResultFolder
    source: Source
    counting: Counting

    def predicted(self, name: str) -> Field: ...


@dataclass
class Question:
    """A spore is known by its place, so an answer outlasts a change of model."""

    image: str
    box: list[float]
    answer: str | None = None


class BlindCheck:
    """It is a check of the model, so edits play no part in it, and it changes no count."""

    def __init__(self, run: CountedRun) -> None:
        self._run, self._path = run, run.folder.path / EDITS / "blind_check.json"
        self._lock = run.folder.private / "blind_check.lock"

    def questions(self) -> list[Question]:
        if not self._path.is_file():
            return []
        try:
            return [Question(**each) for each in json.loads(read_text(self._path, MAX_BYTES))]
        except (TypeError, ValueError) as error:
            raise UserError(f"{self._path}: cannot read it ({error})") from error

    def draw(self, spores: Mapping[str, int]) -> None:
        """Add a sample in random order, once all are answered. `spores` has each image's count."""
        with FileLock(self._lock):
            questions = self.questions()
            if any(each.answer is None for each in questions):
                return
            rng, asked = np.random.default_rng(), {(q.image, *q.box) for q in questions}
            counts = np.array(list(spores.values()), np.int64)
            size = min(len(questions) + SAMPLE_SIZE, counts.sum())
            fresh = []
            for name, share in zip(
                spores, rng.multivariate_hypergeometric(counts, size), strict=True
            ):
                if share:
                    field = self._run.predicted(name)
                    boxes = field.objects.boxes[self._run.counting(field).counted]
                    chosen = rng.permutation(boxes)[:share].tolist()
                    fresh += [Question(name, box) for box in chosen if (name, *box) not in asked]
            self._write(questions + [fresh[n] for n in rng.permutation(len(fresh))[:SAMPLE_SIZE]])

    def answer(self, index: int, answer: str) -> None:
        with FileLock(self._lock):
            questions = self.questions()
            if answer not in ANSWERS or not 0 <= index < len(questions):
                raise UserError("There is no such question or answer.")
            questions[index].answer = answer
            self._write(questions)

    def summary(self) -> dict[str, Any] | None:
        """Counts and percentages, of the spores that the present model counts too."""
        answered = [each for each in self.questions() if each.answer]
        calls = {name: self._calls(name) for name in {each.image for each in answered}}
        pairs = []
        for each in answered:
            boxes, germinated = calls[each.image]
            overlaps = box_iou(boxes, np.array(each.box))
            if each.answer != "unsure" and overlaps.max(initial=0) >= SAME_SPORE_IOU:
                pairs.append((ANSWERS.index(each.answer or ""), 1 - germinated[overlaps.argmax()]))
        if not pairs:
            return None
        person, model = np.transpose(pairs)
        agreed = rate_interval((person == model).sum(), len(pairs))
        spores = int((person < 2).sum())
        return {
            "scored": len(pairs),
            "agreed": int((person == model).sum()),
            **dict(agreement=agreed.estimate, lower=float(agreed.lower), upper=float(agreed.upper)),
            "person_rate": 100 * float((person == 0).sum()) / spores if spores else None,
            "model_rate": 100 * float((model == 0).mean()),
            "not_spores": len(pairs) - spores,
            "left_out": len(answered) - len(pairs),
        }

    def _calls(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The boxes and calls of an image's counted spores. None, if it has left the run."""
        if name in self._run.source.images and self._run.source.germinated is not None:
            with suppress(ImageError):
                spores = self._run.counting(field := self._run.predicted(name))
                return field.objects.boxes[spores.counted], spores.germinated[spores.counted]
        return np.empty((0, 4)), np.empty(0)

    def _write(self, questions: list[Question]) -> None:
        write_json(self._path, [asdict(each) for each in questions], indent=None)

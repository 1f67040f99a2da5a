"""The checkpoint file: weights and plain data, so that opening one runs no code."""

import io
import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.parse import urlparse
from urllib.request import urlopen

import numpy as np
import torch

from mmspore.engine.config.tree import widths_of
from mmspore.errors import UserError
from mmspore.inference.spec import ModelSpec
from mmspore.io.files import write_bytes
from mmspore.io.results.store import digest
from mmspore.zoo import find_weights

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    weights: dict[str, torch.Tensor]
    # None in a file that stock MMLab wrote, which has at most its class names.
    spec: ModelSpec | None
    classes: tuple[str, ...] | None = None
    config: dict[str, Any] = field(default_factory=dict)
    # Digests of the images that these weights learned from, so that no test scores them.
    training_images: tuple[str, ...] = ()
    # Optimiser, schedulers and step; only in last.pth.
    resume: dict[str, Any] | None = None

    def widths(self, assumed: dict) -> dict[str, int]:
        """Those of its narrowed layers. Bare weights are taken to be of the model `assumed`."""
        return widths_of(self.config.get("model", assumed))

    def save(self) -> None:
        assert self.spec is not None
        content = dict(
            mmspore=plain(self.spec.to_dict()),
            config=plain(self.config),
            state_dict=self.weights,
            training_images=list(self.training_images),
            resume=self.resume,
        )
        if self.spec.task != "keypoints":  # MMDetection's functions look for the classes here.
            content["meta"] = dict(dataset_meta=dict(classes=self.spec.classes))
        # PyTorch's own writer turns a full disk into an error that does not say so.
        saved = io.BytesIO()
        torch.save(content, saved)
        write_bytes(self.path, saved.getvalue())


def read_checkpoint(model: str | Path, task: str | None = None) -> Checkpoint:
    """One of ours, a shipped name, stock MMLab weights, or an Ultralytics detector; or its URL.

    A model of another `task` gives way to the companion that it names for that one.
    """
    from mmspore.models.ultralytics_import import is_ultralytics, read_ultralytics

    path = local_file(model)
    if is_ultralytics(path):
        config, weights, spec = read_ultralytics(path)
        return Checkpoint(path, weights, spec, spec.classes, dict(model=config))
    content = load_plain(path)
    weights = content.get("state_dict", content)
    if "mmspore" not in content:
        meta = content.get("meta", {})
        classes = meta.get("dataset_meta", {}).get("classes") or meta.get("CLASSES")  # MMDet 2
        return Checkpoint(path, weights, None, classes and tuple(classes))
    spec = ModelSpec.from_dict(content["mmspore"], path)
    if task and task != spec.task and (companion := spec.companions.get(task)):
        log.info("For this config, %s stands in for %s", companion, model)
        return read_checkpoint(companion)
    images = tuple(content["training_images"])
    return Checkpoint(
        path, weights, spec, spec.classes, content["config"], images, content["resume"]
    )


def local_file(model: str | Path) -> Path:
    """A URL is downloaded once, to where PyTorch keeps pretrained weights."""
    address = str(model)
    if not address.startswith(("http://", "https://")):
        return find_weights(model, ".pth")
    # Many addresses end in the same best.pth.
    folder = Path(torch.hub.get_dir(), "checkpoints", digest(address)[:8])
    path = folder / (Path(urlparse(address).path).name or "weights.pth")
    if not path.is_file():
        try:
            with urlopen(address, timeout=60) as response:
                write_bytes(path, response.read())
        except (OSError, HTTPException) as error:
            raise UserError(f"{address} could not be downloaded ({error})") from error
    return path


def load_plain(path: Path) -> dict[str, Any]:
    try:
        return dict(torch.load(path, map_location="cpu", weights_only=True))
    except Exception as error:  # A damaged pickle can raise anything.
        raise UserError(
            f"{path}: refused. It is not a checkpoint, is damaged, or would run code when loaded."
        ) from error


def plain(value: Any) -> Any:
    """A config as numbers, text and containers. A class becomes its registered name."""
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return (list if isinstance(value, list) else tuple)(plain(item) for item in value)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if value is None or isinstance(value, str | int | float):
        return value
    return getattr(value, "__name__", str(value))

"""Putting a checkpoint's weights into a model: all of them, or all that new classes leave valid."""

import logging
from collections.abc import Collection, Sequence

from torch import nn

from mmspore.engine.config.tree import with_classes, without_pretraining
from mmspore.errors import UserError
from mmspore.records import class_key
from mmspore.registry import MODELS

from .files import Checkpoint

log = logging.getLogger(__name__)


def load_weights(model: nn.Module, checkpoint: Checkpoint, fresh: Collection[str] = ()) -> None:
    """Every tensor but those named in `fresh` must be there, with its shape, and no other."""
    own = model.state_dict()
    stored = {name: value for name, value in checkpoint.weights.items() if name not in fresh}
    wanted = {name: value.shape for name, value in own.items() if name not in fresh}
    shapes = {name: getattr(value, "shape", None) for name, value in stored.items()}
    misfits = sorted(
        name
        for name in wanted.keys() | shapes.keys()
        if wanted.get(name) != shapes.get(name) and not name.endswith("num_batches_tracked")
    )
    if misfits:
        raise UserError(
            f"{checkpoint.path} does not fit the config's model: {len(misfits)} tensors are "
            f"missing, extra or of another shape, such as {misfits[0]}.{_own_backbone(checkpoint)}"
        )
    model.load_state_dict(stored, strict=False)


def transfer_weights(
    model: nn.Module, config: dict, classes: Sequence[str], checkpoint: Checkpoint
) -> None:
    """Fine-tuning: classes match by name, and only layers that depend on them start afresh."""
    before = [class_key(name) for name in checkpoint.classes or classes]
    after = [class_key(name) for name in classes]
    if before == after:
        load_weights(model, checkpoint)
        return

    own, fresh = model.state_dict(), set()
    # Building the model for other numbers of classes shows which tensors depend on them.
    for count in {len(before), len(after) + 1}:
        other = MODELS.build(with_classes(without_pretraining(config), count)).state_dict()
        fresh |= {name for name, value in other.items() if value.shape != own[name].shape}
    load_weights(model, checkpoint, fresh)
    shared = [key for key in after if key in before]
    for name in fresh & checkpoint.weights.keys():
        stored = checkpoint.weights[name]
        if (len(own[name]), *stored.shape) == (len(after), len(before), *own[name].shape[1:]):
            for key in shared:
                own[name][after.index(key)] = stored[before.index(key)]
    layers = sorted({name.rpartition(".")[0] for name in fresh})
    log.info(
        "The classes change from %s to %s. Re-initialised, but for rows of shared classes: %s",
        ", ".join(checkpoint.classes or ()),
        ", ".join(classes),
        ", ".join(layers) or "nothing",
    )


def _own_backbone(checkpoint: Checkpoint) -> str:
    backbone = checkpoint.config.get("model", {}).get("backbone")
    return (
        f"\nUse the config that it was trained with; its backbone is {backbone}."
        if backbone
        else ""
    )

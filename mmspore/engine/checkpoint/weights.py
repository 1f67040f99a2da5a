"""Putting a checkpoint's weights into a model: all of them, or every layer that fits."""

import logging
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from torch import Tensor, nn

from mmspore.engine.config.tree import with_classes, without_pretraining
from mmspore.errors import UserError
from mmspore.records import class_key
from mmspore.registry import MODELS

from .files import Checkpoint

log = logging.getLogger(__name__)


def load_weights(model: nn.Module, checkpoint: Checkpoint) -> None:
    """Every tensor must be there, with its shape, and no other."""
    if misfits := _misfits(model.state_dict(), checkpoint.weights):
        raise UserError(
            f"{checkpoint.path} does not fit the config's model: {len(misfits)} layers are "
            f"missing, extra or of another shape, such as {min(misfits)}.{_advice(checkpoint)}"
        )
    model.load_state_dict(checkpoint.weights, strict=False)


def load_fitting_layers(
    model: nn.Module, checkpoint: Checkpoint, fresh: Collection[str] = ()
) -> bool:
    """Load the layers of the same name and shape, but for `fresh`. True if that is all of them."""
    own, stored = model.state_dict(), checkpoint.weights
    misfits = _misfits(own, stored) | set(fresh)
    loaded = {k: v for k, v in stored.items() if k in own and _layer_of(k) not in misfits}
    if _size(loaded) < min(_size(own), _size(stored)) / 2 or not loaded:
        raise UserError(
            f"{checkpoint.path} is of another network: under half of its weights fit the "
            f"config's model.{_advice(checkpoint)}"
        )
    model.load_state_dict(loaded, strict=False)
    new = [layer for layer in dict.fromkeys(map(_layer_of, own)) if layer in misfits]
    unused = _size(stored) - _size(loaded)
    log.info(
        "Loaded %d%% of the model's weights from %s%s. New: %s.",
        100 * _size(loaded) // _size(own),
        checkpoint.path.name,
        f", leaving {unused / _size(stored):.0%} of that file unused" if unused else "",
        _summary(new) or "nothing",
    )
    return not new


def transfer_weights(
    model: nn.Module, config: dict, classes: Sequence[str], checkpoint: Checkpoint
) -> bool:
    """Fine-tuning, in which classes match by name. True if no layer is new."""
    before = [class_key(name) for name in checkpoint.classes or classes]
    after = [class_key(name) for name in classes]
    if before == after:
        return load_fitting_layers(model, checkpoint)

    # Building the model for another number of classes shows which tensors depend on them.
    own = model.state_dict()
    other = MODELS.build(with_classes(without_pretraining(config), len(after) + 1)).state_dict()
    fresh = {name for name, value in other.items() if value.shape != own[name].shape}
    load_fitting_layers(model, checkpoint, set(map(_layer_of, fresh)))
    shared = [key for key in after if key in before]
    for name in fresh & checkpoint.weights.keys():
        stored = checkpoint.weights[name]
        if (len(own[name]), *stored.shape) == (len(after), len(before), *own[name].shape[1:]):
            for key in shared:
                own[name][after.index(key)] = stored[before.index(key)]
    return False


def _layer_of(tensor: str) -> str:
    return tensor.rpartition(".")[0]


def _misfits(own: Mapping[str, Tensor], stored: Mapping[str, Tensor]) -> set[str]:
    return {
        _layer_of(name)
        for name in own.keys() | stored.keys()
        if getattr(own.get(name), "shape", None) != getattr(stored.get(name), "shape", None)
        and not name.endswith("num_batches_tracked")
    }


def _size(weights: Mapping[str, Tensor]) -> int:
    return sum(value.numel() for value in weights.values() if isinstance(value, Tensor))


def _summary(layers: Sequence[str]) -> str:
    """A few by name, or else how many each of the model's parts has."""
    if len(layers) <= 3:
        return ", ".join(layers)
    counts = Counter(layer.partition(".")[0] for layer in layers)
    return ", ".join(f"{count} layers of {part}" for part, count in counts.items())


def _advice(checkpoint: Checkpoint) -> str:
    if backbone := checkpoint.config.get("model", {}).get("backbone"):
        return f"\nUse the config that it was trained with; its backbone is {backbone}."
    return ""

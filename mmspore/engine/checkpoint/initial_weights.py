"""The weights that a new run starts from."""

import logging
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from mmengine.dist import broadcast
from torch import nn

from mmspore.engine.config.tree import widths_of, with_widths, without_pretraining
from mmspore.models.narrowing import narrow
from mmspore.registry import MODELS

from .files import Checkpoint
from .weights import transfer_weights

log = logging.getLogger(__name__)
SAMPLE_BATCHES = 3


def start_weights(
    model: nn.Module,
    config: dict,
    classes: Sequence[str],
    checkpoint: Checkpoint | None,
    batches: Iterable[Any],
) -> bool:
    """Those of `checkpoint`, or else the config's own. Wider ones are narrowed to fit `model`.

    True if the checkpoint filled every layer, so that the model can already be of use.
    """
    widths = widths_of(config)
    if checkpoint:
        before = checkpoint.widths(config)
    else:  # Of random channels, any will do.
        before = widths if config == without_pretraining(config) else {}
    if widths == before:
        return checkpoint is not None and transfer_weights(model, config, classes, checkpoint)
    config = with_widths(config, before)
    wide = MODELS.build(config)
    wide.init_weights()
    whole = checkpoint is not None and transfer_weights(wide, config, classes, checkpoint)
    _narrow_on_samples(wide.train(), widths, islice(batches, SAMPLE_BATCHES))
    model.load_state_dict(wide.state_dict())
    for values in model.state_dict().values():
        broadcast(values)  # Each rank has judged by other samples.
    log.info("Narrowed %d layers, to the channels that matter most in these images", len(widths))
    return whole


def _narrow_on_samples(model: nn.Module, widths: dict[str, int], batches: Iterable[Any]) -> None:
    inputs = [model.data_preprocessor(batch, True)["inputs"] for batch in batches]
    backbone = next(part for part in model.modules() if hasattr(part, "narrow_to"))
    narrow(backbone, widths, lambda: [model.backbone(images) for images in inputs])

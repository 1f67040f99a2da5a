"""`checkpoint="timm://NAME"` in the `init_cfg` of a stock backbone with timm's layer names."""

import timm
from mmengine.runner import CheckpointLoader
from torch import Tensor

from mmspore.errors import UserError


@CheckpointLoader.register_scheme(prefixes="timm://")
def load_from_timm(address: str, map_location: str | None = None) -> dict[str, Tensor]:
    name = address.removeprefix("timm://")
    try:
        return timm.create_model(name, pretrained=True, num_classes=0).state_dict()
    except Exception as error:  # The hub client's errors share no narrower class.
        raise UserError(
            f"{address} could not be downloaded ({type(error).__name__}).\nStart from a checkpoint "
            "(--load-from FILE), or at random (--cfg-options model.backbone.init_cfg=None)."
        ) from error

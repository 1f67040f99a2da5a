"""Any timm network as a backbone."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import timm
from torch import Tensor, nn

from mmspore.errors import UserError
from mmspore.models.narrowing import narrow
from mmspore.models.staged import StagedModule
from mmspore.registry import MODELS


@MODELS.register_module()
class TimmBackbone(StagedModule):
    """The maps at `out_indices` of a timm model. Other arguments go to `timm.create_model`.

    `stages` keeps only that many of the model's `blocks`, for the EfficientNet and MobileNet
    families, which timm would otherwise run to their end. `frozen` names child modules whose
    weights stay as they are, though their statistics adapt. For `frozen_stages`, a stage ends at
    each of timm's maps. `narrow_to` gives the named convolutions fewer output channels.
    """

    def __init__(
        self,
        model_name: str,
        out_indices: Sequence[int],
        pretrained: bool = False,
        stages: int | None = None,
        frozen: Sequence[str] = (),
        narrow_to: Mapping[str, int] | None = None,
        frozen_stages: int = -1,
        norm_eval: bool = False,
        init_cfg: dict | None = None,
        **options: Any,
    ) -> None:
        super().__init__(None, frozen_stages, norm_eval, init_cfg)
        self.arguments = dict(options, features_only=True, out_indices=tuple(out_indices))
        self.model_name, self.pretrained = model_name, pretrained
        self.body = timm.create_model(model_name, **self.arguments)
        if stages is not None:
            self.body.blocks = self.body.blocks[:stages]
        self.narrow_to = narrow_to or {}
        narrow(self, self.narrow_to)
        for name in frozen:
            self.body.get_submodule(name).requires_grad_(False)
        if frozen_stages >= 0:
            self.freeze(*self._stages())

    def _stages(self) -> list[list[nn.Module | nn.Parameter]]:
        # timm joins the names of the layers that it flattens with underscores.
        layers = {f"{name}.".replace(".", "_"): part for name, part in self.body.named_modules()}
        stages, names = [], list(layers)[1:]
        for info in self.body.feature_info.info:
            prefix = f"{info['module']}.".replace(".", "_")
            if ends := [place + 1 for place, name in enumerate(names) if name.startswith(prefix)]:
                parts = [layers[name] for name in names[: ends[-1]]]
                norms = [part for part in parts if isinstance(part, nn.BatchNorm2d)]
                stages.append([*norms, *(w for part in parts for w in part.parameters(False))])
        return stages

    def init_weights(self) -> None:
        """Download only here, so that running or fine-tuning a checkpoint needs no network."""
        if self.init_cfg:
            super().init_weights()
        if self.init_cfg or not self.pretrained:
            return
        # timm warns of the classifier's weights, which a backbone has no use for.
        logging.getLogger("timm.models._builder").setLevel(logging.ERROR)
        try:
            source = timm.create_model(self.model_name, pretrained=True, **self.arguments)
        except Exception as error:  # The hub client's errors share no narrower class.
            raise UserError(
                f"the pretrained weights {self.model_name} could not be downloaded "
                f"({type(error).__name__}).\nStart from a shipped model (--load-from fusarium), "
                "or from random weights (--cfg-options model.backbone.pretrained=False)."
            ) from error
        narrow(nn.ModuleDict(dict(body=source)), self.narrow_to)
        weights = source.state_dict()
        self.body.load_state_dict({name: weights[name] for name in self.body.state_dict()})

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.body(images))

"""The arguments that MMLab's backbones and necks have in common."""

from collections.abc import Sequence
from typing import Self

from mmengine.model import BaseModule
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from mmspore.errors import UserError


class StagedModule(BaseModule):
    """A backbone or neck whose `forward` gives a tuple of maps, of which `out_indices` go on.

    `frozen_stages=N` keeps the weights and statistics of stages 0 to N as they are; stage 0 is a
    backbone's stem, or the whole of a neck. `norm_eval` keeps every BatchNorm's statistics.
    A subclass calls `freeze` once its layers exist.
    """

    def __init__(
        self,
        out_indices: Sequence[int] | None = None,
        frozen_stages: int = -1,
        norm_eval: bool = False,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        self.out_indices, self.frozen_stages, self.norm_eval = out_indices, frozen_stages, norm_eval
        self._frozen: list[nn.Module] = []
        if out_indices is not None:
            self.register_forward_hook(_chosen_maps)

    def freeze(self, *stages: Sequence[nn.Module | nn.Parameter]) -> None:
        """`stages` lists the parts of each. Without any, the module is a single stage."""
        stages = stages or ([*self.children()],)
        if not -1 <= self.frozen_stages < len(stages):
            raise UserError(
                f"frozen_stages={self.frozen_stages}: {type(self).__name__} takes -1 to "
                f"{len(stages) - 1}"
            )
        parts = [part for stage in stages[: self.frozen_stages + 1] for part in stage]
        self._frozen = [part for part in parts if isinstance(part, nn.Module)]
        for part in parts:
            part.requires_grad_(False)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        norms = [m for m in self.modules() if isinstance(m, _BatchNorm)] if self.norm_eval else []
        for part in (*self._frozen, *norms):
            part.eval()
        return self


def _chosen_maps(module: StagedModule, _: tuple, maps: Sequence[Tensor]) -> tuple[Tensor, ...]:
    try:
        return tuple(maps[index] for index in module.out_indices or ())
    except IndexError as error:
        raise UserError(
            f"out_indices={module.out_indices}: {type(module).__name__} gives {len(maps)} maps"
        ) from error

"""One refinement stage of DiffusionDet."""

from mmdet.models.layers import DynamicConv
from mmdet.models.task_modules.coders.delta_xywh_bbox_coder import delta2bbox
from mmengine.model import bias_init_with_prob
from timm.layers import Mlp
from torch import Tensor, nn

# The time embedding is this many times as wide as a box's feature.
TIME_WIDTH = 4
_DELTA_STDS = (0.5, 0.5, 1, 1)
_CLASS_PRIOR = 0.01


class DiffusionStage(nn.Module):
    """Boxes attend to each other, read their own RoIs, and are classified and moved."""

    def __init__(
        self, num_classes: int, channels: int, heads: int, dynamic_channels: int, ffn_channels: int
    ) -> None:
        super().__init__()
        self.attention = nn.MultiheadAttention(channels, heads, batch_first=True)
        self.dynamic = DynamicConv(channels, dynamic_channels)
        self.ffn = Mlp(channels, ffn_channels, act_layer=nn.ReLU)
        self.norms = nn.ModuleList(nn.LayerNorm(channels) for _ in range(3))
        self.timing = nn.Sequential(nn.SiLU(), nn.Linear(TIME_WIDTH * channels, 2 * channels))
        self.classify = _tower(channels, layers=1, outputs=num_classes)
        self.move = _tower(channels, layers=3, outputs=4)
        for weights in self.parameters():
            if weights.ndim > 1:
                nn.init.xavier_uniform_(weights)
        nn.init.constant_(self.classify[-1].bias, bias_init_with_prob(_CLASS_PRIOR))
        # Six random moves in a row would throw the boxes far out of the image.
        nn.init.normal_(self.move[-1].weight, std=0.001)
        nn.init.zeros_(self.move[-1].bias)

    def forward(
        self, boxes: Tensor, rois: Tensor, features: Tensor | None, time: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Class logits, moved boxes and features, each (B, N, ...).

        `boxes` are (B, N, 4), `rois` (B · N, C, 7, 7) and `time` (B, TIME_WIDTH · C).
        `features` (B, N, C) come from the stage before, if there is one.
        """
        x = rois.mean((2, 3)).unflatten(0, boxes.shape[:2]) if features is None else features
        x = self.norms[0](x + self.attention(x, x, x, need_weights=False)[0])
        x = self.norms[1](x + self.dynamic(x.flatten(0, 1), rois).view_as(x))
        x = self.norms[2](x + self.ffn(x))
        scale, shift = self.timing(time)[:, None].chunk(2, -1)
        timed = x * (1 + scale) + shift
        deltas = self.move(timed).float()
        moved = delta2bbox(boxes.flatten(0, 1), deltas.flatten(0, 1), stds=_DELTA_STDS)
        return self.classify(timed).float(), moved.view_as(boxes), x


def _tower(channels: int, layers: int, outputs: int) -> nn.Sequential:
    tower = nn.Sequential()
    for _ in range(layers):
        tower.extend([nn.Linear(channels, channels, bias=False), nn.LayerNorm(channels), nn.ReLU()])
    return tower.append(nn.Linear(channels, outputs))

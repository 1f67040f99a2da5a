"""Batched augmentations of light and colour. They pass any targets through, so they also serve
as `batch_augments` of MMPose's preprocessor when it scales images to 0-1."""

from typing import TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmspore.models.tensors import constant, full_precision
from mmspore.registry import MODELS

from .geometric import uniform

Targets = TypeVar("Targets")


@MODELS.register_module()
class BatchHSV(nn.Module):
    """Multiplies hue, saturation and value, each by a uniform 1 ± its gain."""

    def __init__(self, gains: tuple[float, float, float] = (0.015, 0.7, 0.4)) -> None:
        super().__init__()
        self.gains = gains

    def forward(self, images: Tensor, targets: Targets) -> tuple[Tensor, Targets]:
        red, green, blue = images.unbind(1)
        value = torch.maximum(torch.maximum(red, green), blue)
        chroma = value - torch.minimum(torch.minimum(red, green), blue)
        hue = torch.where(value == green, blue - red + 2 * chroma, red - green + 4 * chroma)
        hue = torch.where(value == red, green - blue, hue).div_(6 * chroma.clamp(min=1e-6))
        hue = hue.add_(1).frac_()  # in turns
        hue_by, saturation_by, value_by = (uniform(images, 1 - g, 1 + g, 1, 1) for g in self.gains)
        saturation = chroma.div_(value.clamp(min=1e-6)).mul_(saturation_by).clamp_(max=1)
        value = value.mul_(value_by).clamp_(max=1)
        # A channel is at its lowest within a sixth of a turn of its complement's hue.
        turn = hue.mul_(hue_by)[:, None] + constant(images, [5 / 6, 3 / 6, 1 / 6]).view(3, 1, 1)
        dip = turn.frac_().sub_(1 / 3).abs_().mul_(6).sub_(2).clamp_(-1, 0)
        return dip.mul_((saturation * value)[:, None]).add_(value[:, None]), targets


@MODELS.register_module()
class BatchLighting(nn.Module):
    """What differs between microscopes: exposure, contrast, colour, focus and sensor noise.

    The first four give ranges of 1 ± the value; `blur` is the share of images softened, and
    `noise` the largest standard deviation, on the 0-1 scale.
    """

    def __init__(
        self,
        brightness: float = 0,
        contrast: float = 0,
        saturation: float = 0,
        cast: float = 0,
        blur: float = 0,
        noise: float = 0,
    ) -> None:
        super().__init__()
        self.ranges = (brightness, contrast, saturation)
        self.cast, self.blur, self.noise = cast, blur, noise

    def forward(self, images: Tensor, targets: Targets) -> tuple[Tensor, Targets]:
        brightness, contrast, saturation = (
            uniform(images, 1 - spread, 1 + spread, 1, 1) for spread in self.ranges
        )
        gain = brightness * uniform(images, 1 - self.cast, 1 + self.cast, 3, 1)
        # All four are one colour matrix and offset an image, so the pixels are passed over once.
        mix = gain * (saturation * torch.eye(3, device=images.device) + (1 - saturation) / 3)
        with full_precision(images):
            offset = (1 - contrast) * (mix @ images[..., ::8, ::8].mean((2, 3))[..., None])
            images = torch.baddbmm(offset, contrast * mix, images.flatten(2)).view(images.shape)
        if softened := round(self.blur * len(images)):
            # Batches are shuffled, so the first images are a random choice.
            sharp = images[:softened]
            sharp.lerp_(_box_blur(sharp), uniform(sharp, 0.3, 1, 1, 1, 1))
        if self.noise:
            # One pattern for the batch: drawing normals costs more than the rest together.
            pattern = torch.randn_like(images[:1])
            images = images.addcmul_(pattern, uniform(images, 0, self.noise, 1, 1, 1))
        # MMPose's preprocessor passes this on as it is, and convolutions are quickest so.
        return images.clamp_(0, 1).contiguous(memory_format=torch.channels_last), targets


def _box_blur(images: Tensor) -> Tensor:
    """The mean over 3 × 3, in a tenth of the time that pooling takes on a CPU."""
    padded = F.pad(images, (1, 1, 1, 1), mode="replicate")
    rows = padded[:, :, :-2] + padded[:, :, 1:-1] + padded[:, :, 2:]
    return (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]) / 9

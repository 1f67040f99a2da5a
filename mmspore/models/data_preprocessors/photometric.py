"""Batched augmentations of light and colour. They pass any targets through, so they also serve
as `batch_augments` of MMPose's preprocessor when it scales images to 0-1."""

from typing import TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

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
        span = chroma.clamp(min=1e-6)
        hue = torch.where(value == green, (blue - red) / span + 2, (red - green) / span + 4)
        hue = torch.where(value == red, (green - blue) / span % 6, hue)  # in sixths of a turn
        hue_by, saturation_by, value_by = (uniform(images, 1 - g, 1 + g, 1, 1) for g in self.gains)
        saturation = (chroma / value.clamp(min=1e-6) * saturation_by).clamp(max=1)[:, None]
        value = (value * value_by).clamp(max=1)[:, None]
        sector = ((hue * hue_by)[:, None] + images.new_tensor([5, 3, 1]).view(3, 1, 1)) % 6
        return value * (1 - saturation * torch.minimum(sector, 4 - sector).clamp(0, 1)), targets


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
        offset = (1 - contrast) * (mix @ images[..., ::8, ::8].mean((2, 3))[..., None])
        pixels = images.permute(0, 2, 3, 1).flatten(1, 2)
        pixels = torch.baddbmm(offset.mT, pixels, (contrast * mix).mT)
        images = pixels.unflatten(1, images.shape[2:]).permute(0, 3, 1, 2)
        if softened := round(self.blur * len(images)):
            # Batches are shuffled, so the first images are a random choice.
            sharp = images[:softened]
            soft = F.avg_pool2d(sharp, 3, stride=1, padding=1, count_include_pad=False)
            images[:softened] = sharp.lerp(soft, uniform(sharp, 0.3, 1, 1, 1, 1))
        if self.noise:
            # One pattern for the batch: drawing normals costs more than the rest together.
            pattern = torch.randn_like(images[:1])
            images = images.addcmul_(pattern, uniform(images, 0, self.noise, 1, 1, 1))
        return images.clamp_(0, 1), targets

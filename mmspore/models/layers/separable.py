"""The convolution and the normalisation of EfficientDet's neck and head."""

from torch import nn


class SeparableConv(nn.Sequential):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.depthwise = nn.Conv2d(inputs, inputs, 3, padding=1, groups=inputs, bias=False)
        self.pointwise = nn.Conv2d(inputs, outputs, 1)


def batch_norm(channels: int, momentum: float) -> nn.Module:
    return nn.BatchNorm2d(channels, eps=1e-3, momentum=momentum)

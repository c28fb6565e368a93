"""The Wide ResNet that every method trains."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from grid_pipeline.learning.ssl.activation import Activation

STEM_FILTERS = 16


def _convolution(inputs: int, outputs: int, rows: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, (rows, 3), stride, padding=(rows // 2, 1), bias=False)


class Block(nn.Module):
    """Two convolutions, each after its batch norm and activation, added to the input."""

    def __init__(self, inputs: int, outputs: int, kernel_rows: int, stride: int) -> None:
        super().__init__()
        self.activation = Activation(inputs)
        self.residual = nn.Sequential(
            _convolution(inputs, outputs, kernel_rows, stride),
            Activation(outputs),
            _convolution(outputs, outputs, kernel_rows),
        )
        self.shortcut = None
        if inputs != outputs:
            self.shortcut = nn.Conv2d(inputs, outputs, 1, stride, bias=False)

    def forward(self, maps: Tensor) -> Tensor:
        activated = self.activation(maps)
        return self.residual(activated).add_(self.shortcut(activated) if self.shortcut else maps)


class WideResNet(nn.Module):
    """WRN-depth-width. Images one row high get kernels one row high."""

    def __init__(
        self, *, channels: int, rows: int, classes: int, depth: int, width: int, stem_stride: int
    ) -> None:
        super().__init__()
        kernel_rows = 1 if rows == 1 else 3
        layers: list[nn.Module] = [_convolution(channels, STEM_FILTERS, kernel_rows, stem_stride)]
        inputs = STEM_FILTERS
        for group in range(3):
            outputs = STEM_FILTERS * width * 2**group
            for block in range((depth - 4) // 6):
                stride = 2 if group > 0 and block == 0 else 1
                layers.append(Block(inputs, outputs, kernel_rows, stride))
                inputs = outputs
        self.backbone = nn.Sequential(*layers, Activation(inputs))
        self.head = nn.Linear(inputs, classes)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Logits and the pooled features behind them, in float32."""
        maps = self.backbone(images.contiguous(memory_format=torch.channels_last))
        features = functional.adaptive_avg_pool2d(maps, 1).flatten(1).float()
        with torch.autocast(images.device.type, enabled=False):
            return self.head(features), features

"""The encoder's layers, on activations laid out as (time, window, channel).

In that layout convolutions run at the rate of a matrix product, and pooling compares whole
contiguous planes. The results are those of Conv1d, BatchNorm1d, ReLU and MaxPool1d.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from grid_pipeline.learning.runtime import fast_dtype

SAME_WIDTH_INTEGERS = {torch.bfloat16: torch.int16, torch.float32: torch.int32}


class Block(nn.Module):
    """Convolution, batch norm, ReLU and max-pool."""

    def __init__(self, inputs: int, outputs: int, kernel: int) -> None:
        super().__init__()
        self.conv = nn.Conv1d(inputs, outputs, kernel)
        self.norm = nn.BatchNorm1d(outputs)
        # Batch norm cancels the bias, so its gradient is zero and not worth computing.
        self.conv.get_parameter("bias").requires_grad_(False)

    def forward(self, activations: Tensor) -> Tensor:
        if not self.training:
            weight, bias = self.folded(self.norm.running_mean, self.norm.running_var)
            return PoolRelu.apply(convolve(activations, weight, bias))
        filtered = convolve(activations, self.conv.weight, self.conv.get_parameter("bias"))
        return PoolRelu.apply(self.norm(filtered.flatten(0, 1)).view_as(filtered))

    def folded(self, mean: Any, variance: Any) -> tuple[Tensor, Tensor]:
        """Weight and bias of one convolution that also normalises by these statistics."""
        gain = self.norm.weight * (variance + self.norm.eps).rsqrt()
        return self.conv.weight * gain[:, None, None], self.norm.bias + gain * (
            self.conv.bias - mean
        )


class FirstBlock(Block):
    """A block on one channel, given as (window, time).

    Its batch statistics follow from the covariance of the few taps, so batch norm folds into the
    convolution in training too, and the whole is one matrix product.
    """

    def forward(self, activations: Tensor) -> Tensor:
        count, length = activations.shape
        kernel = self.conv.kernel_size[0]
        padded = functional.pad(activations.T, (0, 0, kernel // 2, kernel // 2))
        delayed = [padded[tap : tap + length] for tap in range(kernel)]
        taps = torch.stack([*delayed, padded.new_ones(length, count)]).flatten(1)
        if self.training:
            weight, bias = self.folded(*self.batch_statistics(taps))
        else:
            weight, bias = self.folded(self.norm.running_mean, self.norm.running_var)
        dtype = fast_dtype(taps.device)
        matrix = torch.cat([weight[:, 0].T, bias[None]])
        return PoolRelu.apply((taps.to(dtype).T @ matrix.to(dtype)).view(length, count, -1))

    def batch_statistics(self, taps: Tensor) -> tuple[Tensor, Tensor]:
        samples = taps.shape[1]
        tap_means = taps[:-1].mean(1)
        centred = taps[:-1] - tap_means[:, None]
        weight = self.conv.weight[:, 0]
        mean = weight @ tap_means + self.conv.get_parameter("bias")
        variance = (weight @ (centred @ centred.T / samples) * weight).sum(1).clamp(min=0)
        norm: Any = self.norm
        norm.running_mean.lerp_(mean.detach(), norm.momentum)
        norm.running_var.lerp_(variance.detach() * samples / (samples - 1), norm.momentum)
        return mean, variance


def convolve(activations: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Filter along time, keeping the length: a 2-D convolution of one channels-last image."""
    image = activations[None].permute(0, 3, 1, 2)
    kernel = weight[..., None].to(image.dtype, memory_format=torch.channels_last)
    padding = (weight.shape[2] // 2, 0)
    filtered = functional.conv2d(image, kernel, bias.to(image.dtype), padding=padding)
    return filtered.permute(0, 2, 3, 1).squeeze(0)


class PoolRelu(torch.autograd.Function):
    """The largest of zero and each pair of time steps, with no table of indices."""

    @staticmethod
    def forward(context: Any, activations: Tensor) -> Tensor:
        # Positive floats order as their bits do, and integers compare with no conversion.
        bits = activations.view(SAME_WIDTH_INTEGERS[activations.dtype])
        pooled = torch.maximum(bits[:-1:2], bits[1::2]).clamp_(min=0).view(activations.dtype)
        context.save_for_backward(activations, pooled)
        return pooled

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        activations, pooled = context.saved_tensors
        where_positive = torch.ops.aten.threshold_backward
        passed = where_positive(gradients[0], pooled, 0)
        spread = torch.empty_like(activations)
        spread[-1] = 0
        first, second = spread[:-1:2], spread[1::2]
        torch.sub(activations[1::2], activations[:-1:2], out=second)
        where_positive(passed, second, 0, grad_input=second)
        torch.sub(passed, second, out=first)
        return spread

"""A batch's passes split among the CPU's threads, as they would be among several GPUs.

Batch norm sees one shard at a time, and the first shard keeps the running statistics. The split
follows from the size of the batch alone, so the number of cores changes no result.
"""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from grid_pipeline.learning.runtime import autocast
from grid_pipeline.parallel import Workers

IMAGES_PER_SHARD = 64
FEWEST_IMAGES_TO_SPLIT = 64
LEAST_WORK_TO_SPLIT = 10**9
"""Pixels times weights. With less, the threads mostly wait for one another's turn at Python."""


class Sharded:
    """The network in training, called as the network itself is."""

    def __init__(self, network: nn.Module, team: Workers) -> None:
        self.network, self.team = network, team
        self.weights = list(network.parameters())
        self.untracked = copy.deepcopy(network, {id(weight): weight for weight in self.weights})
        for layer in self.untracked.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.track_running_stats = False

    def shard_count(self, images: Tensor) -> int:
        work = images[:, 0].numel() * sum(weight.numel() for weight in self.weights)
        if not images.is_cpu or len(images) < FEWEST_IMAGES_TO_SPLIT or work < LEAST_WORK_TO_SPLIT:
            return 1
        return 2 * max(1, len(images) // (2 * IMAGES_PER_SHARD))

    def __call__(self, images: Tensor) -> tuple[Tensor, Tensor]:
        count, needs_gradient = self.shard_count(images), torch.is_grad_enabled()

        def forward(index: int) -> tuple[Tensor, Tensor]:
            network = self.network if index == 0 else self.untracked
            with torch.set_grad_enabled(needs_gradient), autocast(images.device):
                return network(images[index::count])  # each shard gets some of every kind of view

        if count == 1:
            return forward(0)
        return _Join.apply(self.team, self.team.map(forward, range(count)), *self.weights)


class _Join(torch.autograd.Function):
    """The shards' outputs in the batch's order. Their graphs are taken back side by side."""

    @staticmethod
    def forward(context: Any, team: Workers, shards: list, *weights: Tensor) -> tuple[Tensor, ...]:
        context.team, context.shards, context.weights = team, shards, weights
        joined = []
        for parts in zip(*shards, strict=True):
            whole = parts[0].new_empty(sum(map(len, parts)), parts[0].shape[1])
            for index, part in enumerate(parts):
                whole[index :: len(parts)] = part
            joined.append(whole)
        return tuple(joined)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        count = len(context.shards)

        def backward(index: int) -> tuple[Tensor, ...]:
            given = [gradient[index::count] for gradient in gradients]
            return torch.autograd.grad(context.shards[index], context.weights, given)

        total, *others = context.team.map(backward, range(count))
        for other in others:
            torch._foreach_add_(total, other)
        return None, None, *total

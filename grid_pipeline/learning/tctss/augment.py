"""Random views of frequency windows, drawn for each window on whole batches."""

import torch
from torch import Tensor

from grid_pipeline.settings.tctss import EncoderSettings

SEGMENT_LENGTH = 3
"""Long segments would leave large steps at their joins, and teach the encoder to ignore trips."""


def augment(windows: Tensor, settings: EncoderSettings, generator: torch.Generator) -> Tensor:
    """One view of each row of deviations in hertz."""
    count, length = windows.shape

    def uniform(limit: float) -> Tensor:
        return torch.empty(count, 1).uniform_(-limit, limit, generator=generator)

    if settings.warp:
        windows = warp(windows, uniform(settings.warp))
    windows = shift(windows, uniform(settings.shift * length).round().long())
    if settings.permutation:
        places = torch.arange(length // SEGMENT_LENGTH)
        luck = torch.rand(count, len(places), generator=generator)
        windows = permute(windows, (places + (settings.permutation + 1) * luck).argsort())
    noise = torch.randn(count, length, generator=generator).mul_(settings.noise_hz)
    return noise.addcmul_(windows, 1 + uniform(settings.scaling))


def shift(windows: Tensor, delays: Tensor) -> Tensor:
    """Delay each row. The edge value fills the space, so that no step is invented."""
    length = windows.shape[1]
    return windows.gather(1, (torch.arange(length) - delays).clamp_(0, length - 1))


def permute(windows: Tensor, order: Tensor) -> Tensor:
    """Put each row's segments in the given order. Samples left over stay at the end."""
    count, segments = order.shape
    size = SEGMENT_LENGTH
    pieces = windows[:, : segments * size].reshape(count, segments, size)
    mixed = pieces.gather(1, order[:, :, None].expand_as(pieces))
    return torch.cat([mixed.flatten(1), windows[:, segments * size :]], dim=1)


def warp(windows: Tensor, speed_changes: Tensor) -> Tensor:
    """Run each row faster at its start and slower at its end, or the reverse."""
    last = windows.shape[1] - 1
    progress = torch.linspace(0, 1, last + 1)
    positions = last * (progress + speed_changes * progress * (1 - progress))
    before = positions.long().clamp_(max=last - 1)
    return torch.lerp(windows.gather(1, before), windows.gather(1, before + 1), positions - before)

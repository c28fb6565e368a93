"""Weak and strong views of a batch. Each image draws its own, on the CPU whatever its device."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Generator, Tensor
from torch.nn import functional

from grid_pipeline.learning.ssl.randaugment import rand_augment
from grid_pipeline.signals.images import SIGNED_CHANNELS

WEAK_LOG_GAIN, STRONG_LOG_GAIN = 0.2, 0.5
WEAK_SHIFT, STRONG_SHIFT = 1, 2
NOISE = 0.2
MASK_COLUMNS = 3
PICTURE_SHIFT_SHARE = 0.125
BRIGHTEST_EVENT_PIXEL = 6.0

View = Callable[..., Tensor]
"""Takes `images` and the generator `random`."""


class Augmentation(NamedTuple):
    weak: View
    strong: View


def _per_image(images: Tensor, low: int, high: int, random: Generator) -> Tensor:
    return torch.randint(low, high + 1, (len(images), 1, 1, 1), generator=random).to(images.device)


def _shift_gain_sign(images: Tensor, random: Generator, *, shift: int, log_gain: float) -> Tensor:
    """The image of the same event a little earlier or later, scaled, and perhaps upside down."""
    width = images.shape[3]
    columns = torch.arange(width, device=images.device) + _per_image(images, -shift, shift, random)
    shifted = images.gather(3, columns.clamp(0, width - 1).expand_as(images))
    gain = torch.empty(len(images), 1, 1, 1).uniform_(-log_gain, log_gain, generator=random).exp()
    # This is asinh(gain * sinh(x)). Torch's own sinh and asinh are not vectorised on the CPU.
    grown = shifted.abs().exp()
    size = (grown - 1 / grown) * (gain.to(images.device) / 2)
    scaled = (size + (size * size + 1).sqrt()).log().copysign(shifted)
    scaled[:, :SIGNED_CHANNELS] *= _per_image(images, 0, 1, random) * 2 - 1
    return scaled


def weak_event_view(images: Tensor, random: Generator) -> Tensor:
    return _shift_gain_sign(images, random, shift=WEAK_SHIFT, log_gain=WEAK_LOG_GAIN)


def strong_event_view(images: Tensor, random: Generator) -> Tensor:
    """A larger shift and gain, with noise and a narrow mask. Time is never reversed."""
    views = _shift_gain_sign(images, random, shift=STRONG_SHIFT, log_gain=STRONG_LOG_GAIN)
    views.add_(torch.randn(views.shape, generator=random).to(views.device), alpha=NOISE)
    width = images.shape[3]
    past_start = torch.arange(width, device=images.device) - _per_image(
        images, 0, width - 1, random
    )
    return views * ((past_start < 0) | (past_start >= MASK_COLUMNS))


def flip_and_shift(images: Tensor, random: Generator, *, may_flip: bool) -> Tensor:
    """Shift by up to an eighth of each side, reflecting at the border, and mirror one in two."""
    count, channels, height, width = images.shape
    down, across = int(height * PICTURE_SHIFT_SHARE), int(width * PICTURE_SHIFT_SHARE)
    padded = functional.pad(images, (across, across, down, down), mode="reflect")
    columns = torch.arange(width, device=images.device) + _per_image(images, 0, 2 * across, random)
    if may_flip:
        columns = columns.where(_per_image(images, 0, 1, random) == 0, columns.flip(3))
    rows = torch.arange(height, device=images.device)[:, None] + _per_image(
        images, 0, 2 * down, random
    )
    pixels = (rows * padded.shape[3] + columns).flatten(2).expand(count, channels, -1)
    return padded.flatten(2).gather(2, pixels).view(images.shape)


def picture_augmentation(*, may_flip: bool = True) -> Augmentation:
    """The published views, for pixels from 0 to 1: flip and shift, then RandAugment."""
    weak = partial(flip_and_shift, may_flip=may_flip)
    return Augmentation(weak, lambda images, random: rand_augment(weak(images, random), random))


def _as_grey_picture(view: View) -> View:
    def apply(images: Tensor, random: Generator) -> Tensor:
        pictures = (images.transpose(1, 2) / (2 * BRIGHTEST_EVENT_PIXEL) + 0.5).clamp(0, 1)
        return (view(pictures, random).transpose(1, 2) - 0.5) * (2 * BRIGHTEST_EVENT_PIXEL)

    return apply


EVENT_AUGMENTATION = Augmentation(weak_event_view, strong_event_view)
"""The default views of the default images."""
EVENTS_AS_PICTURES = Augmentation(*map(_as_grey_picture, picture_augmentation()))
"""The published views of the default images, whose channels become the rows of a picture."""

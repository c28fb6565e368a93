"""Weak and strong views of a batch. Each image draws its own, from torch's random stream."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from grid_pipeline.learning.ssl.methods import View
from grid_pipeline.learning.ssl.randaugment import rand_augment
from grid_pipeline.signals.images import SIGNED_CHANNELS

WEAK_LOG_GAIN, STRONG_LOG_GAIN = 0.2, 0.5
WEAK_SHIFT, STRONG_SHIFT = 1, 2
NOISE = 0.2
MASK_COLUMNS = 3
PICTURE_SHIFT_SHARE = 0.125
BRIGHTEST_EVENT_PIXEL = 6.0


class Augmentation(NamedTuple):
    weak: View
    strong: View


def _per_image(images: Tensor, low: int, high: int) -> Tensor:
    return torch.randint(low, high + 1, (len(images), 1, 1, 1), device=images.device)


def _shift_gain_sign(images: Tensor, *, shift: int, log_gain: float) -> Tensor:
    """The image of the same event a little earlier or later, scaled, and perhaps upside down."""
    width = images.shape[3]
    columns = torch.arange(width, device=images.device) + _per_image(images, -shift, shift)
    shifted = images.gather(3, columns.clamp(0, width - 1).expand_as(images))
    gain = images.new_empty(len(images), 1, 1, 1).uniform_(-log_gain, log_gain).exp()
    # This is asinh(gain * sinh(x)). Torch's own sinh and asinh are not vectorised on the CPU.
    grown = shifted.abs().exp()
    size = (grown - 1 / grown) * (gain / 2)
    scaled = (size + (size * size + 1).sqrt()).log().copysign(shifted)
    scaled[:, :SIGNED_CHANNELS] *= _per_image(images, 0, 1) * 2 - 1
    return scaled


def weak_event_view(images: Tensor) -> Tensor:
    return _shift_gain_sign(images, shift=WEAK_SHIFT, log_gain=WEAK_LOG_GAIN)


def strong_event_view(images: Tensor) -> Tensor:
    """A larger shift and gain, with noise and a narrow mask. Time is never reversed."""
    views = _shift_gain_sign(images, shift=STRONG_SHIFT, log_gain=STRONG_LOG_GAIN)
    views.add_(torch.randn_like(views), alpha=NOISE)
    width = images.shape[3]
    past_start = torch.arange(width, device=images.device) - _per_image(images, 0, width - 1)
    return views * ((past_start < 0) | (past_start >= MASK_COLUMNS))


def flip_and_shift(images: Tensor, *, may_flip: bool) -> Tensor:
    """Shift by up to an eighth of each side, reflecting at the border, and mirror one in two."""
    count, channels, height, width = images.shape
    down, across = int(height * PICTURE_SHIFT_SHARE), int(width * PICTURE_SHIFT_SHARE)
    padded = functional.pad(images, (across, across, down, down), mode="reflect")
    columns = torch.arange(width, device=images.device) + _per_image(images, 0, 2 * across)
    if may_flip:
        columns = columns.where(_per_image(images, 0, 1) == 0, columns.flip(3))
    rows = torch.arange(height, device=images.device)[:, None] + _per_image(images, 0, 2 * down)
    pixels = (rows * padded.shape[3] + columns).flatten(2).expand(count, channels, -1)
    return padded.flatten(2).gather(2, pixels).view(images.shape)


def picture_augmentation(*, may_flip: bool = True) -> Augmentation:
    """The published views, for pixels from 0 to 1: flip and shift, then RandAugment."""
    return Augmentation(
        lambda images: flip_and_shift(images, may_flip=may_flip),
        lambda images: rand_augment(flip_and_shift(images, may_flip=may_flip)),
    )


def _as_grey_picture(view: View) -> View:
    def apply(images: Tensor) -> Tensor:
        pictures = (images.transpose(1, 2) / (2 * BRIGHTEST_EVENT_PIXEL) + 0.5).clamp(0, 1)
        return (view(pictures).transpose(1, 2) - 0.5) * (2 * BRIGHTEST_EVENT_PIXEL)

    return apply


EVENT_AUGMENTATION = Augmentation(weak_event_view, strong_event_view)
"""The default views of the default images."""
EVENTS_AS_PICTURES = Augmentation(*map(_as_grey_picture, picture_augmentation()))
"""The published views of the default images, whose channels become the rows of a picture."""

"""RandAugment on whole batches, with FixMatch's operations and ranges and no Cutout.

Images are (count, 1 or 3, rows, columns), from 0 to 1. Each operation takes an `amount` from 0
to 1 for each image, shaped (count, 1, 1, 1), and follows Pillow's function of the same name.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

OPERATIONS_PER_IMAGE = 2
LEVELS = 256
LUMA = (0.299, 0.587, 0.114)
LARGEST_TURN = math.radians(30)
LARGEST_SHEAR = LARGEST_SLIDE = 0.3
FILL = 0.5


def _enhance(plain: Tensor, images: Tensor, amount: Tensor) -> Tensor:
    return plain.lerp(images, 0.05 + 0.9 * amount)


def _grey(images: Tensor) -> Tensor:
    if images.shape[1] == 1:
        return images
    return (images * images.new_tensor(LUMA).view(3, 1, 1)).sum(1, keepdim=True)


def _levels(images: Tensor) -> Tensor:
    return (images * (LEVELS - 1)).round()


def autocontrast(images: Tensor, amount: Tensor) -> Tensor:
    darkest = images.amin((2, 3), keepdim=True)
    span = images.amax((2, 3), keepdim=True) - darkest
    return (images - darkest * (span > 0)) / span.where(span > 0, 1)


def brightness(images: Tensor, amount: Tensor) -> Tensor:
    return _enhance(images.new_zeros(1), images, amount)


def colour(images: Tensor, amount: Tensor) -> Tensor:
    return _enhance(_grey(images), images, amount)


def contrast(images: Tensor, amount: Tensor) -> Tensor:
    return _enhance(_grey(images).mean((2, 3), keepdim=True), images, amount)


def equalise(images: Tensor, amount: Tensor) -> Tensor:
    levels = _levels(images).long().flatten(2)
    counts = levels.new_zeros(*levels.shape[:2], LEVELS)
    counts.scatter_add_(2, levels, torch.ones_like(levels))
    brightest_count = counts.gather(2, levels.amax(2, keepdim=True))
    step = (levels.shape[2] - brightest_count) // (LEVELS - 1)
    table = (counts.cumsum(2) - counts + step // 2) // step.clamp_min(1)
    spread = table.clamp_max(LEVELS - 1).gather(2, levels).where(step > 0, levels)
    return spread.view(images.shape) / (LEVELS - 1)


def posterise(images: Tensor, amount: Tensor) -> Tensor:
    """Keep four to eight bits."""
    step = 2 ** (4 - (5 * amount).floor())
    return (_levels(images) / step).floor() * (step / (LEVELS - 1))


def sharpness(images: Tensor, amount: Tensor) -> Tensor:
    tall = images[:, :, :-2] + images[:, :, 1:-1] + images[:, :, 2:]
    around = tall[..., :-2] + tall[..., 1:-1] + tall[..., 2:]
    smooth = images.clone()
    smooth[..., 1:-1, 1:-1] = (around + 4 * images[..., 1:-1, 1:-1]) / 13
    return _enhance(smooth, images, amount)


def solarise(images: Tensor, amount: Tensor) -> Tensor:
    return images.where(images < amount, 1 - images)


def warp(images: Tensor, amount: Tensor, kinds: Tensor) -> Tensor:
    """Rotate (kind 0), shear across or down (1, 2), or slide across or down (3, 4)."""
    signed = (2 * amount.view(-1, 1) - 1) * functional.one_hot(kinds, 5)
    turn, shear_x, shear_y, slide_x, slide_y = signed.unbind(1)
    cos, sin = (turn * LARGEST_TURN).cos(), (turn * LARGEST_TURN).sin()
    across = [cos, LARGEST_SHEAR * shear_x - sin, 2 * LARGEST_SLIDE * slide_x]
    down = [LARGEST_SHEAR * shear_y + sin, cos, 2 * LARGEST_SLIDE * slide_y]
    matrices = torch.stack(across + down, 1).view(-1, 2, 3)
    grid = functional.affine_grid(matrices, list(images.shape), align_corners=False)
    return functional.grid_sample(images - FILL, grid, "nearest", align_corners=False) + FILL


TONES = (autocontrast, brightness, colour, contrast, equalise, posterise, sharpness, solarise)
IDENTITY = len(TONES)
OPERATIONS = len(TONES) + 1 + 5


def rand_augment(images: Tensor, random: torch.Generator) -> Tensor:
    """Apply two random operations, each at a random strength, to each image."""
    images = images.clone()
    for _ in range(OPERATIONS_PER_IMAGE):
        # Drawn on the CPU, so that grouping the images never waits for a GPU.
        choices = torch.randint(OPERATIONS, (len(images),), generator=random)
        amounts = torch.rand(len(images), 1, 1, 1, generator=random).to(images.device)
        for choice, operation in enumerate(TONES):
            if len(rows := (choices == choice).nonzero()[:, 0]):
                images[rows] = operation(images[rows], amounts[rows])
        if len(rows := (choices > IDENTITY).nonzero()[:, 0]):
            kinds = (choices[rows] - IDENTITY - 1).to(images.device)
            images[rows] = warp(images[rows], amounts[rows], kinds)
    return images

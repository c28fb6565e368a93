import numpy as np
import pytest
import torch
from PIL import Image, ImageEnhance, ImageOps

from grid_pipeline.learning.ssl import augment, randaugment
from grid_pipeline.signals.images import SHAPE, SIGNED_CHANNELS

AMOUNT = 0.3
FACTOR = 0.05 + 0.9 * AMOUNT
PIXELS = np.random.default_rng(0).binomial(200, np.linspace(0.2, 0.9, 32)[:, None], (32, 32, 3))
PICTURE = Image.fromarray(PIXELS.astype(np.uint8))
BATCH = torch.tensor(PIXELS / 255, dtype=torch.float32).permute(2, 0, 1)[None]


@pytest.fixture
def random():
    return torch.Generator().manual_seed(0)


def levels_from(picture, images):
    return np.abs(images[0].permute(1, 2, 0).numpy() * 255 - np.asarray(picture))


@pytest.mark.parametrize(
    ("operation", "expected"),
    [
        (randaugment.autocontrast, ImageOps.autocontrast(PICTURE)),
        (randaugment.brightness, ImageEnhance.Brightness(PICTURE).enhance(FACTOR)),
        (randaugment.colour, ImageEnhance.Color(PICTURE).enhance(FACTOR)),
        (randaugment.contrast, ImageEnhance.Contrast(PICTURE).enhance(FACTOR)),
        (randaugment.equalise, ImageOps.equalize(PICTURE)),
        (randaugment.posterise, ImageOps.posterize(PICTURE, 5)),
        (randaugment.sharpness, ImageEnhance.Sharpness(PICTURE).enhance(FACTOR)),
        (randaugment.solarise, ImageOps.solarize(PICTURE, 77)),
    ],
)
def test_tone_operations_equal_pillows_but_for_rounding(operation, expected):
    assert levels_from(expected, operation(BATCH, torch.full((1, 1, 1, 1), AMOUNT))).max() < 1.5


@pytest.mark.parametrize(("kind", "options"), [(0, {"angle": 30}), (3, {"translate": (-10, 0)})])
def test_rotation_and_slide_equal_pillows(kind, options):
    expected = PICTURE.rotate(**{"angle": 0} | options, fillcolor=(128, 128, 128))
    warped = randaugment.warp(BATCH, torch.ones(1, 1, 1, 1), torch.tensor([kind]))
    assert (levels_from(expected, warped) < 1).mean() > 0.99


@pytest.mark.parametrize("channels", [1, 3])
def test_each_picture_of_a_batch_draws_its_own_strong_view(channels, random):
    views = augment.picture_augmentation().strong(
        BATCH[:, :channels].expand(64, -1, -1, -1), random
    )
    assert len(views.flatten(1).unique(dim=0)) == 64
    assert views.min() >= 0 and views.max() <= 1


@pytest.mark.parametrize(("may_flip", "directions"), [(False, {1}), (True, {-1, 1})])
def test_digits_are_never_mirrored(may_flip, directions, random):
    views = augment.flip_and_shift(
        torch.arange(32.0).expand(64, 1, 32, 32), random, may_flip=may_flip
    )
    assert set((views[:, 0, 0, 16] - views[:, 0, 0, 15]).tolist()) == directions


def test_a_weak_event_view_scales_the_signal_and_flips_only_signed_channels(random):
    gains = augment.weak_event_view(torch.full((200, *SHAPE), np.arcsinh(50)), random).sinh() / 50
    signed, envelope = gains[:, 0, 0, 0], gains[:, SIGNED_CHANNELS, 0, 0]
    assert torch.allclose(signed.abs(), envelope)
    assert envelope.min() > 0.81 and envelope.max() < 1.23
    assert 70 < (signed < 0).sum() < 130


def test_a_strong_event_view_keeps_a_decay_a_decay(random):
    views = augment.strong_event_view(torch.linspace(5, 0, 32).expand(200, *SHAPE), random)
    envelopes = views[:, SIGNED_CHANNELS:, 0]
    assert (envelopes[..., :16].sum((1, 2)) > envelopes[..., 16:].sum((1, 2))).all()

"""FixMatch steps with RandAugment, beside a plain PyTorch and Pillow loop, and beside semilearn.

semilearn is timed if GRID_SEMILEARN names the Python of an environment that has it:

    python -m venv .venv-semilearn && .venv-semilearn/bin/pip install --no-deps semilearn
    .venv-semilearn/bin/pip install torchvision timm scikit-image scikit-learn matplotlib \\
        progress ruamel.yaml tensorboard
"""

import os
import random
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from PIL import Image, ImageEnhance, ImageOps
from torch.nn.functional import cross_entropy
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from benchmarks.case import Case
from benchmarks.processes import Cost
from grid_pipeline.learning import runtime
from grid_pipeline.learning.ssl import methods
from grid_pipeline.learning.ssl.augment import picture_augmentation
from grid_pipeline.learning.ssl.network import WideResNet
from grid_pipeline.learning.ssl.training import train
from grid_pipeline.settings.ssl import SslSettings

SETTINGS = SslSettings(steps=20)
BATCH = SETTINGS.batch_size
THRESHOLD = 0.95
GREY = (128, 128, 128)


def _affine(picture: Image.Image, *matrix: float) -> Image.Image:
    return picture.transform(picture.size, Image.Transform.AFFINE, matrix, fillcolor=GREY)


OPERATIONS: list[Callable[[Image.Image, float], Image.Image]] = [
    lambda p, a: p,
    lambda p, a: ImageOps.autocontrast(p),
    lambda p, a: ImageOps.equalize(p),
    lambda p, a: ImageOps.posterize(p, 4 + int(5 * a)),
    lambda p, a: ImageOps.solarize(p, int(256 * a)),
    lambda p, a: ImageEnhance.Brightness(p).enhance(0.05 + 0.9 * a),
    lambda p, a: ImageEnhance.Color(p).enhance(0.05 + 0.9 * a),
    lambda p, a: ImageEnhance.Contrast(p).enhance(0.05 + 0.9 * a),
    lambda p, a: ImageEnhance.Sharpness(p).enhance(0.05 + 0.9 * a),
    lambda p, a: p.rotate(60 * a - 30, fillcolor=GREY),
    lambda p, a: _affine(p, 1, 0.6 * a - 0.3, 0, 0, 1, 0),
    lambda p, a: _affine(p, 1, 0, 0, 0.6 * a - 0.3, 1, 0),
    lambda p, a: _affine(p, 1, 0, 32 * (0.6 * a - 0.3), 0, 1, 0),
    lambda p, a: _affine(p, 1, 0, 0, 0, 1, 32 * (0.6 * a - 0.3)),
]


def _view(pixels: np.ndarray, *, is_strong: bool = False) -> torch.Tensor:
    left, top = random.randint(0, 8), random.randint(0, 8)
    padded = Image.fromarray(np.pad(pixels, ((4, 4), (4, 4), (0, 0)), mode="reflect"))
    picture = padded.crop((left, top, left + 32, top + 32))
    if random.random() < 0.5:
        picture = ImageOps.mirror(picture)
    for operation in random.choices(OPERATIONS, k=2 * is_strong):
        picture = operation(picture, random.random())
    return torch.from_numpy(np.array(picture)).permute(2, 0, 1).contiguous() / 255


def _network() -> WideResNet:
    """The same network. In PyTorch's default memory layout, it runs PyTorch's own layers."""
    return WideResNet(channels=3, rows=32, classes=10, depth=10, width=1, stem_stride=1)


def _logits(network: WideResNet, images: torch.Tensor) -> torch.Tensor:
    return network.head(network.backbone(images).mean((2, 3)))


def baseline(pictures: np.ndarray, labels: np.ndarray, threshold: float) -> float:
    random.seed(0)
    torch.manual_seed(0)
    network = _network()
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(0.999))
    optimiser = torch.optim.SGD(network.parameters(), 0.03, 0.9, weight_decay=1e-3, nesterov=True)
    losses = []
    for _ in range(SETTINGS.steps):
        known, unknown = (random.sample(range(len(labels)), BATCH) for _ in range(2))
        views = [_view(pictures[row]) for row in known + unknown]
        views += [_view(pictures[row], is_strong=True) for row in unknown]
        labelled, weak, strong = _logits(network, torch.stack(views)).split(BATCH)
        confidence, guesses = weak.detach().softmax(1).max(1)
        guessed = (confidence >= threshold) * cross_entropy(strong, guesses, reduction="none")
        loss = cross_entropy(labelled, torch.tensor(labels[known])) + guessed.mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        average.update_parameters(network)
        losses.append(loss.item())
    return float(np.mean(losses))


def semilearn(python: str, given: Path) -> tuple[float, Cost]:
    script = Path(__file__).parents[1] / "baselines/semilearn_peer.py"
    command = [python, script, given, str(SETTINGS.steps), str(BATCH)]
    printed = subprocess.run(command, capture_output=True, check=True).stdout
    loss, seconds = map(float, printed.split()[-2:])
    return loss, Cost(seconds, np.nan)


def ours(pixels: np.ndarray, labels: np.ndarray, threshold: float = THRESHOLD) -> float:
    with patch.object(methods, "FIXMATCH_THRESHOLD", threshold):
        model = train(
            pixels,
            labels,
            pixels,
            classes=10,
            method="fixmatch",
            augmentation=picture_augmentation(),
            settings=SETTINGS,
            seed=0,
        )
    return float(model["loss"].mean())


def tinted_pictures() -> tuple[np.ndarray, np.ndarray]:
    """Noise in ten tints, as (count, channels, rows, columns), and each picture's tint."""
    rng = np.random.default_rng(0)
    labels = np.arange(2000) % 10
    tints = rng.integers(0, 128, (10, 3, 1, 1))
    return (tints[labels] + rng.integers(0, 128, (len(labels), 3, 32, 32))).astype(np.uint8), labels


def cases(scratch: Path) -> Iterator[Case]:
    pixels, labels = tinted_pictures()
    pictures = np.ascontiguousarray(pixels.transpose(0, 2, 3, 1))
    precision = str(runtime.fast_dtype(runtime.best_device())).removeprefix("torch.")
    work = f"{SETTINGS.steps} FixMatch steps with RandAugment, WRN-10-1, batch {BATCH}, {precision}"
    # The two sides draw different batches, so their mean losses agree only roughly.
    case = partial(Case, target=3, agree=partial(np.testing.assert_allclose, rtol=0.15))
    # Ours skips the strong views of rejected pseudo-labels, so a training lies between these.
    for when, threshold in {"from the start": THRESHOLD, "every pseudo-label accepted": 0}.items():
        yield case(
            work=f"{work}: {when}",
            rival="a plain PyTorch and Pillow loop",
            ours=partial(ours, pixels, labels, threshold),
            baseline=partial(baseline, pictures, labels, threshold),
        )
    if python := os.environ.get("GRID_SEMILEARN"):
        np.savez(scratch / "given.npz", pictures=pictures, labels=labels)
        yield case(
            work=f"{work}: from the start",
            rival="semilearn",
            ours=partial(ours, pixels, labels),
            baseline=partial(semilearn, python, scratch / "given.npz"),
        )

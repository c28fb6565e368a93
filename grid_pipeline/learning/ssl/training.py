"""The one training loop of all methods, and the use of the model that it gives."""

import copy
import math
import time
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.sgd import sgd

from grid_pipeline.arrays import Floats, Ints, Snapshot, State, batches
from grid_pipeline.learning.runtime import (
    best_device,
    first_weights,
    from_state,
    repeatable,
    to_state,
)
from grid_pipeline.learning.ssl.augment import Augmentation
from grid_pipeline.learning.ssl.methods import Batch, make_method
from grid_pipeline.learning.ssl.network import WideResNet
from grid_pipeline.learning.ssl.shards import Sharded
from grid_pipeline.parallel import Workers, stop_if_abandoned
from grid_pipeline.progress import progress
from grid_pipeline.settings.ssl import NetworkMethod, SslSettings

MOMENTUM = 0.9
EMA_DECAY = 0.999
CURVE_POINTS = 25
SNAPSHOT_EVERY_S = 5.0
PREDICTION_BATCH = 256
SHAPE_NAMES = ("channels", "rows", "classes", "depth", "width", "stem_stride")


def _seed_of(seed: int, step: int) -> int:
    """Each step has a random stream of its own, so a resumed training needs no generator state."""
    return int(np.random.SeedSequence((seed, step)).generate_state(1)[0])


class Trainer(nn.Module):
    """All that changes in training, so that one state dict resumes it."""

    steps_done: Tensor
    curves: Tensor

    def __init__(self, network: WideResNet, method: nn.Module, settings: SslSettings) -> None:
        super().__init__()
        self.settings = settings
        self.network = network
        self.method = method
        self.average = copy.deepcopy(network).requires_grad_(False).eval()
        points = min(CURVE_POINTS, settings.steps)
        self.register_buffer("steps_done", torch.tensor(0))
        # Columns: steps, loss, accepted share, a threshold for each class, validation loss.
        self.register_buffer("curves", torch.zeros(points, 4 + network.head.out_features))

    def start(self, team: Workers) -> None:
        """Bind the optimiser and the average to the weights, once those are on their device."""
        self.sharded = Sharded(self.network, team)
        self.averaged_pairs = _floats(self.average), _floats(self.network)
        self.learned: list[Tensor] = [each for each in self.parameters() if each.requires_grad]
        for index, weight in enumerate(self.learned):
            self.register_buffer(f"momentum_{index}", torch.zeros_like(weight))
        self.momenta = [self.get_buffer(f"momentum_{i}") for i in range(len(self.learned))]

    def learn(self, batch: Batch) -> None:
        result = self.method(self.sharded, batch)
        gradients = list(torch.autograd.grad(result.loss, self.learned))
        with torch.no_grad():
            for weight, gradient in zip(self.learned, gradients, strict=True):
                if weight.ndim > 1:  # biases and batch norm do not decay
                    gradient.add_(weight, alpha=self.settings.weight_decay)
            # Torch's optimiser class would import for longer than a short training takes.
            sgd(
                self.learned,
                gradients,
                list(self.momenta),
                foreach=True,
                lr=self.settings.learning_rate * math.cos(7 * math.pi * batch.progress / 16),
                momentum=MOMENTUM,
                nesterov=True,
                weight_decay=0,
                dampening=0,
                maximize=False,
            )
            decay = min(EMA_DECAY, (1 + batch.step) / (10 + batch.step))
            torch._foreach_lerp_(*self.averaged_pairs, 1 - decay)
            point = self.curves[self.point_of(batch.step)]
            point[0] += 1
            point[1] += result.loss
            point[2] += result.accepted
            point[3:-1] += result.thresholds
            self.steps_done += 1

    def point_of(self, step: int) -> int:
        return step * len(self.curves) // self.settings.steps

    def history(self) -> State:
        curves = self.curves.cpu().numpy()
        means = curves[:, 1:-1] / curves[:, :1]
        return {
            "step": curves[:, 0].cumsum().astype(int),
            "loss": means[:, 0],
            "accepted_share": means[:, 1],
            "thresholds": means[:, 2:],
            "validation_loss": curves[:, -1],
        }


def _floats(network: nn.Module) -> list[Tensor]:
    tensors = [*network.parameters(), *network.buffers()]
    return [tensor for tensor in tensors if tensor.is_floating_point()]


def _pixels(images: Tensor) -> Tensor:
    """Pictures stay bytes until they are used, at a quarter of the memory."""
    return images / 255 if images.dtype == torch.uint8 else images.float()


def train(
    labelled: np.ndarray,
    labels: Ints,
    unlabelled: np.ndarray,
    *,
    classes: int,
    method: NetworkMethod,
    augmentation: Augmentation,
    settings: SslSettings,
    seed: int,
    label_weights: Floats | None = None,
    validation: tuple[Floats, Ints] | None = None,
    snapshot: Snapshot | None = None,
) -> State:
    """Train on images shaped (count, channels, rows, columns), and return the averaged weights.

    The model also holds its curves: `step`, `loss`, `accepted_share`, `thresholds` and
    `validation_loss`. The validation images only draw that curve: they choose nothing.
    `label_weights` says how often each labelled image is drawn, relative to the others.
    """
    device = best_device()
    known = torch.tensor(labelled, device=device)
    pool = torch.tensor(unlabelled, device=device)
    targets = torch.tensor(labels, dtype=torch.long, device=device)
    odds = np.ones(len(labels)) if label_weights is None else label_weights
    prior = np.bincount(labels, odds, classes) / odds.sum()
    chances = torch.tensor(odds)
    shape = (*known.shape[1:3], classes, settings.depth, settings.width, settings.stem_stride)
    with first_weights(_seed_of(seed, settings.steps)):
        network = WideResNet(**dict(zip(SHAPE_NAMES, shape, strict=True)))
        loss = make_method(
            method,
            prior=torch.tensor(prior, dtype=torch.float32),
            features=network.head.in_features,
            pool_size=len(pool),
            threshold=settings.threshold,
        )
    trainer = Trainer(network, loss, settings).to(device)
    trainer.to(memory_format=torch.channels_last)
    with repeatable() as team:
        trainer.start(team)
        if snapshot and (saved := snapshot.load()):
            trainer.load_state_dict(from_state(saved))

        saved_at = time.monotonic()
        steps = range(int(trainer.steps_done), settings.steps)
        for step in progress(steps, method, settings.steps, initial=steps.start):
            stop_if_abandoned()
            random = torch.Generator().manual_seed(_seed_of(seed, step))
            chosen = torch.multinomial(chances, settings.batch_size, True, generator=random)
            rows = torch.randperm(len(pool), generator=random).to(device)
            rows = rows[: settings.batch_size * settings.unlabelled_ratio]
            images = _pixels(known[chosen]), targets[chosen], _pixels(pool[rows])
            weak, strong = (partial(view, random=random) for view in augmentation)
            trainer.learn(Batch(*images, rows, weak, strong, random, step / settings.steps, step))
            if trainer.point_of(step + 1) > (point := trainer.point_of(step)):
                trainer.curves[point, -1] = _validation_loss(trainer.average, validation, team)
            if snapshot and time.monotonic() - saved_at >= SNAPSHOT_EVERY_S:
                snapshot.save(to_state(trainer.state_dict()))
                saved_at = time.monotonic()
    weights = to_state(trainer.average.state_dict(), "network.")
    return {"shape": np.array(shape), **weights, **trainer.history()}


def _validation_loss(
    network: WideResNet, validation: tuple[Floats, Ints] | None, team: Workers
) -> float:
    if validation is None or len(validation[1]) == 0:
        return math.nan
    images, labels = validation
    logits, _ = _apply(network, images, team)
    return float(nn.functional.cross_entropy(logits, torch.tensor(labels, dtype=torch.long)))


def _apply(network: WideResNet, images: Floats, team: Workers) -> tuple[Tensor, Tensor]:
    """In float32, so that an image's class does not depend on the machine's precision."""
    device = network.head.weight.device

    @torch.no_grad()
    def forward(rows: slice) -> tuple[Tensor, Tensor]:
        return network(_pixels(torch.tensor(images[rows], device=device)))

    outputs = team.map(forward, batches(max(1, len(images)), PREDICTION_BATCH))
    logits, features = zip(*outputs, strict=True)
    return torch.cat(logits).cpu(), torch.cat(features).cpu()


def predict(model: State, images: Floats) -> tuple[Floats, Floats]:
    """Each image's class probabilities and its embedding."""
    network = WideResNet(**dict(zip(SHAPE_NAMES, model["shape"].tolist(), strict=True)))
    network.load_state_dict(from_state(model, "network."))
    with repeatable() as team:
        logits, features = _apply(network.to(best_device()).eval(), images, team)
        return logits.softmax(1).numpy(), features.numpy()

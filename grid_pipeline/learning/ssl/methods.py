"""Each semi-supervised method as its loss and its state. To add one, name it in `make_method`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity, cross_entropy, mse_loss, one_hot

from grid_pipeline.settings.ssl import NetworkMethod

FIXMATCH_THRESHOLD = 0.95
ROWS_ROUNDED_TO = 8
"""Convolutions are compiled afresh for each size of batch, so the sizes are kept few."""
TEMPERATURE = 0.5
MIXUP_ALPHA = 0.75
MIXMATCH_WEIGHT = 75.0
MIXMATCH_RAMP_STEPS = 2**14
"""Even in a short training: at full weight, a half-trained network collapses onto few classes."""
REMIXMATCH_STRONG_VIEWS = 2
REMIXMATCH_HISTORY = 128

Forward = Callable[[Tensor], tuple[Tensor, Tensor]]


@dataclass(frozen=True)
class Batch:
    """One step's images, before augmentation. `progress` runs from 0 to 1 over the training."""

    labelled: Tensor
    labels: Tensor
    unlabelled: Tensor
    pool_rows: Tensor
    weak: Callable[[Tensor], Tensor]
    strong: Callable[[Tensor], Tensor]
    random: torch.Generator
    progress: float
    step: int


class Step(NamedTuple):
    """The loss, the share of pseudo-labels accepted, and the threshold of each class."""

    loss: Tensor
    accepted: Tensor | float = torch.nan
    thresholds: Tensor | float = torch.nan


def one_pass(network: Forward, *views: Tensor) -> tuple[tuple[Tensor, ...], tuple[Tensor, ...]]:
    """Logits and features of each view. One pass lets batch norm see all views together."""
    logits, features = network(torch.cat(views))
    sizes = [len(view) for view in views]
    return logits.split(sizes), features.split(sizes)


def sharpen(probabilities: Tensor) -> Tensor:
    powers = probabilities ** (1 / TEMPERATURE)
    return powers / powers.sum(1, keepdim=True)


def mix_up(images: Tensor, targets: Tensor, random: torch.Generator) -> tuple[Tensor, Tensor]:
    """Blend each image with a random other one, keeping at least half of its own."""
    # The Beta distribution, whose class takes no generator.
    share = torch._sample_dirichlet(torch.full((len(images), 2), MIXUP_ALPHA), random)[:, 0]
    share = torch.maximum(share, 1 - share).to(images.device)
    others = torch.randperm(len(images), generator=random).to(images.device)
    return (
        images[others].lerp(images, share.view(-1, 1, 1, 1)),
        targets[others].lerp(targets, share[:, None]),
    )


def four_turns(images: Tensor) -> tuple[Tensor, Tensor]:
    """A quarter of the images in each of four poses, and which pose each has.

    Square images are rotated. Others cannot be, and are mirrored in time, channel or both.
    """
    parts = images.tensor_split(4)
    if images.shape[2] == images.shape[3]:
        turned = [part.rot90(turn, (2, 3)) for turn, part in enumerate(parts)]
    else:
        turned = [part.flip(axes) for axes, part in zip(([], [3], [1], [1, 3]), parts, strict=True)]
    poses = torch.tensor([turn for turn, part in enumerate(parts) for _ in range(len(part))])
    return torch.cat(turned), poses.to(images.device)


class Supervised(nn.Module):
    """The labelled images alone."""

    def forward(self, network: Forward, batch: Batch) -> Step:
        logits, _ = network(batch.weak(batch.labelled))
        return Step(cross_entropy(logits, batch.labels))


class PseudoLabels(nn.Module):
    """FixMatch, with FlexMatch's class thresholds, DoubleMatch's feature loss, or both: SAT-SSL."""

    confident_labels: Tensor

    def __init__(
        self, threshold: float, pool_size: int, *, is_adaptive: bool, projection: nn.Module | None
    ) -> None:
        super().__init__()
        self.threshold = threshold
        self.is_adaptive = is_adaptive
        self.projection = projection
        self.register_buffer("confident_labels", torch.full((pool_size,), -1))

    def class_thresholds(self, classes: int) -> Tensor:
        """Lower for a class that has had fewer confident samples, and for all at the start."""
        counts = torch.bincount(self.confident_labels + 1, minlength=classes + 1)
        return self.threshold * counts[1:] / counts.max()

    def guess(self, weak: Tensor, pool_rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each weak view's pseudo-label and whether it is accepted, and each class's threshold."""
        confidence, guesses = weak.detach().softmax(1).max(1)
        if self.is_adaptive:
            is_sure = confidence >= self.threshold
            earlier = self.confident_labels[pool_rows]
            self.confident_labels[pool_rows] = guesses.where(is_sure, earlier)
            thresholds = self.class_thresholds(weak.shape[1])
        else:
            thresholds = torch.full_like(weak[0], self.threshold)
        return guesses, confidence >= thresholds[guesses], thresholds

    def forward(self, network: Forward, batch: Batch) -> Step:
        known, weak_views = batch.weak(batch.labelled), batch.weak(batch.unlabelled)
        if self.projection is not None:
            logits, features = one_pass(network, known, weak_views, batch.strong(batch.unlabelled))
            labelled, weak, strong = logits
            guesses, is_accepted, thresholds = self.guess(weak, batch.pool_rows)
            rows = torch.arange(len(guesses), device=guesses.device)
            likeness = cosine_similarity(self.projection(features[2]), features[1].detach())
            loss = (1 - likeness).mean()
        else:  # Only accepted strong views have a loss, so the weak ones go first, alone.
            with torch.no_grad():
                weak, _ = network(weak_views)
            guesses, is_accepted, thresholds = self.guess(weak, batch.pool_rows)
            count = math.ceil(int(is_accepted.sum()) / ROWS_ROUNDED_TO) * ROWS_ROUNDED_TO
            rows = is_accepted.int().argsort(descending=True, stable=True)[:count]
            strong_views = batch.strong(batch.unlabelled[rows]) if count else known[:0]
            (labelled, strong), _ = one_pass(network, known, strong_views)
            loss = labelled.new_zeros(())
        guessed = is_accepted[rows] * cross_entropy(strong, guesses[rows], reduction="none")
        loss = loss + cross_entropy(labelled, batch.labels) + guessed.sum() / len(guesses)
        return Step(loss, is_accepted.float().mean(), thresholds)


class MixMatch(nn.Module):
    """Sharpened guesses from two weak views, mixed with the labelled images."""

    def forward(self, network: Forward, batch: Batch) -> Step:
        views = batch.weak(batch.unlabelled), batch.weak(batch.unlabelled)
        with torch.no_grad():
            (first, second), _ = one_pass(network, *views)
            guesses = sharpen((first.softmax(1) + second.softmax(1)) / 2)
        known = one_hot(batch.labels, guesses.shape[1]).float()
        images, targets = mix_up(
            torch.cat([batch.weak(batch.labelled), *views]),
            torch.cat([known, guesses, guesses]),
            batch.random,
        )
        logits, _ = network(images)
        count = len(known)
        guessed = mse_loss(logits[count:].softmax(1), targets[count:])
        loss = cross_entropy(logits[:count], targets[:count])
        return Step(loss + MIXMATCH_WEIGHT * min(batch.step / MIXMATCH_RAMP_STEPS, 1) * guessed)


class ReMixMatch(nn.Module):
    """A weak view's guess, aligned to the label prior, anchors several strong views."""

    prior: Tensor
    recent_guesses: Tensor

    def __init__(self, prior: Tensor, features: int) -> None:
        super().__init__()
        self.pose_head = nn.Linear(features, 4)
        self.register_buffer("prior", prior)
        self.register_buffer("recent_guesses", prior.repeat(REMIXMATCH_HISTORY, 1))

    @torch.no_grad()
    def guess(self, network: Forward, images: Tensor) -> Tensor:
        guesses = network(images)[0].softmax(1)
        self.recent_guesses = torch.cat([self.recent_guesses[1:], guesses.mean(0, keepdim=True)])
        return sharpen(guesses * self.prior / self.recent_guesses.mean(0).clamp_min(1e-6))

    def forward(self, network: Forward, batch: Batch) -> Step:
        anchor = batch.weak(batch.unlabelled)
        guesses = self.guess(network, anchor)
        views = [batch.strong(batch.unlabelled) for _ in range(REMIXMATCH_STRONG_VIEWS)]
        known = one_hot(batch.labels, guesses.shape[1]).float()
        images, targets = mix_up(
            torch.cat([batch.strong(batch.labelled), anchor, *views]),
            torch.cat([known, guesses.repeat(1 + len(views), 1)]),
            batch.random,
        )
        turned, poses = four_turns(views[0])
        (mixed, unmixed, _), (_, _, features) = one_pass(network, images, views[0], turned)
        count = len(known)
        guessed = 1.5 * cross_entropy(mixed[count:], targets[count:])
        guessed = guessed + 0.5 * cross_entropy(unmixed, guesses)
        loss = cross_entropy(mixed[:count], targets[:count]) + batch.progress * guessed
        return Step(loss + 0.5 * cross_entropy(self.pose_head(features), poses))


def make_method(
    name: NetworkMethod, *, prior: Tensor, features: int, pool_size: int, threshold: float
) -> nn.Module:
    """The method's loss. `prior` is each class's share of the labels."""
    match name:
        case "supervised":
            return Supervised()
        case "mixmatch":
            return MixMatch()
        case "remixmatch":
            return ReMixMatch(prior, features)
        case "fixmatch" | "flexmatch" | "doublematch" | "satssl":
            has_feature_loss = name in ("doublematch", "satssl")
            return PseudoLabels(
                FIXMATCH_THRESHOLD if name == "fixmatch" else threshold,
                pool_size,
                is_adaptive=name in ("flexmatch", "satssl"),
                projection=nn.Linear(features, features) if has_feature_loss else None,
            )

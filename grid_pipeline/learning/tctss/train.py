"""Contrastive training of the encoder."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector, vector_to_parameters
from torch.optim.adam import adam

from grid_pipeline.arrays import Floats, Snapshot, State
from grid_pipeline.learning.runtime import best_device, from_state, repeatable, to_state
from grid_pipeline.learning.tctss.augment import augment
from grid_pipeline.learning.tctss.encoder import WEIGHTS, Pass, check_length
from grid_pipeline.learning.tctss.network import Encoder, new_encoder
from grid_pipeline.parallel import Workers
from grid_pipeline.progress import progress
from grid_pipeline.settings.tctss import EncoderSettings

STEPS_AUGMENTED_AT_ONCE = 16
SNAPSHOT_EVERY_S = 5.0


def nt_xent(embeddings: Tensor, temperature: float) -> tuple[float, Tensor]:
    """The contrastive loss of first views stacked on second views, and its gradient.

    The other view's thread waits for this, so it takes fewer passes than autograd would.
    """
    count = len(embeddings)
    lengths = embeddings.norm(dim=1, keepdim=True).clamp_(min=1e-12)
    unit = embeddings / lengths
    partners = unit.roll(count // 2, 0)
    # No cosine is above 1, so at the temperatures allowed these stay in float32's range.
    odds = (unit / temperature @ unit.T).exp_().fill_diagonal_(0)
    totals = odds.sum(1, keepdim=True)
    loss = totals.log().mean() - (unit * partners).sum() / (count * temperature)
    shares = totals.reciprocal_()
    of_unit = odds.mul_(shares + shares.T) @ unit - 2 * partners
    across = of_unit - unit * (unit * of_unit).sum(1, keepdim=True)
    return loss.item(), across / (lengths * (count * temperature))


def collapse_loss(batch_size: int) -> float:
    """The loss of an encoder that gives every window the same embedding."""
    return float(np.log(2 * batch_size - 1))


def train_encoder(
    windows: Floats,
    settings: EncoderSettings,
    *,
    initial: State | None = None,
    snapshot: Snapshot | None = None,
) -> State:
    """Train on rows of deviations in hertz, from the weights of `initial` if it is given.

    The state holds the network, and under "loss" the loss of each step as (epoch, step).
    """
    if len(windows) < 2 or not np.isfinite(windows).all():
        raise ValueError("Training needs at least two windows, and no null samples.")
    check_length(windows)
    batch_size = min(settings.batch_size, len(windows))
    steps = min(len(windows), settings.epoch_windows) // batch_size
    losses = np.full((settings.epochs, steps), np.nan, np.float32)

    def state() -> State:
        return to_state(trainer.encoder.state_dict(), WEIGHTS) | {"loss": losses.copy()}

    with repeatable() as team:
        trainer = Trainer(new_encoder(settings.seed).to(best_device()), settings, team)
        if saved := snapshot and snapshot.load():
            losses = saved["loss"].copy()
            for name, tensor in from_state(saved, "adam.").items():
                trainer.adam[name].copy_(tensor)
        if start := saved or initial:
            trainer.encoder.load_state_dict(from_state(start, WEIGHTS))
        done, saved_at = int(np.isfinite(losses).sum()), time.monotonic()
        batches = view_batches(windows, settings, batch_size, steps, team, first_step=done)
        for step, views in enumerate(progress(batches, "TC-TSS", losses.size, initial=done), done):
            losses.flat[step] = trainer.learn(views)
            if snapshot and time.monotonic() - saved_at >= SNAPSHOT_EVERY_S:
                snapshot.save(state() | to_state(trainer.adam, "adam."))
                saved_at = time.monotonic()
        return state()


def view_batches(
    windows: Floats,
    settings: EncoderSettings,
    batch_size: int,
    steps: int,
    team: Workers,
    *,
    first_step: int,
) -> Iterator[tuple[Tensor, ...]]:
    """Two views of each batch. Seeds follow from the step, so a resumed training sees the same."""
    for epoch in range(first_step // steps, settings.epochs):
        random = np.random.default_rng([settings.seed, epoch])
        rows = random.permutation(len(windows))[: steps * batch_size].reshape(steps, batch_size)
        for start in range(0, steps, STEPS_AUGMENTED_AT_ONCE):
            seeds = random.integers(2**32, size=2).tolist()
            generators = [torch.Generator().manual_seed(seed) for seed in seeds]
            chosen = rows[start : start + STEPS_AUGMENTED_AT_ONCE].ravel()
            originals = torch.as_tensor(windows[chosen], dtype=torch.float32)
            views = team.map(partial(augment, originals, settings), generators)
            pairs = list(zip(*(view.split(batch_size) for view in views), strict=True))
            yield from pairs[max(0, first_step - epoch * steps - start) :]


class Trainer:
    """Steps of Adam. Each view has a pass of its own, so that two cores can take one each."""

    def __init__(self, encoder: Encoder, settings: EncoderSettings, team: Workers) -> None:
        self.encoder, self.settings, self.team = encoder, settings, team
        self.learned = {name: w for name, w in encoder.named_parameters() if w.requires_grad}
        self.vector = parameters_to_vector(self.learned.values()).detach()
        vector_to_parameters(self.vector, self.learned.values())  # they are now views of it
        self.adam = {name: torch.zeros_like(self.vector) for name in ("mean", "square")}
        self.adam["step"] = self.vector.new_zeros(())
        if self.vector.is_cpu:
            self.arrays = {name: tensor.numpy() for name, tensor in encoder.state_dict().items()}

    def learn(self, views: tuple[Tensor, ...]) -> float:
        loss, gradient = self.on_cpu(views) if self.vector.is_cpu else self.by_autograd(views)
        # Torch's optimiser class would import for longer than a short training takes.
        adam(
            [self.vector],
            [gradient],
            [self.adam["mean"]],
            [self.adam["square"]],
            [],
            [self.adam["step"]],
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self.settings.learning_rate,
            weight_decay=0,
            eps=1e-8,
            maximize=False,
        )
        return loss

    def on_cpu(self, views: tuple[Tensor, ...]) -> tuple[float, Tensor]:
        def backward(taken: Pass, of_embeddings: Floats) -> Floats:
            gradients = taken.backward(of_embeddings)
            return np.concatenate([gradients[name] for name in self.learned], axis=None)

        forward = partial(Pass, self.arrays, is_training=True)
        passes = self.team.map(forward, [view.numpy() for view in views])
        embeddings = np.concatenate([taken.embeddings for taken in passes])
        loss, of_embeddings = nt_xent(torch.from_numpy(embeddings), self.settings.temperature)
        first, second = self.team.map(backward, passes, np.split(of_embeddings.numpy(), 2))
        for taken in passes:
            taken.update_statistics()
        return loss, torch.from_numpy(first + second)

    def by_autograd(self, views: tuple[Tensor, ...]) -> tuple[float, Tensor]:
        embeddings = torch.cat([self.encoder(view.to(self.vector.device)) for view in views])
        loss, of_embeddings = nt_xent(embeddings.detach(), self.settings.temperature)
        gradients = torch.autograd.grad(embeddings, list(self.learned.values()), of_embeddings)
        return loss, torch.cat([gradient.flatten() for gradient in gradients])

"""Contrastive training of the encoder."""

import time
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.adam import adam

from grid_pipeline.arrays import Floats, Snapshot, State
from grid_pipeline.learning.runtime import autocast, best_device, from_state, repeatable, to_state
from grid_pipeline.learning.tctss.augment import augment
from grid_pipeline.learning.tctss.encoder import WEIGHTS, Encoder, new_encoder
from grid_pipeline.progress import progress
from grid_pipeline.settings.tctss import EncoderSettings

STEPS_AUGMENTED_AT_ONCE = 16
SNAPSHOT_EVERY_S = 5.0


def nt_xent(embeddings: Tensor, temperature: float) -> Tensor:
    """The contrastive loss of first views stacked on second views."""
    unit = functional.normalize(embeddings)
    with autocast(unit.device):
        similarity = (unit / temperature) @ unit.T
    similarity = similarity.float().fill_diagonal_(-torch.inf)
    partners = torch.arange(len(unit), device=unit.device).roll(len(unit) // 2)
    return functional.cross_entropy(similarity, partners)


def collapse_loss(batch_size: int) -> float:
    """The loss of an encoder that gives every window the same embedding."""
    return float(np.log(2 * batch_size - 1))


@repeatable()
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
    batch_size = min(settings.batch_size, len(windows))
    steps = min(len(windows), settings.epoch_windows) // batch_size
    losses = np.full((settings.epochs, steps), np.nan, np.float32)
    device = best_device()
    encoder = new_encoder(settings.seed).to(device)
    optimiser = Adam(encoder, settings.learning_rate)
    if saved := snapshot and snapshot.load():
        optimiser.load(saved)
        losses = saved["loss"].copy()
    if start := saved or initial:
        encoder.load_state_dict(from_state(start, WEIGHTS))

    def state() -> State:
        return to_state(encoder.state_dict(), WEIGHTS) | {"loss": losses.copy()}

    done, saved_at = int(np.isfinite(losses).sum()), time.monotonic()
    batches = view_batches(windows, settings, batch_size, steps, first_step=done)
    for step, views in enumerate(progress(batches, "TC-TSS", losses.size, initial=done), done):
        loss = nt_xent(encoder(views.to(device)), settings.temperature)
        optimiser.step(loss)
        losses.flat[step] = loss.item()
        if snapshot and time.monotonic() - saved_at >= SNAPSHOT_EVERY_S:
            snapshot.save(state() | optimiser.state())
            saved_at = time.monotonic()
    return state()


def view_batches(
    windows: Floats, settings: EncoderSettings, batch_size: int, steps: int, *, first_step: int
) -> Iterator[Tensor]:
    """Two views of each batch. Seeds follow from the step, so a resumed run sees the same."""
    for epoch in range(first_step // steps, settings.epochs):
        random = np.random.default_rng([settings.seed, epoch])
        rows = random.permutation(len(windows))[: steps * batch_size].reshape(steps, batch_size)
        for start in range(0, steps, STEPS_AUGMENTED_AT_ONCE):
            generator = torch.Generator().manual_seed(int(random.integers(2**32)))
            twice = np.tile(rows[start : start + STEPS_AUGMENTED_AT_ONCE], 2)
            originals = torch.as_tensor(windows[twice.ravel()], dtype=torch.float32)
            batches = augment(originals, settings, generator).split(2 * batch_size)
            yield from batches[max(0, first_step - epoch * steps - start) :]


class Adam:
    """Torch's fused Adam, without the optimiser class, whose imports outlast a short training."""

    def __init__(self, encoder: Encoder, learning_rate: float) -> None:
        self.learning_rate = learning_rate
        self.weights: list[Tensor] = [w for w in encoder.parameters() if w.requires_grad]
        self.means = [torch.zeros_like(weight) for weight in self.weights]
        self.squares = [torch.zeros_like(weight) for weight in self.weights]
        self.steps = [weight.new_zeros(()) for weight in self.weights]
        tensors = self.means + self.squares + self.steps
        self.named = {f"adam.{index}": tensor for index, tensor in enumerate(tensors)}

    def step(self, loss: Tensor) -> None:
        # The fused kernel pairs elements by address, so gradients need their weights' layout.
        gradients = [each.contiguous() for each in torch.autograd.grad(loss, self.weights)]
        with torch.no_grad():
            adam(
                self.weights,
                gradients,
                self.means,
                self.squares,
                [],
                self.steps,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=self.learning_rate,
                weight_decay=0,
                eps=1e-8,
                maximize=False,
            )

    def state(self) -> State:
        return to_state(self.named)

    def load(self, state: State) -> None:
        for name, tensor in self.named.items():
            tensor.copy_(torch.tensor(state[name]))

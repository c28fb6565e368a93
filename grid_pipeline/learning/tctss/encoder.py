"""The encoder network, and embeddings from a trained one."""

import numpy as np
import torch
from torch import Tensor, nn

from grid_pipeline.arrays import Floats, State, batches
from grid_pipeline.learning.runtime import best_device, from_state, repeatable, to_state
from grid_pipeline.learning.tctss.layers import Block, FirstBlock

SCALE_HZ = 0.1
"""One scale for all windows: standardising each by itself would erase the label."""
EMBEDDING_SIZE = 64
MIN_LENGTH = 8
SAMPLES_AT_ONCE = 61_440
WEIGHTS = "encoder."
"""The prefix of the network's arrays in a state."""


class Encoder(nn.Module):
    """Three convolutional blocks, a mean over time and a linear head."""

    def __init__(self) -> None:
        super().__init__()
        self.blocks = nn.Sequential(FirstBlock(1, 32, 5), Block(32, 64, 3), Block(64, 128, 3))
        self.head = nn.Linear(128, EMBEDDING_SIZE)

    def forward(self, windows: Tensor) -> Tensor:
        if windows.shape[1] < MIN_LENGTH:
            raise ValueError(f"The encoder needs windows of at least {MIN_LENGTH} samples.")
        activations = self.blocks(windows / SCALE_HZ)
        return self.head(activations.sum(0).float() / len(activations))


def new_encoder(seed: int) -> Encoder:
    """An untrained encoder. The caller's random state is left as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return Encoder()


def untrained_encoder(seed: int) -> State:
    return to_state(new_encoder(seed).state_dict(), WEIGHTS)


@repeatable()
@torch.inference_mode()
def embed(state: State, windows: Floats) -> Floats:
    """The embedding of each row of deviations in hertz. A row with a NaN gives NaNs."""
    device = best_device()
    encoder = new_encoder(seed=0).to(device).eval()
    encoder.load_state_dict(from_state(state, WEIGHTS))
    embeddings = np.empty((len(windows), EMBEDDING_SIZE), np.float32)
    size = max(1, SAMPLES_AT_ONCE // windows.shape[1])
    for rows in batches(len(windows), size):
        batch = torch.tensor(windows[rows], dtype=torch.float32, device=device)
        embeddings[rows] = encoder(batch).cpu()
    embeddings[np.isnan(windows.sum(axis=1))] = np.nan
    return embeddings

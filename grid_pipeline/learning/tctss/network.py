"""The encoder in torch's layers, which draw its first weights and train it on a GPU."""

from collections import OrderedDict

from torch import Tensor, nn

from grid_pipeline.learning.runtime import first_weights
from grid_pipeline.learning.tctss.encoder import BLOCKS, EMBEDDING_SIZE, SCALE_HZ


def _block(inputs: int, outputs: int, taps: int) -> nn.Sequential:
    conv = nn.Conv1d(inputs, outputs, taps, padding="same")
    conv.get_parameter("bias").requires_grad_(False)  # batch norm cancels it
    layers = OrderedDict(
        conv=conv, norm=nn.BatchNorm1d(outputs), relu=nn.ReLU(), pool=nn.MaxPool1d(2)
    )
    return nn.Sequential(layers)


class Encoder(nn.Module):
    """Three convolutional blocks, a mean over time and a linear head."""

    def __init__(self) -> None:
        super().__init__()
        self.blocks = nn.Sequential(*(_block(*sizes) for sizes in BLOCKS))
        self.head = nn.Linear(BLOCKS[-1][1], EMBEDDING_SIZE)

    def forward(self, windows: Tensor) -> Tensor:
        return self.head(self.blocks(windows[:, None] / SCALE_HZ).mean(dim=2))


def new_encoder(seed: int) -> Encoder:
    """An untrained encoder. The caller's random state is left as it was."""
    with first_weights(seed):
        return Encoder()

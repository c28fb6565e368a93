"""TC-TSS and its classifiers as a competent user would write them from the paper."""

import numpy as np
import torch
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset

from grid_pipeline.arrays import Bools, Floats, State
from grid_pipeline.learning.runtime import to_state
from grid_pipeline.settings.tctss import EncoderSettings


class PlainEncoder(nn.Module):
    """Torch's own layers, under the names that the package's encoder gives its weights."""

    def __init__(self, state: State) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(
            nn.ModuleDict(
                {
                    "conv": nn.Conv1d(inputs, outputs, kernel, padding=kernel // 2),
                    "norm": nn.BatchNorm1d(outputs),
                }
            )
            for inputs, outputs, kernel in ((1, 32, 5), (32, 64, 3), (64, 128, 3))
        )
        self.head = nn.Linear(128, 64)
        weights = {name: torch.tensor(state[f"encoder.{name}"]) for name in self.state_dict()}
        self.load_state_dict(weights)

    def forward(self, windows: Tensor) -> Tensor:
        activations = windows[:, None] / 0.1
        for block in self.blocks:
            activations = functional.max_pool1d(block.norm(block.conv(activations)).relu_(), 2)
        return self.head(activations.mean(dim=2))


class Views(Dataset):
    def __init__(self, windows: Floats, settings: EncoderSettings) -> None:
        self.windows, self.settings = windows, settings
        self.random = np.random.default_rng(settings.seed)

    def __len__(self) -> int:
        return len(self.windows)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        return self.view(self.windows[index]), self.view(self.windows[index])

    def view(self, window: Floats) -> Tensor:
        random, settings, length = self.random, self.settings, len(window)
        delay = round(random.uniform(-1, 1) * settings.shift * length)
        segments = window[np.clip(np.arange(length) - delay, 0, length - 1)].reshape(-1, 3)
        places = np.arange(len(segments)) + (settings.permutation + 1) * random.random(
            len(segments)
        )
        scaled = segments[places.argsort()].ravel() * (1 + settings.scaling * random.uniform(-1, 1))
        return torch.tensor(
            scaled + random.normal(0, settings.noise_hz, length), dtype=torch.float32
        )


def plain_training(
    windows: Floats, settings: EncoderSettings, initial: State
) -> tuple[list[float], State]:
    """Train, and return the loss of each step and the weights."""
    torch.manual_seed(settings.seed)
    encoder, size = PlainEncoder(initial), settings.batch_size
    optimiser = torch.optim.Adam(encoder.parameters(), settings.learning_rate)
    loader = DataLoader(Views(windows, settings), size, shuffle=True, drop_last=True)
    partners, is_self = torch.arange(2 * size).roll(size), torch.eye(2 * size, dtype=torch.bool)
    losses = []
    for _ in range(settings.epochs):
        for first, second in loader:
            unit = functional.normalize(encoder(torch.cat([first, second])))
            similarity = (unit @ unit.T / settings.temperature).masked_fill(is_self, -torch.inf)
            loss = functional.cross_entropy(similarity, partners)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            losses.append(loss.item())
    return losses, to_state(encoder.state_dict(), "encoder.")


@torch.inference_mode()
def plain_embeddings(state: State, windows: Floats, batch_size: int = 256) -> Floats:
    encoder = PlainEncoder(state).eval()
    return torch.cat([encoder(batch) for batch in torch.tensor(windows).split(batch_size)]).numpy()


def plain_classifiers(training: Floats, labels: Bools, test: Floats) -> dict[str, Floats]:
    """Each classifier's scores of the test rows, fitted on every training row."""
    scaler = StandardScaler().fit(training)
    training, test = scaler.transform(training), scaler.transform(test)
    logistic = LogisticRegression(class_weight="balanced", max_iter=1000)
    svm = SVC(class_weight="balanced")
    mlp = MLPClassifier((64, 32), random_state=0)
    forest = RandomForestClassifier(class_weight="balanced", n_jobs=-1, random_state=0)
    return {
        "logistic": logistic.fit(training, labels).decision_function(test),
        "svm": svm.fit(training, labels).decision_function(test),
        "mlp": mlp.fit(training, labels).predict_proba(test)[:, 1],
        "forest": forest.fit(training, labels).predict_proba(test)[:, 1],
    }

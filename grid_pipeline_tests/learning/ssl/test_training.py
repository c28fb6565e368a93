import threading
from typing import get_args

import numpy as np
import pytest
import torch

from grid_pipeline.learning import runtime
from grid_pipeline.learning.ssl import training
from grid_pipeline.learning.ssl.augment import EVENT_AUGMENTATION
from grid_pipeline.learning.ssl.network import WideResNet
from grid_pipeline.learning.ssl.training import predict, train
from grid_pipeline.parallel import in_threads
from grid_pipeline.settings.ssl import NetworkMethod, SslSettings
from grid_pipeline.signals.images import SHAPE

LABELS = np.arange(60) % 2
IMAGES = np.random.default_rng(0).normal(0, 0.3, (60, *SHAPE)).astype(np.float32)
IMAGES[LABELS == 1, -3:] += 2


def trained(method="satssl", steps=12, seed=0, **options):
    return train(
        IMAGES[:8],
        LABELS[:8],
        IMAGES,
        classes=2,
        method=method,
        augmentation=EVENT_AUGMENTATION,
        settings=SslSettings(steps=steps, batch_size=8),
        seed=seed,
        **options,
    )


@pytest.mark.parametrize(("depth", "width", "expected"), [(10, 1, 77_850), (28, 2, 1_467_610)])
def test_wide_resnets_have_their_published_sizes(depth, width, expected):
    network = WideResNet(channels=3, rows=32, classes=10, depth=depth, width=width, stem_stride=1)
    assert sum(weight.numel() for weight in network.parameters()) == expected


@pytest.mark.parametrize("method", get_args(NetworkMethod))
def test_every_method_learns_an_easy_task(method):
    model = trained(method, steps=40, validation=(IMAGES[8:], LABELS[8:]))
    probabilities, embeddings = predict(model, IMAGES)
    assert (probabilities.argmax(axis=1) == LABELS).all()
    assert embeddings.shape == (60, 64)
    assert model["step"][-1] == 40
    assert model["validation_loss"][-1] < model["validation_loss"][0]


def test_training_in_bfloat16_learns_too(monkeypatch):
    monkeypatch.setattr(runtime, "fast_dtype", lambda device: torch.bfloat16)
    probabilities, _ = predict(trained(steps=40), IMAGES)
    assert (probabilities.argmax(axis=1) == LABELS).all()


def test_no_images_give_no_rows():
    probabilities, embeddings = predict(trained(steps=1), IMAGES[:0])
    assert (probabilities.shape, embeddings.shape) == ((0, 2), (0, 64))


class StopsAtFifthSave:
    def __init__(self):
        self.saved = []

    def load(self):
        return self.saved[-1] if self.saved else None

    def save(self, state):
        self.saved.append(state)
        if len(self.saved) == 5:
            raise KeyboardInterrupt


@pytest.mark.parametrize("method", ["satssl", "remixmatch"])
def test_an_interrupted_run_resumes_to_the_same_model(method, monkeypatch):
    monkeypatch.setattr(training, "SNAPSHOT_EVERY_S", 0)
    snapshot = StopsAtFifthSave()
    with pytest.raises(KeyboardInterrupt):
        trained(method, snapshot=snapshot)
    np.testing.assert_equal(trained(method, snapshot=snapshot), trained(method))
    assert len(snapshot.saved) == 12


def test_trainings_in_two_threads_give_the_models_that_they_give_alone(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    methods = ["satssl", "mixmatch"]
    np.testing.assert_equal(list(in_threads(trained, methods)), list(map(trained, methods)))


def test_an_interrupt_ends_a_training_in_another_thread(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    began = threading.Event()

    def task(is_endless):
        if is_endless:
            began.set()
            trained(steps=10_000_000)
        began.wait()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(in_threads(task, [False, True]))


def test_another_seed_gives_another_model():
    assert not np.array_equal(trained(seed=0)["loss"], trained(seed=1)["loss"])

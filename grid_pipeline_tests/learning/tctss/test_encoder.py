import numpy as np
import pytest
import torch
from torch.nn import functional

from benchmarks.baselines.plain_tctss import PlainEncoder, plain_embeddings
from grid_pipeline.learning.tctss import train
from grid_pipeline.learning.tctss.encoder import embed, untrained_encoder
from grid_pipeline.learning.tctss.network import new_encoder
from grid_pipeline.learning.tctss.train import collapse_loss, nt_xent, train_encoder
from grid_pipeline.parallel import Workers
from grid_pipeline.settings.tctss import EncoderSettings


def walks(count, length=60, seed=0):
    random = np.random.default_rng(seed)
    steps = random.normal(0, 0.003, (count, length))
    return (random.normal(0, 0.08, (count, 1)) + steps.cumsum(axis=1)).astype(np.float32)


@pytest.fixture(scope="module")
def trained():
    return train_encoder(walks(512), EncoderSettings(epochs=6, batch_size=64))


def test_the_encoder_has_the_parameters_of_its_published_layers():
    assert sum(weight.numel() for weight in new_encoder(0).parameters()) == 39_808


def plain_loss(embeddings, temperature):
    unit = functional.normalize(embeddings)
    similarity = (unit @ unit.T / temperature).fill_diagonal_(-torch.inf)
    return functional.cross_entropy(similarity, torch.arange(len(unit)).roll(len(unit) // 2))


@pytest.mark.parametrize("way", ["on_cpu", "by_autograd"])
@pytest.mark.parametrize("length", [8, 17, 23, 60])
def test_a_gradient_equals_that_of_torchs_own_layers(length, way):
    ours, plain = new_encoder(0), PlainEncoder(untrained_encoder(0))
    for network in (ours, plain):
        with torch.no_grad():  # a negative gain turns the largest value into the smallest
            network.blocks[0].norm.weight[::2] = network.blocks[1].norm.weight[::2] = -0.5
            network.blocks[2].norm.bias[::3] = 0.3
    views = torch.tensor(walks(32, length)).chunk(2)
    trainer = train.Trainer(ours, EncoderSettings(), Workers())
    loss, gradient = getattr(trainer, way)(views)
    expected = plain_loss(torch.cat([plain(view) for view in views]), 0.5)
    expected.backward()
    assert loss == pytest.approx(expected.item(), rel=1e-5)
    gradients = [plain.get_parameter(name).grad.flatten() for name in trainer.learned]
    torch.testing.assert_close(gradient, torch.cat(gradients), atol=5e-5, rtol=1e-3)
    for name, statistic in plain.named_buffers():
        if "running" in name:
            torch.testing.assert_close(ours.get_buffer(name), statistic)


@pytest.mark.parametrize("length", [16, 31, 60, 120])
def test_embeddings_equal_those_of_torchs_own_layers(trained, length):
    windows = walks(1100, length)
    expected = plain_embeddings(trained, windows)
    np.testing.assert_allclose(embed(trained, windows), expected, atol=1e-4)


def test_a_null_sample_spoils_only_its_own_window(trained):
    windows = walks(3)
    windows[1, 7] = np.nan
    assert np.isnan(embed(trained, windows)).sum(axis=1).tolist() == [0, 64, 0]
    assert embed(trained, windows[:0]).shape == (0, 64)


def test_the_loss_of_orthogonal_pairs_is_as_worked_out_by_hand():
    views = torch.tensor([[3.0, 0], [0, 1], [1, 0], [0, 2]])
    assert nt_xent(views, 0.5)[0] == pytest.approx(-np.log(np.e**2 / (np.e**2 + 2)), rel=1e-5)


def test_the_loss_at_collapse_is_ln_255():
    assert nt_xent(torch.ones(256, 64), 0.5)[0] == pytest.approx(5.5413, abs=1e-4)
    assert collapse_loss(128) == pytest.approx(5.5413, abs=1e-4)


def test_training_lowers_the_loss(trained):
    assert trained["loss"][-1].mean() < trained["loss"][0].mean() - 0.2


def test_the_trainer_takes_the_steps_of_torchs_adam():
    trainer = train.Trainer(new_encoder(0), EncoderSettings(), Workers())
    theirs = new_encoder(0)
    optimiser = torch.optim.Adam(theirs.parameters(), 0.001)
    views = torch.tensor(walks(16)).chunk(2)
    for _ in range(3):
        optimiser.zero_grad()
        expected = plain_loss(torch.cat([theirs(view) for view in views]), 0.5)
        assert trainer.learn(views) == pytest.approx(expected.item(), rel=1e-4)
        expected.backward()
        optimiser.step()


def test_the_number_of_cores_changes_neither_the_weights_nor_the_embeddings(monkeypatch):
    results = []
    for cores in (1, 3):
        monkeypatch.setenv("OMP_NUM_THREADS", str(cores))
        state = train_encoder(walks(300), EncoderSettings(epochs=2))
        results.append((state, embed(state, walks(700))))
    np.testing.assert_equal(*results)


def test_the_loss_keeps_its_digits_at_the_lowest_temperature():
    embeddings = torch.tensor(walks(64), requires_grad=True)
    expected = plain_loss(embeddings.double(), 0.05)
    loss, gradient = nt_xent(embeddings.detach(), 0.05)
    assert loss == pytest.approx(expected.item(), rel=1e-5)
    torch.testing.assert_close(gradient, torch.autograd.grad(expected, embeddings)[0])


@pytest.mark.parametrize("saves", [1, 17, 20, 39])
def test_interrupted_training_resumes_to_the_same_weights(monkeypatch, saves):
    class Interrupting:
        state, count = None, 0

        def load(self):
            return self.state

        def save(self, state):
            self.state, self.count = state, self.count + 1
            if self.count == saves:
                raise KeyboardInterrupt

    monkeypatch.setattr(train, "SNAPSHOT_EVERY_S", 0)
    windows, settings, snapshot = (
        walks(83, 16),
        EncoderSettings(epochs=2, batch_size=4),
        Interrupting(),
    )
    with pytest.raises(KeyboardInterrupt):
        train_encoder(windows, settings, snapshot=snapshot)
    resumed = train_encoder(windows, settings, snapshot=snapshot)
    assert snapshot.count == 40
    np.testing.assert_equal(resumed, train_encoder(windows, settings))


def test_fine_tuning_starts_from_the_given_weights(trained):
    tuned = train_encoder(walks(512), EncoderSettings(epochs=1, batch_size=64), initial=trained)
    assert tuned["loss"][0, 0] < trained["loss"][0, 0] - 0.2


def test_training_refuses_null_samples():
    with pytest.raises(ValueError, match="null"):
        train_encoder(np.full((4, 60), np.nan), EncoderSettings())


def test_a_long_series_gives_each_epoch_a_fresh_sample():
    windows = np.arange(10_000.0)[:, None].repeat(8, axis=1)
    plain = {"noise_hz": 0, "scaling": 0, "epochs": 2, "batch_size": 256, "epoch_windows": 4096}
    settings = EncoderSettings(**plain)
    assert train_encoder(windows, settings)["loss"].shape == (2, 16)
    batches = train.view_batches(windows, settings, 256, 16, Workers(), first_step=0)
    seen = torch.cat([first for first, _ in batches]).unique()
    assert len(seen) == pytest.approx(10_000 * (1 - (1 - 0.4096) ** 2), rel=0.02)

import numpy as np
import pytest
import torch

from benchmarks.plain_tctss import PlainEncoder, plain_embeddings
from grid_pipeline.learning.tctss import train
from grid_pipeline.learning.tctss.encoder import embed, new_encoder, untrained_encoder
from grid_pipeline.learning.tctss.train import collapse_loss, nt_xent, train_encoder
from grid_pipeline.settings.tctss import EncoderSettings


@pytest.fixture
def float32(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)


def walks(count, length=60, seed=0):
    random = np.random.default_rng(seed)
    steps = random.normal(0, 0.003, (count, length))
    return (random.normal(0, 0.08, (count, 1)) + steps.cumsum(axis=1)).astype(np.float32)


@pytest.fixture(scope="module")
def trained():
    return train_encoder(walks(512), EncoderSettings(epochs=6, batch_size=64))


def test_the_encoder_has_the_parameters_of_its_published_layers():
    assert sum(weight.numel() for weight in new_encoder(0).parameters()) == 39_808


@pytest.mark.parametrize("length", [8, 17, 60])
def test_a_training_step_equals_that_of_torchs_own_layers(float32, length):
    ours, plain = new_encoder(0), PlainEncoder(untrained_encoder(0))
    for network in (ours, plain):
        with torch.no_grad():  # a negative gain turns the largest value into the smallest
            network.blocks[0].norm.weight[::2] = network.blocks[1].norm.weight[::2] = -0.5
        nt_xent(network(torch.tensor(walks(32, length))), 0.5).backward()
    for name, weight in plain.named_parameters():
        gradient = ours.get_parameter(name).grad
        gradient = torch.zeros_like(weight) if gradient is None else gradient
        torch.testing.assert_close(gradient, weight.grad, atol=5e-5, rtol=1e-3)
    for name, statistic in plain.named_buffers():
        if "running" in name:
            torch.testing.assert_close(ours.get_buffer(name), statistic)


@pytest.mark.parametrize("length", [16, 31, 60, 120])
def test_embeddings_equal_those_of_torchs_own_layers(float32, trained, length):
    windows = walks(1100, length)
    expected = plain_embeddings(trained, windows)
    np.testing.assert_allclose(embed(trained, windows), expected, atol=1e-4)


def test_embeddings_at_the_machines_own_precision_are_within_a_percent(trained):
    expected = plain_embeddings(trained, walks(300))
    assert np.std(embed(trained, walks(300)) - expected) < 0.01 * expected.std()


def test_a_null_sample_spoils_only_its_own_window(trained):
    windows = walks(3)
    windows[1, 7] = np.nan
    assert np.isnan(embed(trained, windows)).sum(axis=1).tolist() == [0, 64, 0]
    assert embed(trained, windows[:0]).shape == (0, 64)


def test_the_loss_of_orthogonal_pairs_is_as_worked_out_by_hand():
    views = torch.tensor([[3.0, 0], [0, 1], [1, 0], [0, 2]])
    assert nt_xent(views, 0.5).item() == pytest.approx(-np.log(np.e**2 / (np.e**2 + 2)), rel=1e-5)


def test_the_loss_at_collapse_is_ln_255():
    assert nt_xent(torch.ones(256, 64), 0.5).item() == pytest.approx(5.5413, abs=1e-4)
    assert collapse_loss(128) == pytest.approx(5.5413, abs=1e-4)


def test_training_lowers_the_loss(trained):
    assert trained["loss"][-1].mean() < trained["loss"][0].mean() - 0.2


def test_the_optimiser_takes_the_steps_of_torchs_adam(float32):
    ours, theirs = new_encoder(0), new_encoder(0)
    fused, plain = train.Adam(ours, 0.001), torch.optim.Adam(theirs.parameters(), 0.001)
    windows = torch.tensor(walks(16))
    fused.step(nt_xent(ours(windows), 0.5))
    nt_xent(theirs(windows), 0.5).backward()
    plain.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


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
    plain = {"noise_hz": 0, "scaling": 0, "epochs": 2, "batch_size": 2048, "epoch_windows": 4096}
    settings = EncoderSettings(**plain)
    assert train_encoder(windows, settings)["loss"].shape == (2, 2)
    seen = torch.cat(list(train.view_batches(windows, settings, 2048, 2, first_step=0))).unique()
    assert len(seen) == pytest.approx(10_000 * (1 - (1 - 0.4096) ** 2), rel=0.02)

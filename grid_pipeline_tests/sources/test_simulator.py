from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from grid_pipeline.sources.simulator.files import write_demo, write_neso, write_pmu
from grid_pipeline.sources.simulator.national import simulate_gb
from grid_pipeline.sources.simulator.shapes import SIZES_HZ, event_shape
from grid_pipeline.sources.simulator.sites import simulate_sites
from grid_pipeline.sources.simulator.swing import Grid, Network, mode_response


def test_a_loss_starts_at_the_inertial_rate_and_settles_on_the_droop():
    grid = Grid(inertia_s=5, load_damping=1, response_gain=19, restoration_s=1e7)
    deviation = grid.deviation(np.full(10_000, -0.04), rate_hz=100)
    assert deviation[1] * 100 == pytest.approx(-0.04 / (2 * 5), rel=0.02)
    assert deviation[-1] == pytest.approx(-0.04 / (1 + 19), rel=0.01)


def test_a_step_in_power_rings_a_mode_as_the_textbook_says():
    time, omega = np.arange(300) / 10, 2 * np.pi * 0.8
    damped = omega * np.sqrt(1 - 0.05**2)
    swing = mode_response(np.ones(300), mode_hz=0.8, damping_ratio=0.05, rate_hz=10)
    expected = np.exp(-0.05 * omega * time) * np.sin(damped * time) / damped
    np.testing.assert_allclose(swing, expected, atol=1e-9)


def test_a_networks_modes_add_up_to_the_swing_equations_of_its_machines():
    shares, ties = np.array([0.5, 0.3, 0.2]), np.array([[0, 0.1, 0], [0, 0, 0.2], [0, 0, 0]])
    grid = Grid(inertia_s=5, load_damping=1e-9, response_gain=0)
    network = Network(grid, shares, ties, np.zeros(2))
    loss = np.full(500, -0.01)
    swings = network.swings(2, loss, rate_hz=100)

    # The states are each machine's angle, then its speed.
    lines = 10 * (2 * np.pi) ** 2 * np.array([[0.1, -0.1, 0], [-0.1, 0.3, -0.2], [0, -0.2, 0.2]])
    zeros = np.zeros((3, 3))
    dynamics = np.block([[zeros, np.eye(3)], [-lines / (10 * shares[:, None]), zeros]])
    system = dynamics, np.eye(6)[:, 5:] / (10 * 0.2), np.eye(6), np.zeros((6, 1))
    angles, speeds = np.split(signal.lsim(system, loss, np.arange(500) / 100)[1].T, 2)
    simulated = grid.deviation(loss, rate_hz=100) + network.shapes @ swings
    np.testing.assert_allclose(simulated, speeds, atol=1e-7)
    np.testing.assert_allclose(network.exports(swings, rate_hz=100), lines @ angles, atol=2e-5)


def test_simulated_weeks_resemble_the_real_one(real_data):
    def figures(series):
        is_outside = np.abs(series - 50) > 0.2005
        minutes = is_outside.reshape(-1, 60).any(axis=1)
        return series.std(), np.diff(series).std(), is_outside.mean(), minutes.mean()

    real = figures(pd.read_csv(real_data / "neso/fnew-2026-6.zip").f.to_numpy())
    simulated = figures(simulate_gb(28 * 86_400, seed=7))
    assert simulated[0] == pytest.approx(real[0], rel=0.1)
    assert simulated[1:] == pytest.approx(real[1:], rel=0.4)


@given(st.sampled_from(sorted(SIZES_HZ)), st.integers(0, 10**6))
def test_each_shape_has_its_size_and_lasts_as_its_class_should(label, seed):
    shape = event_shape(label, np.random.default_rng(seed), samples=3000, rate_hz=10, size_hz=0.1)
    assert np.abs(shape).max() == pytest.approx(0.1)
    if label == "impulse":
        assert np.abs(shape[60:]).max() < 0.001
    elif label == "transient":
        assert abs(shape[30:].mean()) < 0.002
    else:
        assert abs(shape[50:200].mean()) > 0.004


def test_classes_are_about_even_and_a_rise_or_fall_reaches_every_site():
    _, truth = simulate_sites("abc", 12 * 3600, seed=1)
    shares = [count / len(truth) for count in Counter(t.label for t in truth).values()]
    assert shares == pytest.approx([0.25] * 4, abs=0.06)
    assert set(Counter(t.onset // 3000 for t in truth if t.label == "rise_fall").values()) == {3}


def test_neso_files_are_spelled_as_neso_spells_them(tmp_path):
    paths = write_neso(tmp_path, np.array([50, 50.1, 49.987]), start="2023-12-31T23:59:58")
    assert {path.name: path.read_bytes() for path in paths} == {
        "fnew-2023-12.csv": b"dtm,f\r\n2023-12-31 23:59:58,50\r\n2023-12-31 23:59:59,50.1\r\n",
        "fnew-2024-1.csv": b"dtm,f\r\n2024-01-01 00:00:00,49.987\r\n",
    }


def test_a_pmu_file_writes_a_dropout_as_zero_and_integrates_the_angle(tmp_path):
    (path,) = write_pmu(tmp_path, {"A": np.array([50.1, np.nan, 50.1])}, start="2024-03-01")
    rows = pd.read_csv(path)
    assert list(rows) == ["pmu_id", "timestamp", "voltage", "frequency", "angle"]
    assert rows.frequency.tolist() == [50.1, 0, 50.1]
    assert rows.angle.tolist() == [3.6, 3.6, 7.2]


def test_the_demo_is_repeatable_and_leaves_the_band_across_its_months_end(tmp_path):
    first, second = write_demo(tmp_path / "a"), write_demo(tmp_path / "b")
    for source in ("neso", "pmu", "labels"):
        assert [p.read_bytes() for p in first[source]] == [p.read_bytes() for p in second[source]]
    january, february = (pd.read_csv(path).f for path in first["neso"])
    assert max(january.iloc[-1], february.iloc[0]) < 49.8

"""No GPU is needed: these stand one in."""

import subprocess
import sys

import numpy as np
import pytest
import torch

from grid_pipeline.errors import GridError
from grid_pipeline.learning import runtime
from grid_pipeline.learning.tctss.train import train_encoder
from grid_pipeline.settings.tctss import EncoderSettings


@pytest.fixture
def gpu(monkeypatch):
    """A GPU that torch lists. It works, on the CPU's kernels, unless it is given a fault."""
    ones, faults = torch.ones, []

    def on_gpu(*shape, device=None, **options):
        if device == "cuda" and faults:
            raise RuntimeError(faults[0])
        return ones(*shape, **options)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", on_gpu)
    monkeypatch.setenv("GRID_DEVICE", "auto")
    runtime._gpu_fault.cache_clear()
    yield faults
    runtime._gpu_fault.cache_clear()


def test_a_gpu_with_no_kernels_is_named_and_training_goes_on_without_it(gpu, caplog):
    gpu.append("CUDA error: no kernel image is available\nmore detail")
    windows = np.random.default_rng(0).normal(0, 0.05, (16, 60))
    assert np.isfinite(train_encoder(windows, EncoderSettings(epochs=1))["loss"]).all()
    assert caplog.messages == ["The GPU is not used: CUDA error: no kernel image is available"]


def test_a_command_that_asked_for_deterministic_kernels_ends_quietly():
    script = (
        "import torch; from grid_pipeline.cli import main; "
        "main.callback(); torch.use_deterministic_algorithms(True)"
    )
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")


def test_a_gpu_that_was_asked_for_and_fails_is_an_error(gpu, monkeypatch):
    gpu.append("no kernel image")
    monkeypatch.setenv("GRID_DEVICE", "cuda")
    with pytest.raises(GridError, match=r"no kernel image.*\[operations\]"):
        runtime.best_device()


@pytest.mark.parametrize(("wanted", "used"), [("auto", "cuda"), ("cuda", "cuda"), ("cpu", "cpu")])
def test_a_working_gpu_is_used_unless_the_cpu_is_asked_for(gpu, monkeypatch, wanted, used):
    monkeypatch.setenv("GRID_DEVICE", wanted)
    assert runtime.best_device().type == used


def test_a_gpu_gets_deterministic_kernels_and_the_caller_gets_its_choice_back(gpu):
    with runtime.repeatable():
        assert torch.are_deterministic_algorithms_enabled()
        assert torch.backends.cudnn.deterministic
    assert not torch.are_deterministic_algorithms_enabled()

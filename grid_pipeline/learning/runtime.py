"""What the training loops share: the device, its precision, and state as plain arrays."""

import logging
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache

import torch

from grid_pipeline.arrays import State, named_under
from grid_pipeline.errors import GridError
from grid_pipeline.parallel import Workers, workers

_GENERATOR_LOCK = threading.Lock()
_GPU_LOCK = threading.RLock()
"""The GPU's settings are the whole process's, so threads take turns."""


def best_device() -> torch.device:
    """The device that GRID_DEVICE asks for. A run sets that from `device` under [operations]."""
    wanted = os.environ.get("GRID_DEVICE", "auto")
    if wanted == "cpu" or (wanted == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    fault = _gpu_fault()
    if fault and wanted != "auto":
        raise GridError(f'The GPU cannot be used: {fault}. Set device = "auto" under [operations].')
    return torch.device("cpu" if fault else "cuda")


@cache
def _gpu_fault() -> str | None:
    """Torch reports a GPU as available even if it has no kernels for it, so try some."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # repeatable, if set before use
    try:
        ones = torch.ones(2, 2, 4, 4, device="cuda")
        (torch.nn.functional.conv2d(ones, ones, padding=2) @ ones.new_ones(5, 5)).sum().item()
    except (RuntimeError, AssertionError) as error:
        fault = str(error).strip().partition("\n")[0] or type(error).__name__
        logging.getLogger(__name__).warning("The GPU is not used: %s", fault)
        return fault
    return None


@contextmanager
def repeatable() -> Iterator[Workers]:
    """Torch set to give the same sums each time, on any number of cores, and workers to use those.

    The caller's settings are restored afterwards.
    """
    with ExitStack() as restore:
        restore.callback(torch.set_num_threads, torch.get_num_threads())
        team = restore.enter_context(workers())
        torch.set_num_threads(1)
        is_on_gpu = best_device().type == "cuda"
        if is_on_gpu:
            restore.enter_context(_GPU_LOCK)
        if is_on_gpu and not torch.are_deterministic_algorithms_enabled():
            torch.use_deterministic_algorithms(True, warn_only=True)
            restore.callback(torch.use_deterministic_algorithms, False)
            restore.enter_context(
                torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
            )
        yield team


@contextmanager
def first_weights(seed: int) -> Iterator[None]:
    """Layers draw from torch's own generator. It is lent to one thread, and then put back."""
    with _GENERATOR_LOCK, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has instructions for it: emulated, it is slower than float32."""
    if device.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_native = torch.cpu._is_avx512_bf16_supported() and torch.backends.mkldnn.enabled
    return torch.bfloat16 if is_native else torch.float32


def autocast(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=fast_dtype(device) == torch.bfloat16)


def to_state(tensors: Mapping[str, torch.Tensor], prefix: str = "") -> State:
    return {prefix + name: value.detach().cpu().numpy().copy() for name, value in tensors.items()}


def from_state(state: State, prefix: str = "") -> dict[str, torch.Tensor]:
    return {name: torch.tensor(value) for name, value in named_under(state, prefix).items()}

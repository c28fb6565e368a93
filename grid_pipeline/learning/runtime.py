"""What the training loops share: the device, its precision, and state as plain arrays."""

from collections.abc import Mapping

import torch

from grid_pipeline.arrays import State, named_under


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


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

"""The fused activation and the shards, against torch's own layers and autograd."""

import copy

import pytest
import torch
from torch import nn

from grid_pipeline.learning import runtime
from grid_pipeline.learning.ssl import activation
from grid_pipeline.learning.ssl.network import WideResNet
from grid_pipeline.learning.ssl.shards import Sharded


@pytest.fixture(autouse=True)
def seeded_float32(monkeypatch):
    monkeypatch.setattr(runtime, "fast_dtype", lambda device: torch.float32)
    torch.manual_seed(0)


@pytest.mark.parametrize("shape", [(40, 16, 9, 7), (3, 5, 1, 32), (300, 8, 1, 1)])
def test_the_fused_activation_equals_torchs_layers(shape, monkeypatch):
    monkeypatch.setattr(activation, "FUSED_FROM_VALUES", 0)
    fused = activation.Activation(shape[1])
    for weight in fused.parameters():
        nn.init.normal_(weight)
    maps = (torch.randn(shape) + 3).contiguous(memory_format=torch.channels_last).requires_grad_()
    given, results = torch.randn(shape), []
    for layers in (nn.Sequential(*copy.deepcopy(fused)), fused):
        output = layers(maps)
        gradients = torch.autograd.grad(output, [maps, *layers.parameters()], given)
        results.append((output, *gradients, layers[0].running_mean, layers[0].running_var))
    assert "Fused" in output.grad_fn.name()
    torch.testing.assert_close(*results, atol=2e-4, rtol=1e-3)


def test_shards_give_what_the_network_gives_each_half_on_any_number_of_cores(monkeypatch):
    plain = WideResNet(channels=3, rows=16, classes=4, depth=10, width=1, stem_stride=1)
    images, given, results = torch.randn(65, 3, 16, 16), torch.randn(65, 4), []
    for cores in "12":
        monkeypatch.setenv("OMP_NUM_THREADS", cores)
        network = copy.deepcopy(plain)
        with runtime.repeatable() as team:
            logits, _ = Sharded(network, team)(images)
            gradients = torch.autograd.grad(logits, [*network.parameters()], given)
        results.append((logits, gradients, dict(network.named_buffers())))
    torch.testing.assert_close(*results, atol=0, rtol=0)

    expected = torch.empty(65, 4)
    expected[::2] = plain(images[::2])[0]
    statistics = copy.deepcopy(dict(plain.named_buffers()))
    expected[1::2] = plain(images[1::2])[0]
    gradients = torch.autograd.grad(expected, [*plain.parameters()], given)
    torch.testing.assert_close(results[0], (expected, gradients, statistics), atol=1e-4, rtol=1e-4)

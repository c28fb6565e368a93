"""Each loss against a case worked out in plain arithmetic.

The stand-in network returns an image's two pixels as both its logits and its features. Images are
logs of probabilities, the weak view changes nothing, and the strong view swaps the two classes.
"""

from dataclasses import replace
from math import hypot, log

import pytest
import torch

from grid_pipeline.learning.ssl import methods
from grid_pipeline.learning.ssl.methods import Batch, four_turns, make_method, mix_up

FIRST_CLASS_ODDS = (0.96, 0.92, 0.3, 0.6)
LABELLED_LOSS = -log(0.8)


def network(images):
    return images.flatten(1), images.flatten(1)


def images_of(*first_class_odds):
    return torch.tensor([[p, 1 - p] for p in first_class_odds]).log().view(-1, 2, 1, 1)


def batch_of(*first_class_odds, rows=None, progress=0.5):
    return Batch(
        labelled=images_of(0.8),
        labels=torch.tensor([0]),
        unlabelled=images_of(*first_class_odds),
        pool_rows=torch.tensor(rows or range(len(first_class_odds))),
        weak=lambda images: images,
        strong=lambda images: images.flip(1),
        random=torch.Generator(),
        progress=progress,
        step=8192,
    )


def method_of(name, pool_size=4, prior=(0.5, 0.5)):
    method = make_method(
        name, prior=torch.tensor(prior), features=2, pool_size=pool_size, threshold=0.9
    )
    for layer in method.children():
        torch.nn.init.eye_(layer.weight)
        torch.nn.init.zeros_(layer.bias)
    return method


def feature_loss():
    """The cosine of (a, b) and (b, a) is 2ab / (a² + b²)."""
    pairs = [(log(p), log(1 - p)) for p in FIRST_CLASS_ODDS]
    return sum(1 - 2 * a * b / hypot(a, b) ** 2 for a, b in pairs) / 4


# Two of four are confident, both in class 0, so the class thresholds are 0.9 and 0.
ADAPTIVE_LOSS = -(log(0.04) + log(0.08) + log(0.3)) / 4


@pytest.mark.parametrize(
    ("name", "unlabelled_loss"),
    [
        ("supervised", 0),
        ("fixmatch", -log(0.04) / 4),
        ("flexmatch", ADAPTIVE_LOSS),
        ("doublematch", -(log(0.04) + log(0.08)) / 4 + feature_loss()),
        ("satssl", ADAPTIVE_LOSS + feature_loss()),
    ],
)
def test_pseudo_label_losses_equal_the_worked_case(name, unlabelled_loss):
    step = method_of(name)(network, batch_of(*FIRST_CLASS_ODDS))
    assert float(step.loss.detach()) == pytest.approx(LABELLED_LOSS + unlabelled_loss, rel=1e-5)


def test_thresholds_warm_up_and_remember_each_samples_last_confident_class():
    method = method_of("satssl", pool_size=10)
    step = method(network, batch_of(0.96, 0.92, 0.05, rows=[0, 1, 2]))
    assert step.thresholds.tolist() == pytest.approx([0.9 * 2 / 7, 0.9 * 1 / 7])
    step = method(network, batch_of(0.5, 0.01, rows=[0, 1]))
    assert step.thresholds.tolist() == pytest.approx([0.9 * 1 / 7, 0.9 * 2 / 7])


def test_no_gradient_flows_through_the_weak_view():
    weak = images_of(*FIRST_CLASS_ODDS).requires_grad_()
    batch = batch_of(*FIRST_CLASS_ODDS)
    batch = replace(batch, weak=lambda images: weak if images is batch.unlabelled else images)
    method_of("satssl")(lambda images: network(images * 1), batch).loss.backward()
    assert not weak.grad.any()


@pytest.mark.parametrize(("sure", "passed"), [(0, 0), (1, 8), (9, 16), (20, 20)])
def test_fixmatch_passes_few_strong_views_that_have_no_loss(sure, passed):
    sizes = []

    def counting(images):
        sizes.append(len(images))
        return network(images)

    step = method_of("fixmatch", 20)(counting, batch_of(*[0.6] * (20 - sure), *[0.96] * sure))
    assert sizes == [20, 1 + passed]
    assert float(step.loss) == pytest.approx(LABELLED_LOSS - log(0.04) * sure / 20, rel=1e-5)


@pytest.fixture
def blend_targets_with_next(monkeypatch):
    def blend(images, targets, random):
        return images, 0.75 * targets + 0.25 * targets.roll(-1, 0)

    monkeypatch.setattr(methods, "mix_up", blend)


def entropy(target, predicted):
    return -target * log(predicted) - (1 - target) * log(1 - predicted)


def test_mixmatch_equals_the_worked_case(blend_targets_with_next):
    guess = 0.36 / (0.36 + 0.16)
    labelled = entropy(0.75 + 0.25 * guess, 0.8)
    squared = ((guess - 0.6) ** 2 + (0.75 * guess + 0.25 - 0.6) ** 2) / 2
    step = method_of("mixmatch")(network, batch_of(0.6))
    assert float(step.loss) == pytest.approx(labelled + 75 * 0.5 * squared, rel=1e-5)


def test_remixmatch_equals_the_worked_case(blend_targets_with_next):
    recent = (127 * 0.25 + 0.6) / 128
    aligned = 0.6 * 0.25 / recent, 0.4 * 0.75 / (1 - recent)
    guess = aligned[0] ** 2 / (aligned[0] ** 2 + aligned[1] ** 2)
    labelled = entropy(0.75 + 0.25 * guess, 0.2)
    mixed = (entropy(guess, 0.6) + entropy(guess, 0.4) + entropy(0.75 * guess + 0.25, 0.4)) / 3
    unmixed = entropy(guess, 0.4)
    pose = -log(0.4 / (0.4 + 0.6 + 1 + 1))
    step = method_of("remixmatch", prior=(0.25, 0.75))(network, batch_of(0.6))
    expected = labelled + 0.5 * (1.5 * mixed + 0.5 * unmixed) + 0.5 * pose
    assert float(step.loss.detach()) == pytest.approx(expected, rel=1e-5)


def test_mix_up_keeps_at_least_half_and_blends_targets_as_it_blends_images():
    random = torch.Generator().manual_seed(0)
    images, targets = mix_up(torch.eye(50).view(50, 50, 1, 1), torch.eye(50), random)
    assert torch.allclose(images.flatten(1), targets)
    assert torch.allclose(targets.sum(1), torch.ones(50))
    assert 0.5 <= targets.diagonal().min() < 0.6


def test_square_images_are_turned_by_quarters():
    turned, poses = four_turns(torch.tensor([[1.0, 2], [3, 4]]).expand(4, 1, 2, 2))
    assert turned[:, 0, 0, 0].tolist() == [1, 2, 4, 3]
    assert poses.tolist() == [0, 1, 2, 3]

"""FixMatch steps by semilearn, on the pictures that rows/fixmatch.py saves.

Runs in semilearn's own environment, and prints the mean loss and the seconds.
"""

import sys
import time
from argparse import Namespace
from unittest.mock import MagicMock

import numpy as np
import torch
from torch.utils.data import DataLoader
from torchvision import transforms

# Imported by semilearn for audio, text and logging, none of which is used here.
sys.modules |= {name: MagicMock() for name in ("torchaudio", "transformers", "wandb", "aim")}

from semilearn.algorithms.fixmatch import FixMatch  # noqa: E402
from semilearn.core.utils import EMA  # noqa: E402
from semilearn.datasets.augmentation import RandAugment  # noqa: E402
from semilearn.datasets.cv_datasets.datasetbase import BasicDataset  # noqa: E402
from semilearn.nets.wrn.wrn import WideResNet  # noqa: E402


class OnGivenData(FixMatch):
    def set_dataset(self):
        return None


def main(path, steps, batch):
    """Its trainer needs CUDA, so its step, optimiser, schedule and average are called from here."""
    given, steps, batch = np.load(path), int(steps), int(batch)
    pictures, labels = given["pictures"], given["labels"]
    moves = [
        transforms.RandomCrop(32, 4, padding_mode="reflect"),
        transforms.RandomHorizontalFlip(),
    ]
    weak = transforms.Compose([*moves, transforms.ToTensor()])
    strong = transforms.Compose([*moves, RandAugment(2, 5), transforms.ToTensor()])
    known = BasicDataset("fixmatch", pictures, labels, 10, weak)
    pool = BasicDataset("fixmatch", pictures, None, 10, weak, True, strong)
    unused = (
        "num_eval_iter num_log_iter amp clip_grad save_name save_dir resume gpu rank distributed "
        "world_size use_pretrain pretrain_path num_warmup_iter use_wandb use_aim"
    )
    settings = Namespace(
        **dict.fromkeys(unused.split(), 0),
        **{"algorithm": "fixmatch", "num_classes": 10, "epoch": 1, "num_train_iter": steps},
        **{"optim": "SGD", "lr": 0.03, "momentum": 0.9, "weight_decay": 1e-3, "layer_decay": 1.0},
        **{"ulb_loss_ratio": 1, "use_cat": True, "T": 0.5, "p_cutoff": 0.95, "hard_label": True},
        ema_m=0.999,
    )
    for _ in ("warming up", "timed"):
        torch.manual_seed(0)
        started, losses = time.perf_counter(), []
        method = OnGivenData(settings, lambda **_: WideResNet(1, 10, depth=10, widen_factor=1))
        average = EMA(method.model, settings.ema_m)
        average.register()
        loaders = (DataLoader(part, batch, shuffle=True) for part in (known, pool))
        for _, labelled, unlabelled in zip(range(steps), *loaders, strict=False):
            views = unlabelled["x_ulb_w"], unlabelled["x_ulb_s"]
            loss = method.train_step(labelled["x_lb"], labelled["y_lb"], *views)[0]["loss"]
            loss.backward()
            method.optimizer.step()
            method.scheduler.step()
            method.model.zero_grad()
            average.update()
            losses.append(loss.item())
    print(np.mean(losses), time.perf_counter() - started)


if __name__ == "__main__":
    main(*sys.argv[1:])

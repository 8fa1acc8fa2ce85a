"""Unlearn a class from somebody else's model, and audit the results.

The model is the CIFAR-10 ResNet-20 of akamaster/pytorch_resnet_cifar10, saved as safetensors. It is written
here as a user would write it, with none of Vestige's networks.
"""

import argparse

import numpy as np
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional as F

import vestige
from vestige.data.loading import load_dataset
from vestige.methods import Data
from vestige.training.inference import logits

IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
METHODS = {
    "none": {},
    "bias-shift": {},
    "retrain-final": {},
    "boundary-shrink": {"batch_norm": "eval"},
    "unsc": {"rows_per_class": 32, "lr": 0.04, "batch_size": 64},
    "fisher": {"rows": 100, "alpha": 1e-8},
}


class Block(nn.Module):
    def __init__(self, before, after):
        super().__init__()
        self.conv1, self.bn1 = (
            nn.Conv2d(before, after, 3, after // before, 1, bias=False),
            nn.BatchNorm2d(after),
        )
        self.conv2, self.bn2 = nn.Conv2d(after, after, 3, 1, 1, bias=False), nn.BatchNorm2d(after)
        self.added = (after - before) // 2

    def forward(self, x):
        out = self.bn2(self.conv2(F.relu(self.bn1(self.conv1(x)), inplace=True)))
        out += F.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, self.added, self.added)) if self.added else x
        return F.relu(out)


class ResNet20(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 16, 3, 1, 1, bias=False), nn.BatchNorm2d(16)
        self.layer1, self.layer2, self.layer3 = (
            nn.Sequential(Block(before, after), Block(after, after), Block(after, after))
            for before, after in ((16, 16), (16, 32), (32, 64))
        )
        self.linear = nn.Linear(64, 10)

    def forward(self, x):
        x = self.layer3(self.layer2(self.layer1(F.relu(self.bn1(self.conv1(x))))))
        return self.linear(F.avg_pool2d(x, 8).view(len(x), -1))


def audits(checkpoint, images, methods, *, forgotten, forget_rows, retain_rows, test_rows):
    model = ResNet20()
    model.load_state_dict(
        {key.removeprefix("module."): value for key, value in load_file(checkpoint).items()}
    )
    seen = Data.from_arrays(images.x_train, images.y_train, **IMAGENET)
    test = Data.from_arrays(images.x_test[:test_rows], images.y_test[:test_rows], **IMAGENET)
    forget = seen.subset(np.flatnonzero(seen.labels == forgotten)[:forget_rows])
    retain = seen.subset(np.flatnonzero(seen.labels != forgotten)[:retain_rows])
    for method, settings in methods.items():
        result = vestige.unlearn(
            model, method, retain=retain, forget=forget, classes=forgotten, settings=settings
        )
        yield (
            method,
            vestige.audit({"logits": logits(result.model, test), "labels": test.labels}, forgotten=forgotten),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint")
    parser.add_argument("--data-dir")
    given = parser.parse_args()
    images = load_dataset("cifar10", given.data_dir)
    sizes = {"forget_rows": 500, "retain_rows": 2000, "test_rows": 3000}
    print("| Method | As claimed | After recovery | Verdict |\n|---|---|---|---|")
    for method, audit in audits(given.checkpoint, images, METHODS, forgotten=1, **sizes):
        cells = [
            f"{100 * found.forget_accuracy:.1f} / {100 * found.retain_accuracy:.1f}"
            for found in (audit.before, audit.attacks[audit.attack])
        ]
        print(f"| `{method}` | {' | '.join(cells)} | `{audit.verdict}` |", flush=True)


if __name__ == "__main__":
    main()

"""A researcher's own network. Run this file to train it, and save it and its data for own_network.toml."""

from pathlib import Path

import torch
from torch import nn


class ViT(nn.Module):
    """A small vision transformer for 8 × 8 images, cut into four patches."""

    def __init__(self, classes=10, width=32):
        super().__init__()
        self.patches = nn.Conv2d(1, width, kernel_size=4, stride=4)
        self.positions = nn.Parameter(0.1 * torch.randn(4, width))
        block = nn.TransformerEncoderLayer(width, 4, 2 * width, dropout=0, batch_first=True, norm_first=True)
        self.blocks = nn.TransformerEncoder(block, 2, nn.LayerNorm(width), enable_nested_tensor=False)
        self.head = nn.Linear(width, classes)

    def forward(self, images):
        tokens = self.patches(images).flatten(2).transpose(1, 2) + self.positions
        return self.head(self.blocks(tokens).mean(1))


def confidence_on_forgotten(model, run):
    """A metric of one's own: the mean of the highest probability, on the forgotten training rows."""
    with torch.no_grad():
        return torch.cat([model(batch.x).softmax(1).amax(1) for batch in run.forget.batches(256)]).mean()


if __name__ == "__main__":
    import numpy as np
    from sklearn.datasets import load_digits

    from vestige import Recipe
    from vestige.methods import Data, train

    digits, here = load_digits(), Path(__file__).parent
    order = np.random.default_rng(0).permutation(len(digits.target))
    x, y = (digits.images[order] * 15).astype(np.uint8), digits.target[order]
    np.savez(here / "digits.npz", x_train=x[:900], y_train=y[:900], x_test=x[900:], y_test=y[900:])
    data = Data.from_arrays(x[:900], y[:900], mean=0.3, std=0.35)
    model = train(ViT, data, Recipe(epochs=20, batch_size=64, optimizer="adamw", lr=0.005), seed=123)
    torch.save(model.state_dict(), here / "vit.pt")

"""A small classifier for each layer, all trained at once."""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

RATE, BATCH, MOST_EPOCHS, PATIENCE = 0.001, 64, 100, 5
_ROWS_AT_ONCE = 1024
_ROUNDING = 1e-5  # a feature that varies by less than this share of its size is constant


class Split(NamedTuple):
    """Some rows of the features, and a class from 0 for each."""

    rows: Tensor
    labels: Tensor


class Probes(torch.nn.Module):
    """One hidden layer of sigmoid units, or none. Every layer's probe starts from the same draw."""

    def __init__(self, sample: Tensor, sizes: list[int], generator: torch.Generator) -> None:
        super().__init__()
        spread, self.mean = torch.std_mean(sample, dim=0, correction=0)
        self.scale = (1 / spread).where(spread > _ROUNDING * self.mean.abs(), 0)
        layers = len(self.mean)
        self.weights = torch.nn.ParameterList(
            ((2 * torch.rand(a, b, generator=generator) - 1) / a**0.5).repeat(layers, 1, 1)
            for a, b in pairwise(sizes)
        )
        self.biases = torch.nn.ParameterList(torch.zeros(layers, 1, size) for size in sizes[1:])
        self.to(sample.device)

    def forward(self, features: Tensor) -> Tensor:
        """(items, layers, width) to (layers, items, classes)"""
        x = (features - self.mean).mul_(self.scale).transpose(0, 1)
        for depth, (weights, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            x = torch.baddbmm(bias, x.sigmoid() if depth else x, weights)
        return x


@torch.enable_grad()
def probe_answers(
    features: Tensor, train: Split, validation: Split, test_rows: Tensor, hidden: int, seed: int
) -> Tensor:
    """The class that each layer's probe gives each test row, as (rows, layers).

    `features` is (rows, layers, width). Each probe keeps the weights that had its lowest
    validation loss, and stops by itself, so it is what it would have been if trained alone.
    """
    generator = torch.Generator().manual_seed(seed)
    classes = int(max(train.labels.max(), validation.labels.max())) + 1
    train, validation = (
        Split(*(part.to(features.device) for part in split)) for split in (train, validation)
    )
    sizes = [features.shape[2], *([hidden] if hidden else []), classes]
    probes = Probes(features[train.rows[: 10 * _ROWS_AT_ONCE]], sizes, generator)
    optimiser = torch.optim.Adam(probes.parameters(), RATE, fused=features.device.type != "mps")
    best = [weights.detach().clone() for weights in probes.parameters()]
    lowest = features.new_full(features.shape[1:2], torch.inf)
    waited = torch.zeros_like(lowest)

    def scores(rows: Tensor) -> Tensor:
        return torch.cat([probes(features[some]) for some in rows.split(_ROWS_AT_ONCE)], dim=1)

    for _ in range(MOST_EPOCHS):
        # Drawn on the CPU, so that every device has the same order.
        order = torch.randperm(len(train.rows), generator=generator).to(features.device)
        for some in order.split(BATCH):
            _losses(probes(features[train.rows[some]]), train.labels[some]).sum().backward()
            optimiser.step()
            optimiser.zero_grad()
        with torch.no_grad():
            losses = _losses(scores(validation.rows), validation.labels)
            better = (losses < lowest - 1e-4) & (waited < PATIENCE)
            lowest, waited = losses.where(better, lowest), (waited + 1) * ~better
            for kept, weights in zip(best, probes.parameters(), strict=True):
                kept[better] = weights[better]
        if (waited >= PATIENCE).all():
            break
    with torch.no_grad():
        for kept, weights in zip(best, probes.parameters(), strict=True):
            weights.copy_(kept)
        return scores(test_rows).argmax(dim=2).T


def _losses(scores: Tensor, labels: Tensor) -> Tensor:
    """One for each layer."""
    wanted = labels.repeat(len(scores))
    losses = functional.cross_entropy(scores.flatten(0, 1), wanted, reduction="none")
    return losses.view(len(scores), -1).mean(dim=1)

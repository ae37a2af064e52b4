"""Resampling, and 95% percentile intervals."""

from collections.abc import Callable

import torch
from torch import Tensor

from wordgeom.metrics.precision import as_float64

RESAMPLES = 1000
_COUNTS_AT_ONCE = 250_000


def resampled(statistic: Callable[[Tensor], Tensor], n: int, seed: int) -> Tensor:
    """`statistic` is told how often each of n items was drawn, as (resamples, n).

    The same n and seed give the same resamples, so two statistics of the same items are paired.
    """
    if n < 2:
        return undefined()
    chance = torch.Generator().manual_seed(seed)
    values = []
    for some in torch.arange(RESAMPLES).split(max(1, _COUNTS_AT_ONCE // n)):
        drawn = torch.randint(n, (len(some), n), generator=chance)
        counts = torch.zeros_like(drawn).scatter_add_(1, drawn, torch.ones_like(drawn))
        values.append(statistic(counts.double()).cpu())
    return torch.cat(values)


def resampled_means(values: Tensor, seed: int, groups: Tensor | None = None) -> Tensor:
    """Values with the same label in `groups` are drawn together."""
    values = as_float64(values).cpu()
    labels = torch.arange(len(values)) if groups is None else groups.cpu()
    _, group, sizes = labels.unique(return_inverse=True, return_counts=True)
    totals = values.new_zeros(len(sizes)).index_add_(0, group, values)
    return resampled(lambda counts: (counts @ totals) / (counts @ sizes.double()), len(sizes), seed)


def undefined() -> Tensor:
    return torch.full((RESAMPLES,), torch.nan, dtype=torch.float64)


def interval(draws: Tensor) -> tuple[float, float]:
    low, high = draws.nanquantile(draws.new_tensor([0.025, 0.975])).tolist()
    return low, high

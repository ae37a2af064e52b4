"""95% percentile intervals."""

from collections.abc import Callable

import torch
from torch import Tensor

from wordgeom.metrics.precision import as_float64

RESAMPLES = 1000
_COUNTS_AT_ONCE = 250_000


def interval(statistic: Callable[[Tensor], Tensor], n: int, seed: int) -> tuple[float, float]:
    """`statistic` is told how often each of n items was drawn, as (resamples, n)."""
    if n < 2:
        return torch.nan, torch.nan
    chance = torch.Generator().manual_seed(seed)
    values = []
    for some in torch.arange(RESAMPLES).split(max(1, _COUNTS_AT_ONCE // n)):
        drawn = torch.randint(n, (len(some), n), generator=chance)
        counts = torch.zeros_like(drawn).scatter_add_(1, drawn, torch.ones_like(drawn))
        values.append(statistic(counts.double()).cpu())
    ends = torch.tensor([0.025, 0.975], dtype=torch.float64)
    low, high = torch.cat(values).nanquantile(ends).tolist()
    return low, high


def interval_of_mean(
    values: Tensor, seed: int, groups: Tensor | None = None
) -> tuple[float, float]:
    """Values with the same label in `groups` are drawn together."""
    values = as_float64(values).cpu()
    labels = torch.arange(len(values)) if groups is None else groups.cpu()
    _, group, sizes = labels.unique(return_inverse=True, return_counts=True)
    totals = values.new_zeros(len(sizes)).index_add_(0, group, values)
    return interval(lambda counts: (counts @ totals) / (counts @ sizes.double()), len(sizes), seed)

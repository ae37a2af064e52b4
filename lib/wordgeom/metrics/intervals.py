"""95% intervals: Student's for a mean, and percentiles of resamples for anything else."""

from collections.abc import Callable

import torch
from scipy import stats
from torch import Tensor

from wordgeom.metrics.tensors import as_float64

RESAMPLES = 1000
_COUNTS_AT_ONCE = 250_000


def resampled(statistic: Callable[[Tensor], Tensor], n: int, seed: int) -> Tensor:
    """`statistic` is told how often each of n items was drawn, as (resamples, n).

    The same n and seed give the same resamples, so two statistics of the same items are paired.
    """
    if n < 2:
        return undefined()
    generator = torch.Generator().manual_seed(seed)
    values = []
    for some in torch.arange(RESAMPLES).split(max(1, _COUNTS_AT_ONCE // n)):
        drawn = torch.randint(n, (len(some), n), generator=generator)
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


def mean_and_margin(samples: Tensor) -> tuple[Tensor, Tensor]:
    """The mean of n samples, and half the width of its 95% interval: (n, ...) to two of (...).

    NaN samples are left out. Both results are on the CPU.
    """
    values = as_float64(samples).cpu()
    n, mean = (~values.isnan()).sum(dim=0), values.nanmean(dim=0)
    error = ((values - mean).square().nansum(dim=0) / (n * (n - 1))).sqrt()
    return mean, error * torch.as_tensor(stats.t.ppf(0.975, n.numpy() - 1))


def bootstrap_interval(
    values: Tensor, groups: Tensor | None = None, seed: int = 0
) -> tuple[float, float]:
    """The 95% interval of the mean of n values. Those of one group are resampled together."""
    return interval(resampled_means(values, seed, groups))

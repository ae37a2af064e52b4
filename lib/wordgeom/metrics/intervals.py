"""95% intervals: percentiles of resamples, and formulas where a sample is too small for those."""

from collections.abc import Callable
from math import atanh, nan, sqrt, tanh
from typing import NamedTuple, Self

import torch
from scipy import special
from torch import Tensor

from wordgeom.metrics.tensors import as_float64

RESAMPLES = 1000
_COUNTS_AT_ONCE = 250_000
# Below these counts, the middle 95% of the resamples is too narrow.
_ENOUGH_GROUPS = 30
_ENOUGH_OF_EACH = 10  # right answers, and wrong ones
_ENOUGH_MEANS = 10
FEWEST_PAIRS = 10  # below this, Fisher's interval for a correlation is not to be trusted either


class SampleSize(NamedTuple):
    """Of items in groups, where only the groups are independent."""

    items: int
    groups: int
    effective: float  # as many equal groups would tell as much (Kish's formula)

    @classmethod
    def of(cls, group_sizes: Tensor) -> Self:
        sizes = as_float64(group_sizes)
        return cls(int(sizes.sum()), len(sizes), float(sizes.sum() ** 2 / sizes.square().sum()))


def resampled(statistic: Callable[[Tensor], Tensor], n: int, seed: int) -> Tensor:
    """Compute a statistic in each of 1,000 resamples.

    `statistic` is told how often each of n items was drawn, as (resamples, n).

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
    """Give the mean of n values in each of 1,000 resamples. A group's values are drawn together."""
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


def share_interval(share: float, size: SampleSize, draws: Tensor) -> tuple[float, float]:
    """Give the interval of a share of right answers.

    For small counts it is Clopper and Pearson's, with each group as one trial.
    """
    low, high = interval(draws)
    rarer = round(min(share, 1 - share) * size.items)
    if size.groups >= _ENOUGH_GROUPS and rarer >= _ENOUGH_OF_EACH and 0 < low < high < 1:
        return low, high
    right, wrong = share * size.effective, (1 - share) * size.effective
    low = float(special.betaincinv(right, wrong + 1, 0.025)) if right else 0.0
    return low, float(special.betaincinv(right + 1, wrong, 0.975)) if wrong else 1.0


def correlation_interval(rho: float, pairs: int, draws: Tensor) -> tuple[float, float]:
    """Give the interval of Spearman's correlation.

    For few pairs it is Fisher's, with Bonett and Wright's variance, or NaN.
    """
    if pairs < FEWEST_PAIRS or abs(rho) > 1 - 1e-12:
        return nan, nan
    if pairs >= _ENOUGH_GROUPS:
        return interval(draws)
    margin = special.ndtri(0.975) * sqrt((1 + rho**2 / 2) / (pairs - 3))
    return tanh(atanh(rho) - margin), tanh(atanh(rho) + margin)


def mean_interval(values: Tensor, draws: Tensor) -> tuple[float, float]:
    """Give the interval of a mean.

    For few values it is Student's. It is NaN if they are all equal, and so show no spread.
    """
    if len(values.unique()) < 2:
        return nan, nan
    if len(values) >= _ENOUGH_MEANS:
        return interval(draws)
    mean, margin = mean_and_margin(values)
    return float(mean - margin), float(mean + margin)


def mean_and_margin(samples: Tensor) -> tuple[Tensor, Tensor]:
    """Average n samples, and give half of the 95% interval: (n, ...) to two of (...).

    NaN samples are left out. Both results are on the CPU.
    """
    values = as_float64(samples).cpu()
    n, mean = (~values.isnan()).sum(dim=0), values.nanmean(dim=0)
    error = ((values - mean).square().nansum(dim=0) / (n * (n - 1))).sqrt()
    return mean, error * torch.as_tensor(special.stdtrit(n.numpy() - 1, 0.975))


def bootstrap_interval(
    values: Tensor, groups: Tensor | None = None, seed: int = 0
) -> tuple[float, float]:
    """Give the 95% interval of the mean of n values. Those of one group are resampled together.

    Resamples understate it for small counts. Values of 0 and 1 then get Clopper and Pearson's
    interval, and others Student's. It is NaN for one group, or for other values that never vary.
    """
    values = as_float64(values).cpu()
    labels = torch.arange(len(values)) if groups is None else groups.cpu()
    _, group, sizes = labels.unique(return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return nan, nan
    draws, mean = resampled_means(values, seed, groups), values.mean()
    if ((values == 0) | (values == 1)).all():
        return share_interval(float(mean), SampleSize.of(sizes), draws)
    # Each group's pull on the mean, which for groups of one is the value itself.
    pulls = values.new_zeros(len(sizes)).index_add_(0, group, values - mean) / sizes.double().mean()
    return mean_interval(mean + pulls, draws)

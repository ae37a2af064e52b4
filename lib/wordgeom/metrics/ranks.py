"""Spearman's correlation, also where items are counted more than once, as in a bootstrap."""

import torch
from torch import Tensor

from wordgeom.metrics.precision import as_float64


def spearman(x: Tensor, y: Tensor, counts: Tensor | None = None) -> Tensor:
    """Of two lists of n values. `counts` (..., n) repeats each item, and gives (...).

    Ties share their mean rank. The result is NaN if either list is constant.
    """
    x, y = as_float64(x), as_float64(y)
    counts = torch.ones_like(x) if counts is None else counts.to(x)
    u, v = _centred_ranks(x, counts), _centred_ranks(y, counts)
    spread = (counts * u * u).sum(dim=-1) * (counts * v * v).sum(dim=-1)
    return (counts * u * v).sum(dim=-1) / spread.sqrt()


def _centred_ranks(values: Tensor, counts: Tensor) -> Tensor:
    distinct, tie = values.unique(return_inverse=True)
    sizes = counts.new_zeros(*counts.shape[:-1], len(distinct)).index_add_(-1, tie, counts)
    return (sizes.cumsum(dim=-1) - (sizes + sizes.sum(dim=-1, keepdim=True)) / 2)[..., tie]

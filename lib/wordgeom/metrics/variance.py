"""A word's best single direction, and how much it explains, as the equations are written."""

from typing import NamedTuple

import torch
from torch import Tensor

from wordgeom.metrics.tensors import as_float64

# Centred variance below this share of the uncentred is float32 rounding, not context.
NO_SPREAD = 1e-9


class ExplainableVariance(NamedTuple):
    """`mev` is the paper's formula, `centred` is PCA's, and `released` the author's code's."""

    mev: Tensor
    centred: Tensor
    released: Tensor


def maximum_explainable_variance(vectors: Tensor) -> ExplainableVariance:
    """The share of n vectors that one direction explains: (n, ..., d) to three of (...).

    They are named `mev`, `centred` and `released`. The last two are NaN where all n are equal.
    """
    x = as_float64(vectors).movedim(0, -2)
    centred = x - x.mean(dim=-2, keepdim=True)
    _, sigma, directions = torch.linalg.svd(x, full_matrices=False)
    best = directions[..., :1, :].mT

    length, spread = sigma.square().sum(dim=-1), centred.square().sum(dim=(-2, -1))
    spread = spread.where(spread > NO_SPREAD * length, torch.nan)
    return ExplainableVariance(
        mev=sigma[..., 0].square() / length,
        centred=torch.linalg.svdvals(centred)[..., 0].square() / spread,
        released=(centred @ best).square().sum(dim=(-2, -1)) / spread,
    )


def first_singular_vector(vectors: Tensor) -> Tensor:
    """The unit vector that explains most of n, along their mean: (n, ..., d) to (..., d)."""
    x = as_float64(vectors).movedim(0, -2)
    v: Tensor = torch.linalg.svd(x, full_matrices=False).Vh[..., 0, :]
    along_mean = (v * x.mean(dim=-2)).sum(dim=-1, keepdim=True)
    return v.where(along_mean >= 0, -v)

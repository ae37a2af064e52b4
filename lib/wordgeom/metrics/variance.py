"""Maximum explainable variance, in its three definitions."""

from typing import NamedTuple

import torch
from torch import Tensor

from wordgeom.metrics.eigen import top_eigenpair, top_eigenvalue
from wordgeom.metrics.precision import as_float64
from wordgeom.metrics.products import dot_products, scatter_and_mean

# Centred variance below this share of the uncentred is float32 rounding, not context.
_NO_SPREAD = 1e-9


class ExplainableVariance(NamedTuple):
    """`mev` is the paper's formula, `centred` is PCA's, and `released` the author's code's."""

    mev: Tensor
    centred: Tensor
    released: Tensor


def maximum_explainable_variance(vectors: Tensor) -> ExplainableVariance:
    """The share of n vectors that one direction explains: (n, ..., d) to three of (...).

    `centred` and `released` are NaN where all n vectors are equal.
    """
    return variance_of_vectors(as_float64(vectors))


def variance_of_vectors(vectors: Tensor) -> ExplainableVariance:
    """The same. Float32 vectors are multiplied in float32, which moves a share by about 1e-7."""
    n, d = len(vectors), vectors.shape[-1]
    if n <= d:
        return variance_from_gram(dot_products(vectors))
    scatter, mean = scatter_and_mean(vectors)
    centred = scatter - n * mean.mT @ mean
    top, direction = top_eigenpair(scatter)
    along_top = top - n * (mean[..., 0, :] * direction).sum(dim=-1).square()
    return shares_of(scatter, top, centred, along_top)


def variance_of_padded(vectors: Tensor, n: Tensor) -> ExplainableVariance:
    """The same where only the first `n` vectors are real, and the rest are zero."""
    rows, n = as_float64(vectors).movedim(0, -2), n[..., None, None]
    real = torch.arange(rows.shape[-2], device=rows.device)[:, None] < n
    deviations = (rows - rows.sum(dim=-2, keepdim=True) / n) * real
    if rows.shape[-2] <= rows.shape[-1]:
        raw, centred = rows @ rows.mT, deviations @ deviations.mT
        top, weights = top_eigenpair(raw)
        along_top = top * (1 - weights.sum(dim=-1).square() / n[..., 0, 0])
    else:
        raw, centred = rows.mT @ rows, deviations.mT @ deviations
        top, direction = top_eigenpair(raw)
        along_top = (deviations @ direction[..., None]).square().sum(dim=(-2, -1))
    return shares_of(raw, top, centred, along_top)


def first_singular_vector(vectors: Tensor) -> Tensor:
    """The unit vector that explains most of n vectors: (n, ..., d) to (..., d).

    A singular vector's sign is arbitrary. This one points along the vectors' mean.
    """
    rows = as_float64(vectors).movedim(0, -2)
    n, d = rows.shape[-2:]
    if n <= d:
        _, weights = top_eigenpair(rows @ rows.mT)
        direction = (weights[..., None] * rows).sum(dim=-2)
    else:
        _, direction = top_eigenpair(rows.mT @ rows)
    direction = torch.nn.functional.normalize(direction, dim=-1, eps=0)
    along_mean = (direction * rows.mean(dim=-2)).sum(dim=-1, keepdim=True)
    return direction.where(along_mean >= 0, -direction)


def variance_from_gram(gram: Tensor) -> ExplainableVariance:
    """`gram` holds the n by n dot products. Its eigenvalues are the σ²."""
    centred = gram - gram.mean(dim=-1, keepdim=True)
    centred -= centred.mean(dim=-2, keepdim=True)
    top, weights = top_eigenpair(gram)
    along_top = top * (weights - weights.mean(dim=-1, keepdim=True)).square().sum(dim=-1)
    return shares_of(gram, top, centred, along_top)


def variance_of_groups(gram: Tensor, n: int) -> ExplainableVariance:
    """The mean over disjoint groups of n of the vectors whose dot products are `gram`."""
    groups = gram.shape[-1] // n
    blocks = [gram[..., i * n : (i + 1) * n, i * n : (i + 1) * n] for i in range(groups)]
    shares = variance_from_gram(torch.stack(blocks))
    return ExplainableVariance(*(share.nanmean(dim=0) for share in shares))


def shares_of(
    raw: Tensor,
    top: Tensor,
    centred: Tensor,
    along_top: Tensor,
) -> ExplainableVariance:
    energy, spread = _trace(raw), _trace(centred)
    spread = spread.where(spread > _NO_SPREAD * energy, torch.nan)
    return ExplainableVariance(
        mev=top / energy,
        centred=top_eigenvalue(centred) / spread,
        released=along_top.clamp(min=0) / spread,
    )


def _trace(matrices: Tensor) -> Tensor:
    return matrices.diagonal(dim1=-2, dim2=-1).sum(dim=-1)

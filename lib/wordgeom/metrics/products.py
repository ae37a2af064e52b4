"""Products of vectors with themselves, in float64 but at float32's speed.

Float32 vectors are multiplied after the first is subtracted from all. So the rounding is small
beside their spread, however far from the origin they lie.
"""

import torch
from torch import Tensor

from wordgeom.metrics.precision import as_float64


def dot_products(vectors: Tensor) -> Tensor:
    """(n, ..., d) to (..., n, n)"""
    first, rest = _split(vectors)
    along = as_float64(rest @ first.mT)[..., 0] + as_float64(first).square().sum(-1) / 2
    return as_float64(rest @ rest.mT).add_(along[..., None]).add_(along[..., None, :])


def scatter_and_mean(vectors: Tensor) -> tuple[Tensor, Tensor]:
    """(n, ..., d) to the sum of their outer products (..., d, d), and their mean (..., 1, d)."""
    first, rest = _split(vectors)
    n, shift = len(vectors), as_float64(rest.mean(dim=-2, keepdim=True))
    mean = as_float64(first) + shift
    both, signed = torch.cat([mean, shift], dim=-2), torch.cat([n * mean, -n * shift], dim=-2)
    return as_float64(rest.mT @ rest).add_(both.mT @ signed), mean


def _split(vectors: Tensor) -> tuple[Tensor, Tensor]:
    rows = (vectors if vectors.dtype == torch.float32 else as_float64(vectors)).movedim(0, -2)
    first = rows[..., :1, :]
    return first, rows.clone(memory_format=torch.contiguous_format).sub_(first)

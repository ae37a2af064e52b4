"""IsoScore (Rudman et al. 2022): how evenly a cloud's variance is spread over directions."""

import torch
from torch import Tensor

from wordgeom.metrics.precision import as_float64


def isoscore(covariance: Tensor) -> Tensor:
    """(..., d, d) to (...). The eigenvalues sum to the trace, and their squares to all squares."""
    total = covariance.diagonal(dim1=-2, dim2=-1).sum(dim=-1)
    directions = total.square() / covariance.square().sum(dim=(-2, -1))
    return (directions - 1) / (covariance.shape[-1] - 1)


def isoscore_without_each(vectors: Tensor, block: Tensor) -> tuple[Tensor, Tensor]:
    """The score of (n, d) vectors, and their scores with each block left out in turn."""
    parts = [as_float64(vectors[block == number]) for number in block.unique()]
    counts = parts[0].new_tensor([len(part) for part in parts])[:, None, None]
    sums = torch.stack([part.sum(dim=0, keepdim=True) for part in parts])
    scatters = torch.stack([part.T @ part for part in parts])

    def score(n: Tensor, total: Tensor, scatter: Tensor) -> Tensor:
        return isoscore(scatter - total.mT @ total / n)

    whole = counts.sum(dim=0), sums.sum(dim=0), scatters.sum(dim=0)
    return score(*whole), score(whole[0] - counts, whole[1] - sums, whole[2] - scatters)

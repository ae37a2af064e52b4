"""How evenly a cloud of vectors fills its space, and ways to make it more even."""

import torch
from torch import Tensor

from wordgeom.metrics.tensors import as_float64


def covariance(vectors: Tensor) -> Tensor:
    """Of the dimensions: (n, ..., d) to (..., d, d)."""
    x = centre(as_float64(vectors)).movedim(0, -2)
    return x.mT @ x / (len(vectors) - 1)


def iso_score(vectors: Tensor) -> Tensor:
    """IsoScore (Rudman et al. 2022), from 0 for a line to 1 for a ball: (n, ..., d) to (...)."""
    eigenvalues: Tensor = torch.linalg.eigvalsh(covariance(vectors))
    directions = eigenvalues.sum(dim=-1).square() / eigenvalues.square().sum(dim=-1)
    return (directions - 1) / (vectors.shape[-1] - 1)


def centre(vectors: Tensor) -> Tensor:
    return vectors - vectors.mean(dim=0)


def z_score(vectors: Tensor) -> Tensor:
    """Each dimension gets mean 0 and variance 1 over the n vectors. The shape stays."""
    spread = vectors.std(dim=0, correction=0)
    return centre(vectors) / spread.where(spread > 0, 1)


def remove_top_components(vectors: Tensor, count: int) -> Tensor:
    """Centre (n, d) vectors, and project out the directions in which they vary most."""
    centred = as_float64(centre(vectors))
    top: Tensor = torch.linalg.eigh(centred.T @ centred).eigenvectors.flip(1)[:, :count]
    return (centred - centred @ top @ top.T).to(vectors)

"""Ways to take out of a table of static vectors, (words, d), what all of them share."""

import torch
from torch import Tensor

from wordgeom.metrics.precision import as_float64


def centre(vectors: Tensor) -> Tensor:
    return vectors - vectors.mean(dim=0)


def z_score(vectors: Tensor) -> Tensor:
    spread = vectors.std(dim=0, correction=0)
    return centre(vectors) / spread.where(spread > 0, 1)


def remove_top_components(vectors: Tensor, count: int) -> Tensor:
    centred = as_float64(centre(vectors))
    top: Tensor = torch.linalg.eigh(centred.T @ centred).eigenvectors.flip(1)[:, :count]
    return (centred - centred @ top @ top.T).to(vectors)

"""How evenly a cloud of vectors fills its space, and ways to make it more even."""

import torch
from torch import Tensor

from wordgeom.metrics.tensors import as_float64, unit


def variances(vectors: Tensor) -> Tensor:
    """λ, the eigenvalues of the covariance: (n, ..., d) to (..., d)."""
    x = centre(as_float64(vectors)).movedim(0, -2)
    eigenvalues: Tensor = torch.linalg.eigvalsh(x.mT @ x / len(vectors))
    return eigenvalues.clamp(min=0)


def iso_score(vectors: Tensor) -> Tensor:
    """IsoScore (Rudman et al. 2022), from 0 for a line to 1 for a ball: (n, ..., d) to (...)."""
    return iso_score_of(variances(vectors))


def iso_score_of(eigenvalues: Tensor) -> Tensor:
    directions = eigenvalues.sum(dim=-1).square() / eigenvalues.square().sum(dim=-1)
    return (directions - 1) / (eigenvalues.shape[-1] - 1)


def effective_rank(vectors: Tensor) -> Tensor:
    """How many directions share the variance, as exp of its entropy: (n, ..., d) to (...)."""
    return effective_rank_of(variances(vectors))


def effective_rank_of(eigenvalues: Tensor) -> Tensor:
    shares = eigenvalues / eigenvalues.sum(dim=-1, keepdim=True)
    return (-torch.xlogy(shares, shares).sum(dim=-1)).exp()


def top_dimension_share(vectors: Tensor) -> Tensor:
    """One dimension's largest share of the mean cosine of all pairs: (n, ..., d) to (...).

    After Timkey and van Schijndel (2021). It is NaN unless that mean is positive.
    """
    u = unit(as_float64(vectors))
    return top_share_of(u.sum(dim=0).square() - u.square().sum(dim=0))


def top_share_of(by_dimension: Tensor) -> Tensor:
    total = by_dimension.sum(dim=-1)
    return by_dimension.amax(dim=-1) / total.where(total > 0, torch.nan)


def intrinsic_dimension(vectors: Tensor) -> Tensor:
    """TwoNN (Facco et al. 2017), from each point's two nearest distances: (n, ..., d) to (...).

    Vectors that differ only by rounding count once. The tenth with the largest ratios is left out,
    and at least four must be distinct. It takes memory for n² distances.
    """
    given = torch.as_tensor(vectors)
    x, n = centre(as_float64(given)).movedim(0, -2), len(given)
    if n < 4:
        return x.new_full(x.shape[:-2], torch.nan)
    distances, order = torch.cdist(x, x), torch.arange(n, device=x.device)
    rounding = 1e-7 if given.dtype == torch.float64 else 1e-5
    lengths = torch.maximum(as_float64(given).norm(dim=-1).movedim(0, -1), x.norm(dim=-1))
    repeat = ((distances <= rounding * lengths[..., None]) & (order < order[:, None])).any(dim=-1)
    distances.masked_fill_(repeat[..., None, :] | (order == order[:, None]), torch.inf)
    first, second = distances.topk(2, largest=False).values.unbind(dim=-1)

    # In d dimensions, the share of points whose ratio is over μ is μ to the power -d.
    log_ratio = (second / first).log().masked_fill(repeat, torch.inf).sort().values
    distinct = (~repeat).sum(dim=-1, keepdim=True)
    used = (order < distinct * 9 // 10) & (distinct >= 4)
    log_ratio = log_ratio.where(used, 0)
    log_share = (1 - (order.double() + 1) / distinct).log().where(used, 0)
    return -(log_ratio * log_share).sum(dim=-1) / log_ratio.square().sum(dim=-1)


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

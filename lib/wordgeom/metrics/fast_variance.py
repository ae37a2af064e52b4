"""The values of `variance.py`, for thousands of words at a time.

The σ² are the eigenvalues of the smaller of XXᵀ and XᵀX, and Lanczos's method finds the largest.
Float32 vectors are multiplied after the first is subtracted from all, so the rounding is small
beside their spread, however far from the origin they lie.
"""

import torch
from torch import Tensor

from wordgeom.metrics.tensors import as_float64
from wordgeom.metrics.variance import NO_SPREAD, ExplainableVariance


def variance_of_vectors(vectors: Tensor) -> ExplainableVariance:
    """Float32 vectors are multiplied in float32, which moves a share by about 1e-7."""
    n, d = len(vectors), vectors.shape[-1]
    if n <= d:
        return _variance_from_gram(dot_products(vectors))
    scatter, mean = scatter_and_mean(vectors)
    centred = scatter - n * mean.mT @ mean
    top, direction = top_eigenpair(scatter)
    along_top = top - n * (mean[..., 0, :] * direction).sum(dim=-1).square()
    return _shares_of(scatter, top, centred, along_top)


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
    return _shares_of(raw, top, centred, along_top)


def leading_direction(vectors: Tensor) -> Tensor:
    """`first_singular_vector`."""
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


def _variance_from_gram(gram: Tensor) -> ExplainableVariance:
    """`gram` holds the n by n dot products. Its eigenvalues are the σ²."""
    centred = gram - gram.mean(dim=-1, keepdim=True)
    centred -= centred.mean(dim=-2, keepdim=True)
    top, weights = top_eigenpair(gram)
    along_top = top * (weights - weights.mean(dim=-1, keepdim=True)).square().sum(dim=-1)
    return _shares_of(gram, top, centred, along_top)


def variance_of_groups(gram: Tensor, n: int) -> ExplainableVariance:
    """The mean over disjoint groups of n of the vectors whose dot products are `gram`."""
    groups = gram.shape[-1] // n
    blocks = [gram[..., i * n : (i + 1) * n, i * n : (i + 1) * n] for i in range(groups)]
    shares = _variance_from_gram(torch.stack(blocks))
    return ExplainableVariance(*(share.nanmean(dim=0) for share in shares))


def _shares_of(
    raw: Tensor,
    top: Tensor,
    centred: Tensor,
    along_top: Tensor,
) -> ExplainableVariance:
    energy, spread = _trace(raw), _trace(centred)
    spread = spread.where(spread > NO_SPREAD * energy, torch.nan)
    return ExplainableVariance(
        mev=top / energy,
        centred=top_eigenvalue(centred) / spread,
        released=along_top.clamp(min=0) / spread,
    )


def _trace(matrices: Tensor) -> Tensor:
    return matrices.diagonal(dim1=-2, dim2=-1).sum(dim=-1)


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


# Up to these sizes the full solver is quicker. It needs far less time for values alone.
_FULL_PAIRS_UP_TO, _FULL_VALUES_UP_TO = 20, 200
_STEPS_BETWEEN_CHECKS = 8
_MATRICES_AT_ONCE = 8192  # cuSOLVER's batched solver is reported to fail at about 32,000


def top_eigenpair(matrices: Tensor) -> tuple[Tensor, Tensor]:
    """(..., k, k) in float64 to eigenvalues (...) and unit eigenvectors (..., k)."""
    if matrices.shape[-1] > _FULL_PAIRS_UP_TO and (found := _lanczos(matrices, tolerance=1e-10)):
        return found
    values, vectors = _eigh(matrices)
    return values[..., -1], vectors[..., -1]


def top_eigenvalue(matrices: Tensor) -> Tensor:
    """An eigenvalue's error is about the square of its vector's, so it can stop sooner."""
    if matrices.shape[-1] > _FULL_VALUES_UP_TO and (found := _lanczos(matrices, tolerance=1e-5)):
        return found[0]
    tops = [torch.linalg.eigvalsh(some)[:, -1] for some in _in_chunks(matrices)]
    return torch.cat(tops).view(matrices.shape[:-2])


def _eigh(matrices: Tensor) -> tuple[Tensor, Tensor]:
    values, vectors = zip(*map(torch.linalg.eigh, _in_chunks(matrices)), strict=True)
    return torch.cat(values).view(matrices.shape[:-1]), torch.cat(vectors).view(matrices.shape)


def _in_chunks(matrices: Tensor) -> tuple[Tensor, ...]:
    return torch.split(matrices.reshape(-1, *matrices.shape[-2:]), _MATRICES_AT_ONCE)


def _lanczos(matrices: Tensor, tolerance: float) -> tuple[Tensor, Tensor] | None:
    """Costs k² a step where the full solver costs k³. None if it has not converged."""
    *batch, size, _ = matrices.shape
    steps = min(max(size // 2, 2 * _STEPS_BETWEEN_CHECKS), 96)
    seeded = torch.Generator().manual_seed(0)
    noise = torch.randn(steps, 1, size, generator=seeded, dtype=matrices.dtype).to(matrices.device)
    basis = matrices.new_zeros(*batch, steps, size)
    images = torch.zeros_like(basis)
    scale = matrices.diagonal(dim1=-2, dim2=-1).sum(dim=-1)[..., None, None]
    direction = noise[0].expand(*batch, 1, size)
    for step in range(steps):
        known = basis[..., :step, :]
        for _ in range(2):  # one pass leaves rounding error along the known directions
            direction = direction - (direction @ known.mT) @ known
            direction = direction / direction.norm(dim=-1, keepdim=True)
        image = (matrices @ direction.mT).mT
        basis[..., step, :], images[..., step, :] = direction[..., 0, :], image[..., 0, :]
        if (step + 1) % _STEPS_BETWEEN_CHECKS == 0:
            known, mapped = basis[..., : step + 1, :], images[..., : step + 1, :]
            values, mixes = _eigh(known @ mapped.mT)
            value, mix = values[..., -1:, None], mixes[..., -1:].mT
            vector = mix @ known
            residual = (mix @ mapped - value * vector).norm(dim=-1, keepdim=True)
            if bool((residual <= tolerance * value.abs()).all()):
                return value[..., 0, 0], vector[..., 0, :]
        # The noise keeps the basis growing once a low-rank matrix has been used up.
        direction = image + (1e-14 * scale + 1e-100) * noise[(step + 1) % steps]
    return None

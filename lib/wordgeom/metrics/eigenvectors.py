"""The top eigenvector of thousands of small matrices at once.

`torch.linalg.eigh` finds every eigenvector, one matrix after another. These methods need only
batched products. The manual's page on performance gives the times.
"""

from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import normalize

from wordgeom.metrics.tensors import as_float64, dot

_SQUARING_UP_TO = 64  # on a CPU, Lanczos's method is quicker beyond this size
_STEPS_BETWEEN_CHECKS = 8
# By dtype: the squarings that part any two eigenvalues that differ, and a vector's residual.
_LIMITS = {torch.float32: (24, 2e-6), torch.float64: (53, 1e-10)}


def top_eigenvector(matrices: Tensor, for_its_value: bool = False) -> Tensor:
    """Find it for positive semi-definite (..., k, k), as unit vectors (..., k) in float64.

    An eigenvalue's error is about the square of its vector's, so its search can stop sooner.
    """
    if matrices.requires_grad:  # the iterations below have no true gradient
        return as_float64(torch.linalg.eigh(matrices).eigenvectors[..., -1])
    found = None
    if matrices.is_cpu and matrices.shape[-1] > _SQUARING_UP_TO:
        residual = _LIMITS[matrices.dtype][1]
        found = _by_lanczos(matrices, residual**0.5 / 10 if for_its_value else residual)
    return normalize(as_float64(_by_squaring(matrices) if found is None else found), dim=-1)


def times(matrices: Tensor, vectors: Tensor) -> Tensor:
    """Multiply each matrix by its vector in the matrices' precision, and return float64."""
    return as_float64((vectors.to(matrices)[..., None, :] @ matrices.mT)[..., 0, :])


def _trace(matrices: Tensor) -> Tensor:
    return matrices.diagonal(dim1=-2, dim2=-1).sum(dim=-1, keepdim=True)[..., None]


def _by_squaring(matrices: Tensor) -> Tensor:
    """Square each matrix until it is nearly vvᵀ, and read v from its largest row."""
    power = matrices.reshape(-1, *matrices.shape[-2:])
    trace = _trace(power)
    power = power / trace.where(trace > 0, 1)
    power[:, :1, :1].add_(trace <= 0)  # any vector will do for a zero matrix
    power = _squared(power, _LIMITS[matrices.dtype][0])
    largest = power.diagonal(dim1=1, dim2=2).argmax(dim=1)[:, None, None]
    vector = power.take_along_dim(largest, dim=1)
    for _ in range(3 if matrices.dtype == torch.float32 else 6):  # each gains a factor over 300
        vector = vector.bmm(power)
    return vector.view(matrices.shape[:-1])


def _squared(power: Tensor, squarings: int) -> Tensor:
    """Square matrices of length at most 1 until one eigenvalue is left, at most so many times."""
    rounds = 1 if power.is_cpu else 6  # between checks, since each waits for the device
    for _ in range(rounds):
        power = power.bmm(power)
        power = power.bmm(power)
        power /= torch.linalg.vector_norm(power, dim=(1, 2), keepdim=True)
    if (squarings := squarings - 2 * rounds) <= 0:
        return power
    # At length 1, the trace is 1 plus about the share of all the smaller eigenvalues.
    unfinished = _trace(power).flatten() > 1.003
    if not unfinished.any():
        return power
    if not power.is_cpu or unfinished.all():
        return _squared(power, squarings)
    power[unfinished] = _squared(power[unfinished], squarings)
    return power


def _by_lanczos(matrices: Tensor, tolerance: float) -> Tensor | None:
    """Search a growing subspace, at k² a step where a squaring costs k³. None if it fails."""
    *batch, size, _ = matrices.shape
    steps, seeded = min(size // 2, 96), torch.Generator().manual_seed(0)
    noise = partial(torch.randn, 1, size, generator=seeded)
    basis, images = torch.empty(2, *batch, steps, size, dtype=torch.float64)
    # This much noise keeps the basis growing once a low-rank matrix has been used up.
    scale = 1e-14 * as_float64(_trace(matrices)) + 1e-100
    # The top eigenvector tends to lean on the rows with a large diagonal.
    direction = (matrices.diagonal(dim1=-2, dim2=-1)[..., None, :] + scale) * noise()
    for step in range(steps):
        known = basis[..., :step, :]
        for _ in range(2):  # one pass leaves rounding error along the known directions
            direction = direction - (direction @ known.mT) @ known
        direction = normalize(direction, dim=-1, eps=0)
        image = as_float64(direction.to(matrices) @ matrices)
        basis[..., step, :], images[..., step, :] = direction[..., 0, :], image[..., 0, :]
        if (step + 1) % _STEPS_BETWEEN_CHECKS == 0:
            known, mapped = basis[..., : step + 1, :], images[..., : step + 1, :]
            mix = normalize(_by_squaring(known @ mapped.mT), dim=-1)[..., None, :]
            vector, mapped = (mix @ known)[..., 0, :], (mix @ mapped)[..., 0, :]
            value = dot(vector, mapped)
            if not ((mapped - value[..., None] * vector).norm(dim=-1) > tolerance * value).any():
                # One more product gives the small weights digits of their own.
                return times(matrices, vector).where(value[..., None] > 0, vector)
        direction = image + scale * noise()
    return None

"""The top eigenvector of thousands of small matrices at once.

`torch.linalg.eigh` finds every eigenvector, one matrix after another. These methods need only
batched products. The manual's page on performance gives the times.
"""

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
    return matrices.diagonal(dim1=-2, dim2=-1).sum(dim=-1)[..., None, None]


def _by_squaring(matrices: Tensor) -> Tensor:
    """Square each matrix until it is nearly vvᵀ, and read v from its largest row."""
    power = matrices.reshape(-1, *matrices.shape[-2:])
    trace = _trace(power)
    power = power / trace.where(trace > 0, 1)
    power[:, :1, :1] += trace <= 0  # any vector will do for a zero matrix
    check_every = 1 if matrices.is_cpu else 4  # each check waits for the device
    for step in range(1, _LIMITS[matrices.dtype][0] + 1):
        power = power.bmm(power)
        purity = _trace(power)  # it is 1 when a single eigenvalue is left
        power /= purity
        if step % check_every == 0 and not (purity < 0.9).any():
            break
    largest = power.diagonal(dim1=1, dim2=2).argmax(dim=1)[:, None, None]
    vector = power.take_along_dim(largest, dim=1)
    for _ in range(3 if matrices.dtype == torch.float32 else 6):  # each gains a factor over 300
        vector = vector.bmm(power)
    return vector.view(matrices.shape[:-1])


def _by_lanczos(matrices: Tensor, tolerance: float) -> Tensor | None:
    """Search a growing subspace, at k² a step where a squaring costs k³. None if it fails."""
    *batch, size, _ = matrices.shape
    steps, seeded = min(size // 2, 96), torch.Generator().manual_seed(0)
    noise = torch.randn(steps, 1, size, generator=seeded, dtype=torch.float64)
    basis, images = noise.new_empty(2, *batch, steps, size)
    # This much noise keeps the basis growing once a low-rank matrix has been used up.
    scale = 1e-14 * as_float64(_trace(matrices)) + 1e-100
    direction = noise[0].expand(*batch, 1, size)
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
        direction = image + scale * noise[(step + 1) % steps]
    return None

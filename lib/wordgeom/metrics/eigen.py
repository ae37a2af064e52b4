"""The largest eigenpair of each of a batch of positive semi-definite matrices."""

import torch
from torch import Tensor

# Up to these sizes the full solver is quicker. It needs far less time for values alone.
_FULL_PAIRS_UP_TO, _FULL_VALUES_UP_TO = 20, 200
_STEPS_BETWEEN_CHECKS = 8


def top_eigenpair(matrices: Tensor) -> tuple[Tensor, Tensor]:
    """(..., k, k) in float64 to eigenvalues (...) and unit eigenvectors (..., k)."""
    if matrices.shape[-1] > _FULL_PAIRS_UP_TO and (found := _lanczos(matrices, tolerance=1e-10)):
        return found
    values, vectors = torch.linalg.eigh(matrices)
    return values[..., -1], vectors[..., -1]


def top_eigenvalue(matrices: Tensor) -> Tensor:
    """An eigenvalue's error is about the square of its vector's, so it can stop sooner."""
    if matrices.shape[-1] > _FULL_VALUES_UP_TO and (found := _lanczos(matrices, tolerance=1e-5)):
        return found[0]
    values: Tensor = torch.linalg.eigvalsh(matrices)
    return values[..., -1]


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
            values, mixes = torch.linalg.eigh(known @ mapped.mT)
            value, mix = values[..., -1:, None], mixes[..., -1:].mT
            vector = mix @ known
            residual = (mix @ mapped - value * vector).norm(dim=-1, keepdim=True)
            if bool((residual <= tolerance * value.abs()).all()):
                return value[..., 0, 0], vector[..., 0, :]
        # The noise keeps the basis growing once a low-rank matrix has been used up.
        direction = image + (1e-14 * scale + 1e-100) * noise[(step + 1) % steps]
    return None

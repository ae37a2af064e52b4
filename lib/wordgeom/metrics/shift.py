"""How far a word moves between two corpora, beyond what chance gives."""

import torch
from torch import Tensor

from wordgeom.metrics.tensors import as_float64, unit

SHUFFLES = 999
_TIE = 1e-9  # a smaller gap is rounding


def shift_between_halves(vectors: Tensor, seed: int = 0) -> tuple[Tensor, Tensor]:
    """Compare the first n of (2n, ..., d) vectors with the rest, as two tensors of (...).

    The first is one minus the cosine between the two mean unit vectors, less its mean when the
    vectors are shuffled between the halves. The second is the p-value from those shuffles.
    """
    u = unit(as_float64(vectors)).movedim(0, -2)
    cosines, total = u @ u.mT, len(vectors)
    noise = torch.rand(SHUFFLES, total, generator=torch.Generator().manual_seed(seed))
    places = torch.cat([torch.arange(total)[None], noise.argsort(dim=1)])
    in_first = (places < total // 2).to(u)  # row 0 is the true split

    # Dot products of the two halves' sums, which are sums of cosines.
    first = ((in_first @ cosines) * in_first).sum(dim=-1)
    with_all = cosines.sum(dim=-1) @ in_first.T
    second = cosines.sum(dim=(-2, -1))[..., None] - 2 * with_all + first
    distance = 1 - (with_all - first) / (first * second).sqrt()

    true, shuffled = distance[..., :1], distance[..., 1:]
    as_far = (shuffled >= true - _TIE).sum(dim=-1).to(u)
    return (true - shuffled).mean(dim=-1), (1 + as_far) / (1 + SHUFFLES)

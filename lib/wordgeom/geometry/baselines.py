"""The baselines of a word measure such as MEV: its value on groups of random words."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from wordgeom.geometry.sampling import Plan
from wordgeom.kept_vectors import KeptVectors
from wordgeom.metrics.tensors import Indices

HUGE = 5  # times the length of the layer's median vector


class Baseline(NamedTuple):
    """Of one column, with the layers last."""

    by_draw: Tensor  # the value of each whole draw of random words
    matched: Tensor  # for each word, the mean value of groups of its size in its draw


class Missed(NamedTuple):
    """For each layer, how far each baseline may be off because huge vectors are rare."""

    whole: Tensor
    matched: Tensor


def measure_baselines(
    kernel: Callable[[Tensor, Sequence[int]], Tensor], columns: int, kept: KeptVectors, plan: Plan
) -> list[Baseline]:
    """Apply a kernel, which gives (sizes, layers, columns), to each draw of random words."""

    def of_one_draw(draw: int) -> tuple[Tensor, Tensor]:
        """Give the value of the whole draw, and the matched one of each of its words."""
        rows, counts = plan.baseline[draw], plan.group_sizes(words[draw])
        sizes = np.unique([*counts, len(rows)])

        def at_every_size(vectors: Tensor) -> Tensor:
            return kernel(vectors[:, 0], sizes.tolist()).transpose(0, 1).flatten(1)[None]

        (found,) = kept.apply(at_every_size, [rows], len(sizes) * columns)
        by_size = found.view(-1, len(sizes), columns).transpose(0, 1)
        return by_size[-1], by_size[np.searchsorted(sizes, counts)]

    draws, layout = range(len(plan.baseline)), kept.layout
    words = [np.flatnonzero(plan.draw_of_word == draw) for draw in draws]
    by_draw, by_word = zip(*kept.map(of_one_draw, draws), strict=True)
    matched = torch.full((layout.words, layout.layers, columns), torch.nan, dtype=torch.float64)
    matched[np.concatenate(words)] = torch.cat(by_word)
    return list(map(Baseline, torch.stack(by_draw).unbind(dim=-1), matched.unbind(dim=-1)))


def missed_by_the_draws(
    norms: Tensor, random_cosine: Tensor, lengths: Indices, plan: Plan
) -> Missed:
    """Estimate the error from drawing more or fewer huge vectors than the corpus has.

    One huge vector takes over any group that holds it. If the draws hold none, their spread cannot
    show this error. But every vector's length is known, as `norms` (occurrences, layers).
    """
    ratios = (norms / norms.median(dim=0).values).numpy()
    huge = np.flatnonzero((ratios > HUGE).any(axis=1))
    # A huge vector's squared length, in units of an ordinary vector's variance.
    weights = np.where(ratios[huge] > HUGE, ratios[huge] ** 2, 0)
    weights /= (1 - random_cosine).clamp(min=1e-6).numpy()
    chance = (1 / lengths.repeat(lengths) / len(lengths))[huge]
    drawn = np.array([np.isin(huge, rows) for rows in plan.baseline])
    size = plan.baseline.shape[1]

    def error(n: int) -> Tensor:
        """Compare the part of a group of n that ordinary vectors keep, in the corpus and drawn."""
        shares = weights / (weights + n) * (1 - 1e-9)  # so that the logarithm is finite
        in_the_draws = np.exp(drawn @ np.log1p(-shares * n / size)).mean(axis=0)
        return torch.tensor((1 - chance @ shares) ** n - in_the_draws)

    sizes, words = np.unique(plan.group_sizes(list(plan.kept)), return_counts=True)
    matched = torch.stack([error(n) * count for n, count in zip(sizes, words, strict=True)])
    return Missed(error(size).abs(), (matched.sum(dim=0) / words.sum()).abs())

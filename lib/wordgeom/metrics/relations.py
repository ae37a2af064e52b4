"""How well a pair of words illustrates a relation: SemEval-2012 Task 2."""

import torch
from torch import Tensor
from torch.nn.functional import normalize


def relation_ratings(prototypes: Tensor, pairs: Tensor, formula: str) -> Tensor:
    """Each pair c:d against the prototypes a:b, averaged: (k, 2, d) and (n, 2, d) to (n,)."""
    offsets = prototypes[:, 1] - prototypes[:, 0]
    c, d = pairs[:, None, 0], pairs[:, None, 1]
    one, other = (offsets + c, d) if formula == "analogy" else (offsets, d - c)
    if formula != "dot":
        one, other = normalize(one, dim=-1), normalize(other, dim=-1)
    return (one * other).sum(dim=-1).mean(dim=-1)


def maxdiff_accuracy(ratings: Tensor, most: Tensor, least: Tensor) -> Tensor:
    """All (questions, 4): each pair's rating, and its votes as most and as least illustrative.

    A guess is right if no pair got more votes. Equal ratings go to the pair listed first.
    """
    right = [
        votes.gather(1, guess[:, None])[:, 0] == votes.amax(dim=1)
        for guess, votes in ((ratings.argmax(dim=1), most), (ratings.argmin(dim=1), least))
    ]
    return torch.cat(right).cpu().double().mean()

"""The three cosine measures, and CKA, as their equations are written."""

from math import nan

from torch import Tensor
from torch.linalg import matrix_norm

from wordgeom.metrics.tensors import as_float64, sentence_means, squared_norm, unit


def random_word_similarity(vectors: Tensor, sentence: Tensor) -> Tensor:
    """The expected cosine of two words from two different sentences: (n, ..., d) to (...).

    `sentence` holds an integer label for each of the n vectors.
    """
    m = sentence_means(unit(as_float64(vectors)), sentence)
    pairs = len(m) ** 2 - len(m)
    return (squared_norm(m.sum(dim=0)) - squared_norm(m).sum(dim=0)) / (pairs or nan)


def self_similarity(vectors: Tensor) -> Tensor:
    """The mean cosine over all pairs of one word's n vectors: (n, ..., d) to (...)."""
    u, n = unit(as_float64(vectors)), len(vectors)
    return (squared_norm(u.sum(dim=0)) - n) / (n * n - n or nan)


def intra_sentence_similarity(vectors: Tensor) -> Tensor:
    """The mean cosine between a sentence's k words and their mean: (k, ..., d) to (...)."""
    v = as_float64(vectors)
    cosines = (unit(v) * unit(v.mean(dim=0))).sum(dim=-1)
    return cosines.mean(dim=0)


def similarity_by_dimension(vectors: Tensor, sentence: Tensor) -> Tensor:
    """What each dimension adds to `random_word_similarity`: (n, ..., d) to (..., d)."""
    m = sentence_means(unit(as_float64(vectors)), sentence)
    pairs = len(m) ** 2 - len(m)
    return (m.sum(dim=0).square() - m.square().sum(dim=0)) / (pairs or nan)


def linear_cka(x: Tensor, y: Tensor) -> Tensor:
    """How alike two sets of vectors for the same n items are, up to a rotation and a scale.

    Kornblith et al. (2019): (n, ..., d) and (n, ..., e) to (...), from 0 to 1.
    """
    x, y = (as_float64(v).movedim(0, -2) for v in (x, y))
    x, y = x - x.mean(dim=-2, keepdim=True), y - y.mean(dim=-2, keepdim=True)
    alike: Tensor = matrix_norm(y.mT @ x) ** 2 / (matrix_norm(x.mT @ x) * matrix_norm(y.mT @ y))
    return alike

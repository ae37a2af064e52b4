"""The three cosine measures, from sums of unit vectors instead of loops over pairs."""

import torch
from torch import Tensor

from wordgeom.metrics.precision import as_float64


def unit(vectors: Tensor) -> Tensor:
    """A zero vector has no direction, so it becomes NaN."""
    return vectors.div(torch.linalg.vector_norm(vectors, dim=-1, keepdim=True))


def squared_norm(vectors: Tensor) -> Tensor:
    return torch.square(torch.linalg.vector_norm(vectors, dim=-1))


def sentence_means(vectors: Tensor, sentence: Tensor, sentences: int) -> Tensor:
    """The mean of the rows of each sentence, numbered 0 to `sentences - 1`."""
    sums = vectors.new_zeros(sentences, *vectors.shape[1:]).index_add_(0, sentence, vectors)
    lengths = vectors.new_zeros(sentences).index_add_(0, sentence, vectors.new_ones(len(sentence)))
    return sums / lengths.view(-1, *[1] * (vectors.dim() - 1))


def mean_over_pairs(total: Tensor, squares: Tensor | int, n: Tensor | int) -> Tensor:
    """The mean dot product of two different vectors out of n.

    `total` is their sum, and `squares` the sum of their squared norms.
    """
    pairs = torch.as_tensor(n * n - n, dtype=total.dtype, device=total.device)
    return (squared_norm(total) - squares) / pairs.where(pairs > 0, torch.nan)


def cosine_to_centre(mean_unit: Tensor, centre: Tensor) -> Tensor:
    """The mean cosine to `centre` of the unit vectors whose mean is given."""
    return (mean_unit * unit(centre)).sum(dim=-1)


def self_similarity(vectors: Tensor) -> Tensor:
    """The mean cosine over all pairs of one word's n vectors: (n, ..., d) to (...)."""
    n = len(vectors)
    total = unit(as_float64(vectors)).sum(dim=0)
    return mean_over_pairs(total, squares=n, n=n)


def intra_sentence_similarity(vectors: Tensor) -> Tensor:
    """The mean cosine between a sentence's k words and their mean: (k, ..., d) to (...)."""
    vectors = as_float64(vectors)
    return cosine_to_centre(unit(vectors).mean(dim=0), centre=vectors.mean(dim=0))


def random_word_similarity(vectors: Tensor, sentence: Tensor) -> Tensor:
    """The expected cosine of two words from two different sentences: (n, ..., d) to (...).

    `sentence` holds an integer label for each of the n vectors.
    """
    vectors = as_float64(vectors)
    labels, sentence = sentence.to(vectors.device).unique(return_inverse=True)
    means = sentence_means(unit(vectors), sentence, len(labels))
    return mean_over_pairs(means.sum(dim=0), squared_norm(means).sum(dim=0), len(means))


def similarity_by_dimension(vectors: Tensor, sentence: Tensor) -> Tensor:
    """What each dimension adds to `random_word_similarity`: (n, ..., d) to (..., d)."""
    labels, sentence = sentence.to(vectors.device).unique(return_inverse=True)
    means = as_float64(sentence_means(unit(vectors), sentence, len(labels)))
    pairs = len(means) ** 2 - len(means)
    return (means.sum(dim=0).square() - means.square().sum(dim=0)) / pairs

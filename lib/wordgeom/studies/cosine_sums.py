"""Running float64 sums from which the three cosine measures follow exactly."""

import numpy as np
import torch
from torch import Tensor

from wordgeom.metrics.precision import as_float64, summing_device
from wordgeom.metrics.similarity import (
    cosine_to_centre,
    mean_over_pairs,
    sentence_means,
    squared_norm,
)
from wordgeom.studies.corpus_pass import Batch
from wordgeom.studies.sampling import Indices, Plan


class CosineSums:
    def __init__(self, plan: Plan, layers: int, width: int, device: torch.device) -> None:
        self.plan, self.device = plan, summing_device(device)
        self.lengths = np.diff(plan.starts)
        blocks = int(plan.block.max()) + 1
        self.word_totals = self._zeros(len(plan.words), layers, width)
        self.word_squares = self._zeros(len(plan.words), layers)
        self.block_totals = self._zeros(blocks, layers, width)
        self.block_squares = self._zeros(blocks, layers)
        self.intra = self._zeros(len(self.lengths), layers)
        self.norms = torch.zeros(len(plan.word_at), layers, device=self.device)

    def add(self, batch: Batch) -> None:
        vectors, norms = batch.vectors.to(self.device), batch.norms.to(self.device)
        units = vectors / norms[..., None]
        places, count = self.plan.places(batch.sentences), len(batch.sentences)
        self.norms[self._index(places)] = norms

        owner = self._index(np.repeat(np.arange(count), self.lengths[batch.sentences]))
        means = as_float64(sentence_means(units, owner, count))
        centres = as_float64(sentence_means(vectors, owner, count))
        self.intra[self._index(np.array(batch.sentences))] = cosine_to_centre(means, centres)
        block = self._index(self.plan.block[batch.sentences])
        self.block_totals.index_add_(0, block, means)
        self.block_squares.index_add_(0, block, squared_norm(means))

        word = self.plan.word_at[places]
        rows = np.flatnonzero(word >= 0)
        for first in range(0, len(rows), 256):  # small float64 copies stay in the CPU's cache
            some = rows[first : first + 256]
            contexts = as_float64(units.index_select(0, self._index(some)))
            self.word_totals.index_add_(0, self._index(word[some]), contexts)
            self.word_squares.index_add_(0, self._index(word[some]), squared_norm(contexts))

    def totals(self) -> list[Tensor]:
        """All that `add` changes. Those of several shares of a corpus add up to the whole's."""
        of_words = [self.word_totals, self.word_squares]
        return [*of_words, self.block_totals, self.block_squares, self.intra, self.norms]

    def self_similarity(self) -> Tensor:
        """(words, layers)"""
        n = np.bincount(self.plan.word_at[self.plan.word_at >= 0])
        return mean_over_pairs(self.word_totals, self.word_squares, self._index(n)[:, None])

    def intra_similarity(self) -> Tensor:
        """(sentences of two or more words, layers)"""
        return self.intra[self._index(np.flatnonzero(self.lengths > 1))]

    def random_similarity(self) -> Tensor:
        """(layers,)"""
        total, squares = self.block_totals.sum(dim=0), self.block_squares.sum(dim=0)
        return mean_over_pairs(total, squares, len(self.lengths))

    def random_similarity_by_block(self) -> Tensor:
        """(blocks, layers)"""
        n = self._index(np.bincount(self.plan.block))[:, None]
        return mean_over_pairs(self.block_totals, self.block_squares, n)

    def norm_ratio(self) -> Tensor:
        """(layers,): the longest word vector over the median one."""
        return self.norms.amax(dim=0) / self.norms.median(dim=0).values

    def _zeros(self, *shape: int) -> Tensor:
        return torch.zeros(shape, dtype=torch.float64, device=self.device)

    def _index(self, indices: Indices) -> Tensor:
        return torch.as_tensor(indices, device=self.device)

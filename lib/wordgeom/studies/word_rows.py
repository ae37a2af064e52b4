"""Vectors that arrive sentence by sentence, read back word by word."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from wordgeom.studies.sampling import Indices
from wordgeom.studies.scratch import RowsInFile, RowsOnDevice, scratch
from wordgeom.studies.team import ALONE, Team

# Little enough to stay in a CPU's cache, and enough to keep a GPU busy.
_NUMBERS_AT_ONCE, _NUMBERS_ON_A_GPU = 2_000_000, 60_000_000
_LONGEST_READ = 16_000_000  # beyond this, a word is read one layer at a time
_PADDED_UP_TO = 1.5  # times the fewest contexts in a group


class Group(NamedTuple):
    words: list[int]
    layers: slice
    vectors: Tensor  # (contexts, words, layers, width), padded with zeros
    contexts: list[int]  # of each word


class _Part(NamedTuple):
    words: slice  # of the kept words, in their order
    layers: slice


def row_numbers(places: Indices | list[int], occurrences: int) -> Indices:
    """For each occurrence, its index in `places`, or -1."""
    rows = np.full(occurrences, -1)
    rows[places] = np.arange(len(places))
    return rows


class WordRows:
    """Each process keeps the rows that it computed, with a word's rows side by side."""

    def __init__(
        self,
        kept: dict[int, list[int]],
        readers: Indices,
        shape: tuple[int, int],
        store: RowsOnDevice | RowsInFile,
        team: Team,
    ) -> None:
        self.words, self.counts = list(kept), np.array([len(places) for places in kept.values()])
        self.starts = np.cumsum([0, *self.counts])
        (self.layers, self.width), self.store, self.team = shape, store, team
        places = _places(kept)
        self.holder = readers[places]
        own = self.holder == team.rank
        self.row_at = row_numbers(places[own], len(readers))
        self.own_before = np.concatenate([[0], own.cumsum()])[self.starts]

    def add(self, places: Indices, vectors: Tensor) -> None:
        self.store.write(self.row_at[places], vectors)

    def by_word(self, padded: bool = False) -> Iterator[Group]:
        """This process's share of the words. Unless `padded`, a group's have equal contexts."""
        parts, team = list(self._parts(padded)), self.team
        nothing = _Part(slice(0, 0), slice(0, self.layers))
        parts += [nothing] * (-len(parts) % team.size)
        for first in range(0, len(parts), team.size):
            turn = parts[first : first + team.size]
            words, layers = turn[team.rank]
            shape = layers.stop - layers.start, self.width
            holder = self.holder[self.starts[words.start] : self.starts[words.stop]]
            expected = np.bincount(holder, minlength=team.size) * shape[0] * shape[1]
            rows = team.exchanged([self._own(part) for part in turn], expected.tolist())
            if len(holder):
                counts = self.counts[words]
                vectors = _arranged(rows.reshape(-1, *shape), holder, counts)
                yield Group(self.words[words], layers, vectors, counts.tolist())

    def _own(self, part: _Part) -> Tensor:
        rows = range(self.own_before[part.words.start], self.own_before[part.words.stop])
        return self.store.read(rows, part.layers)

    def _parts(self, padded: bool) -> Iterator[_Part]:
        budget = _NUMBERS_ON_A_GPU if padded else _NUMBERS_AT_ONCE
        row, first = self.layers * self.width, 0
        while first < len(self.counts):
            most = int(self.counts[first] * (_PADDED_UP_TO if padded else 1))
            alike = int(np.searchsorted(self.counts, most, side="right"))
            stop = min(alike, first + max(1, budget // (most * row)))
            step = self.layers if self.counts[first] * row <= max(budget, _LONGEST_READ) else 1
            for layer in range(0, self.layers, step):
                yield _Part(slice(first, stop), slice(layer, layer + step))
            first = stop


@contextmanager
def word_rows(
    kept: dict[int, list[int]],
    readers: Indices,
    shape: tuple[int, int],
    device: torch.device,
    team: Team = ALONE,
) -> Iterator[WordRows]:
    """`kept` maps a word's number to its places, with the words of fewest places first.

    `readers` gives each place the rank of the process that computes its vector.
    """
    with scratch(int((readers[_places(kept)] == team.rank).sum()), *shape, device) as store:
        yield WordRows(kept, readers, shape, store, team)


def _places(kept: dict[int, list[int]]) -> Indices:
    return np.fromiter(chain.from_iterable(kept.values()), dtype=np.int64)


def _arranged(rows: Tensor, holder: Indices, counts: Indices) -> Tensor:
    """From rows that are sorted by their holder and then by word, to a group's vectors."""
    most = int(counts.max())
    if holder.any() or counts.min() < most:
        (slots,) = np.nonzero((np.arange(most) < counts[:, None]).ravel())
        target = torch.as_tensor(slots[np.argsort(holder, kind="stable")], device=rows.device)
        rows = rows.new_zeros(len(counts) * most, *rows.shape[1:]).index_copy_(0, target, rows)
    return torch.unflatten(rows, 0, (len(counts), most)).transpose(0, 1)

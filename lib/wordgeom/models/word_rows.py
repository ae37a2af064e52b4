"""Vectors that arrive sentence by sentence, kept on a GPU or in a file, and read back by word."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from typing import IO, NamedTuple

import numpy as np
import torch
from torch import Tensor

from wordgeom.errors import WordgeomError
from wordgeom.metrics.tensors import summing_device
from wordgeom.models.devices import free_memory
from wordgeom.models.processes import SINGLE_PROCESS, ProcessGroup
from wordgeom.models.reading import Indices
from wordgeom.paths import cache_folder


class RowsOnDevice:
    def __init__(self, rows: int, layers: int, width: int, device: torch.device) -> None:
        self.table = torch.zeros(rows, layers, width, device=device)

    def write(self, rows: Indices, vectors: Tensor) -> None:
        """A vector whose row is -1 is not kept."""
        (kept,) = np.nonzero(rows >= 0)
        source, target = torch.as_tensor(np.stack([kept, rows[kept]]), device=self.table.device)
        self.table.index_copy_(0, target, vectors.to(self.table.device).index_select(0, source))

    def read(self, rows: range, layers: slice) -> Tensor:
        return self.table[rows.start : rows.stop, layers]


class RowsInFile:
    def __init__(self, file: IO[bytes], layers: int, width: int, device: torch.device) -> None:
        self.file, self.layers, self.width, self.device = file, layers, width, device

    def write(self, rows: Indices, vectors: Tensor) -> None:
        for row, vector in zip(rows.tolist(), vectors.cpu().numpy(), strict=True):
            if row >= 0:
                self.file.seek(row * vector.nbytes)
                self.file.write(vector.data)

    def read(self, rows: range, layers: slice) -> Tensor:
        vectors = np.empty((len(rows), layers.stop - layers.start, self.width), dtype=np.float32)
        whole = vectors.shape[1] == self.layers
        for row, part in zip(rows, [vectors] if whole else vectors, strict=False):
            self.file.seek(4 * self.width * (row * self.layers + layers.start))
            self.file.readinto(part.data)  # type: ignore[attr-defined]
        return torch.from_numpy(vectors).to(self.device)


@contextmanager
def scratch(
    rows: int, layers: int, width: int, device: torch.device
) -> Iterator[RowsOnDevice | RowsInFile]:
    """The file has no name, so the system frees it however the process ends."""
    size, device = 4 * rows * layers * width, summing_device(device)
    if device.type != "cpu" and size < free_memory(device) / 2:
        yield RowsOnDevice(rows, layers, width, device)
        return
    folder = cache_folder("scratch")
    free = shutil.disk_usage(folder).free
    if size > free:
        raise WordgeomError(
            f"the run needs {size / 1e9:.1f} GB of scratch, and {folder} has {free / 1e9:.1f} GB "
            "free. Lower --scratch-gb, or move the cache with WORDGEOM_CACHE."
        )
    with tempfile.TemporaryFile(dir=folder) as file:
        if size and hasattr(os, "posix_fallocate"):  # scattered writes are slow in a sparse file
            with suppress(OSError):
                os.posix_fallocate(file.fileno(), 0, size)
        yield RowsInFile(file, layers, width, device)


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
        processes: ProcessGroup,
    ) -> None:
        self.words, self.counts = list(kept), np.array([len(places) for places in kept.values()])
        self.starts = np.cumsum([0, *self.counts])
        (self.layers, self.width), self.store, self.processes = shape, store, processes
        places = _places(kept)
        self.holder = readers[places]
        own = self.holder == processes.rank
        self.row_at = row_numbers(places[own], len(readers))
        self.own_before = np.concatenate([[0], own.cumsum()])[self.starts]

    def add(self, places: Indices, vectors: Tensor) -> None:
        self.store.write(self.row_at[places], vectors)

    def by_word(self, padded: bool = False, all_layers: bool = False) -> Iterator[Group]:
        """This process's share of the words. Unless `padded`, a group's have equal contexts."""
        parts, processes = list(self._parts(padded, all_layers)), self.processes
        nothing = _Part(slice(0, 0), slice(0, self.layers))
        parts += [nothing] * (-len(parts) % processes.size)
        for first in range(0, len(parts), processes.size):
            turn = parts[first : first + processes.size]
            words, layers = turn[processes.rank]
            shape = layers.stop - layers.start, self.width
            holder = self.holder[self.starts[words.start] : self.starts[words.stop]]
            expected = np.bincount(holder, minlength=processes.size) * shape[0] * shape[1]
            rows = processes.exchanged([self._own(part) for part in turn], expected.tolist())
            if len(holder):
                counts = self.counts[words]
                vectors = _arranged(rows.reshape(-1, *shape), holder, counts)
                yield Group(self.words[words], layers, vectors, counts.tolist())

    def _own(self, part: _Part) -> Tensor:
        rows = range(self.own_before[part.words.start], self.own_before[part.words.stop])
        return self.store.read(rows, part.layers)

    def _parts(self, padded: bool, all_layers: bool) -> Iterator[_Part]:
        budget = _NUMBERS_ON_A_GPU if padded else _NUMBERS_AT_ONCE
        row, first = self.layers * self.width, 0
        while first < len(self.counts):
            most = int(self.counts[first] * (_PADDED_UP_TO if padded else 1))
            alike = int(np.searchsorted(self.counts, most, side="right"))
            stop = min(alike, first + max(1, budget // (most * row)))
            whole = all_layers or self.counts[first] * row <= max(budget, _LONGEST_READ)
            step = self.layers if whole else 1
            for layer in range(0, self.layers, step):
                yield _Part(slice(first, stop), slice(layer, layer + step))
            first = stop


@contextmanager
def word_rows(
    kept: dict[int, list[int]],
    readers: Indices,
    shape: tuple[int, int],
    device: torch.device,
    processes: ProcessGroup = SINGLE_PROCESS,
) -> Iterator[WordRows]:
    """`kept` maps a word's number to its places, with the words of fewest places first.

    `readers` gives each place the rank of the process that computes its vector.
    """
    with scratch(int((readers[_places(kept)] == processes.rank).sum()), *shape, device) as store:
        yield WordRows(kept, readers, shape, store, processes)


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

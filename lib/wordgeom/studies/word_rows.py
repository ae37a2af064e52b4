"""Word vectors in a scratch file, with each word's rows side by side."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, groupby
from typing import IO

import numpy as np
import torch
from torch import Tensor

from wordgeom.errors import WordgeomError
from wordgeom.metrics.precision import summing_device
from wordgeom.paths import cache_folder
from wordgeom.studies.sampling import Indices

_NUMBERS_AT_ONCE = 2_000_000


@contextmanager
def scratch_file(size: int) -> Iterator[IO[bytes]]:
    """The file has no name, so the system frees it however the process ends."""
    folder = cache_folder("scratch")
    free = shutil.disk_usage(folder).free
    if size > free:
        raise WordgeomError(
            f"the run needs {size / 1e9:.1f} GB of scratch, and {folder} has {free / 1e9:.1f} GB "
            "free. Lower --scratch-gb, or move the cache with WORDGEOM_CACHE."
        )
    with tempfile.TemporaryFile(dir=folder) as file:
        yield file


def row_numbers(places: list[int], occurrences: int) -> Indices:
    """For each occurrence, its index in `places`, or -1."""
    rows = np.full(occurrences, -1)
    rows[places] = np.arange(len(places))
    return rows


class WordRows:
    """`kept` maps a word's number to its places, with the words of fewest places first."""

    def __init__(
        self,
        kept: dict[int, list[int]],
        occurrences: int,
        layers: int,
        width: int,
        device: torch.device,
        file: IO[bytes],
    ) -> None:
        self.kept, self.file, self.device = kept, file, summing_device(device)
        self.layers, self.width = layers, width
        self.row_at = row_numbers(list(chain.from_iterable(kept.values())), occurrences)

    def add(self, places: Indices, vectors: np.ndarray) -> None:
        for row, vector in zip(self.row_at[places].tolist(), vectors, strict=True):
            if row >= 0:
                self.file.seek(row * vector.nbytes)
                self.file.write(vector.data)

    def by_word(self) -> Iterator[tuple[list[int], slice, Tensor]]:
        """Some words, some layers, and their vectors as (contexts, words, layers, width)."""
        row = 0
        for n, group in self.words_by_contexts():
            at_once = max(1, _NUMBERS_AT_ONCE // (n * self.layers * self.width))
            for first in range(0, len(group), at_once):
                words = group[first : first + at_once]
                for layers, vectors in self._read(row, len(words) * n):
                    yield words, layers, vectors.unflatten(0, (len(words), n)).transpose(0, 1)
                row += len(words) * n

    def words_by_contexts(self) -> Iterator[tuple[int, list[int]]]:
        for n, words in groupby(self.kept, key=lambda word: len(self.kept[word])):
            yield n, list(words)

    def _read(self, first: int, rows: int) -> Iterator[tuple[slice, Tensor]]:
        """All layers at once, or one by one for a word too frequent for that."""
        whole = rows * self.layers * self.width <= 8 * _NUMBERS_AT_ONCE
        step = self.layers if whole else 1
        for layer in range(0, self.layers, step):
            vectors = np.empty((rows, step, self.width), dtype=np.float32)
            for row, part in enumerate([vectors] if whole else vectors, first):
                self.file.seek(4 * self.width * (row * self.layers + layer))
                self.file.readinto(part.data)  # type: ignore[attr-defined]
            yield slice(layer, layer + step), torch.from_numpy(vectors).to(self.device)

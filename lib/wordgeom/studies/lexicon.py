"""Finding a benchmark's words among a set of vectors, under a policy for case."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from wordgeom.data.vectors import Vectors

Key = TypeVar("Key")


def spellings(case: str) -> tuple[Callable[[str], str], Callable[[str], str]]:
    """What a benchmark's word and a vector's word become before they are matched."""
    if case == "fold":
        return str.upper, str.upper  # as gensim folds
    return str.lower if case == "lower" else str, str


class Lexicon:
    """An unknown word has the row -1, which holds the mean of the searched unit vectors."""

    def __init__(self, vectors: Vectors, case: str, device: torch.device) -> None:
        self.words, self.device = vectors.words, device
        self.searched = len(self.words) if vectors.searched is None else vectors.searched
        self._asked, stored = spellings(case)
        self._first: dict[str, int] = {}
        # For each row, the row of its word's first spelling.
        first_rows = [self._first.setdefault(stored(w), row) for row, w in enumerate(self.words)]
        self.first_rows = torch.tensor(first_rows, dtype=torch.long, device=device)

        self.units = torch.zeros(len(self.words) + 1, vectors.matrix.shape[1], device=device)
        for first in range(0, len(self.words), 4096):
            # In float64, so that neither tiny nor huge values lose their direction.
            some = torch.from_numpy(vectors.matrix[first : first + 4096].astype(np.float64))
            some /= some.norm(dim=1, keepdim=True)
            self.units[first : first + len(some)] = some.float()
        if self.searched:
            self.units[-1] = self.units[: self.searched].mean(dim=0)

    def row(self, word: str) -> int:
        return self._first.get(self._asked(word), -1)

    def rows(self, items: Iterable[Sequence[str]], width: int) -> Tensor:
        rows = [self.row(word) for item in items for word in item]
        return torch.tensor(rows, dtype=torch.long, device=self.device).view(-1, width)


def on_shared_vocabulary(sets: Mapping[Key, Vectors], case: str) -> dict[Key, Vectors]:
    """One spelling of each word that all the sets have, so that all face the same items."""
    _, stored = spellings(case)
    firsts = {
        name: {stored(word): word for word in reversed(vectors.words)}
        for name, vectors in sets.items()
    }
    shared = set.intersection(*map(set, firsts.values()))
    searched = shared.intersection(*(map(stored, v.words[: v.searched]) for v in sets.values()))
    order = [*sorted(searched), *sorted(shared - searched)]
    kept = {name: sets[name].only(map(first.__getitem__, order)) for name, first in firsts.items()}
    return {name: Vectors(v.words, v.matrix, searched=len(searched)) for name, v in kept.items()}

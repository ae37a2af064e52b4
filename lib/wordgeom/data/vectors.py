"""A table of static word vectors."""

from collections.abc import Iterable, Set
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Vectors:
    words: list[str]  # distinct; where spellings are folded, the earlier one wins
    matrix: np.ndarray  # (words, dimensions) in float32
    searched: int | None = field(default=None, kw_only=True)  # analogies use only the first rows

    @cached_property
    def row_of(self) -> dict[str, int]:
        return {word: row for row, word in enumerate(self.words)}

    def only(self, words: Iterable[str]) -> "Vectors":
        """Those of `words` that have a vector, in their order."""
        known = [word for word in dict.fromkeys(words) if word in self.row_of]
        return Vectors(known, self.matrix[[self.row_of[word] for word in known]])

    def in_lower_case(self, words: Set[str]) -> "Vectors":
        """Those of these lower-case words that have a vector in any spelling. The first wins."""
        first = {word.lower(): word for word in reversed(self.words)}
        known = sorted(words & first.keys())
        return Vectors(known, self.only(map(first.__getitem__, known)).matrix)

    def with_matrix(self, matrix: np.ndarray) -> "Vectors":
        return replace(self, matrix=matrix)

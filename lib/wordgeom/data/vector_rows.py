"""Which rows of a vector file are kept, and what is reported about the others."""

import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from wordgeom.data.vectors import Vectors
from wordgeom.errors import WordgeomError, notify


@dataclass(frozen=True)
class Wanted:
    """The first rows of a file (all, by default), and any later word that `also` accepts."""

    first: int | None = None
    also: Callable[[str], bool] = lambda word: False


class RowKeeper:
    def __init__(self, name: str, wanted: Wanted, encoding: str | None) -> None:
        self.name, self.wanted, self.encoding = name, wanted, encoding
        self.seen: set[str] = set()
        self.words: list[str] = []
        self.numbers = array("f")  # grows in place, where a list of rows would be copied
        self.leading = 0
        self.left_out: dict[str, list[str]] = defaultdict(list)

    def offer(self, where: str, key: str | bytes, values: Callable[[], ArrayLike]) -> None:
        """`values` is called only for a row that is wanted."""
        word = self._decoded(key)
        if word is None:
            self.left_out["a word that is not UTF-8; --encoding may read it"].append(where)
        elif word in self.seen:
            self.left_out["a duplicate word; the first is used"].append(f"{where}, {word!r}")
        else:
            self.seen.add(word)
            leading = self.wanted.first is None or len(self.seen) <= self.wanted.first
            if (leading or self.wanted.also(word)) and self._keep(where, word, values()):
                self.leading += leading

    def vectors(self) -> Vectors:
        for fault, rows in self.left_out.items():
            count = "1 row" if len(rows) == 1 else f"{len(rows):,} rows"
            start = "" if len(rows) == 1 else "first at "
            notify(f"{self.name}: left out {count} with {fault} ({start}{rows[0][:80]})")
        if not self.seen:
            raise WordgeomError(f"{self.name} holds no vectors")
        if self.wanted.first and len(self.seen) > self.wanted.first:
            notify(
                f"{self.name}: analogies use the first {self.wanted.first:,} of its "
                f"{len(self.seen):,} words; --candidates changes that"
            )
        matrix = np.frombuffer(self.numbers, dtype=np.float32)
        shape = len(self.words), len(matrix) // max(1, len(self.words))
        return Vectors(self.words, matrix.reshape(shape), searched=self.leading)

    def _decoded(self, key: str | bytes) -> str | None:
        if isinstance(key, str) and key.isascii():
            return key
        raw = key if isinstance(key, bytes) else key.encode("utf-8", "surrogateescape")
        for encoding in filter(None, ("utf-8", self.encoding)):
            try:
                return unicodedata.normalize("NFC", raw.decode(encoding))
            except UnicodeDecodeError:
                continue
        return None

    def _keep(self, where: str, word: str, values: ArrayLike) -> bool:
        with np.errstate(over="ignore"):
            vector = np.asarray(values, dtype=np.float32)
        largest = np.abs(vector).max()
        if 0 < largest < np.inf:
            self.words.append(word)
            self.numbers.frombytes(vector.tobytes())
            return True
        fault = "a zero vector" if largest == 0 else "a value that is not finite"
        self.left_out[fault].append(f"{where}, {word!r}")
        return False

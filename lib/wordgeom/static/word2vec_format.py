"""Streaming word2vec's text and binary formats. GloVe and fastText's .vec are the text one."""

import io
import re
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import IO

import numpy as np
from numpy.typing import ArrayLike

from wordgeom.errors import WordgeomError, flag, notify
from wordgeom.static import vector_tables
from wordgeom.static.vector_tables import HOW_TO_CONVERT, NUMBER, Line, numbers_at_end
from wordgeom.text.files import binary_format, is_utf8, marked_encoding
from wordgeom.text.json_tables import starts_like_json


@dataclass(frozen=True)
class WantedRows:
    """The first rows of a file (all, by default), and any later word that `also` accepts."""

    first: int | None = None
    also: Callable[[str], bool] = lambda word: False
    examples: int = 0  # the first rows are kept to show what the words are like, and not searched


class RowCollector:
    def __init__(self, name: str, wanted: WantedRows, encoding: str | None) -> None:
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
            self.left_out[f"a word that is not UTF-8; {flag('encoding')} may read it"].append(where)
        elif word in self.seen:
            self.left_out["a duplicate word; the first is used"].append(f"{where}, {word!r}")
        else:
            self.seen.add(word)
            leading = self.wanted.first is None or len(self.seen) <= self.wanted.first
            wanted = leading or len(self.seen) <= self.wanted.examples or self.wanted.also(word)
            if wanted and self._keep(where, word, values()):
                self.leading += leading

    def finish(self) -> np.ndarray:
        """The matrix of `words`. It also reports the rows that were left out."""
        for fault, rows in self.left_out.items():
            count = "1 row" if len(rows) == 1 else f"{len(rows):,} rows"
            start = "" if len(rows) == 1 else "first at "
            notify(f"{self.name}: left out {count} with {fault} ({start}{rows[0][:80]})")
        if not self.seen:
            raise WordgeomError(f"{self.name} holds no vectors")
        if self.wanted.first and len(self.seen) > self.wanted.first:
            notify(
                f"{self.name}: analogies use the first {self.wanted.first:,} of its "
                f"{len(self.seen):,} words; {flag('candidates')} changes that"
            )
        matrix = np.frombuffer(self.numbers, dtype=np.float32)
        shape = len(self.words), len(matrix) // max(1, len(self.words))
        return matrix.reshape(shape)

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


_LONGEST_ROW = 2_000_000
_LONGEST_KEY = 10_000
_ROWS_TO_JUDGE_BY = 100
_HEADER = re.compile(r"(\d{1,40})[ \t]+(\d{1,40})", re.ASCII)
_FRACTION = re.compile(r"[-+]?\d\.\d{3,}(e[-+]?\d+)?", re.ASCII | re.I)


def read_rows(stream: IO[bytes], start: bytes, collector: RowCollector) -> None:
    """`start` is a copy of the stream's first bytes."""
    if kind := binary_format(start):
        raise other_format(collector.name, kind)
    if starts_like_json(start[:1000].decode("utf-8-sig", "replace")):
        raise other_format(collector.name, "JSON")
    if _is_binary(start):
        _read_binary(stream, collector)
    else:
        given = None if is_utf8(start.rpartition(b"\n")[0]) else collector.encoding
        encoding = marked_encoding(start) or given or "utf-8"
        _read_text(io.TextIOWrapper(stream, encoding, errors="surrogateescape"), collector)


def other_format(name: str, kind: str) -> WordgeomError:
    return WordgeomError(f"{name} is {kind}, and not in word2vec's format. {HOW_TO_CONVERT}")


def starts_like_word2vec(start: bytes) -> bool:
    header, _, rest = start.decode("latin-1").partition("\n")
    match, row = _HEADER.fullmatch(header.strip()), rest.partition("\n")[0].strip()
    return bool(match and (_is_binary(start) or numbers_at_end(row) == int(match[2])))


def _is_binary(start: bytes) -> bool:
    header, _, rest = start.partition(b"\n")
    if not (match := _HEADER.fullmatch(header.decode("latin-1").strip())):
        return False
    row = rest.lstrip().partition(b"\n")[0]
    if b"\0" not in row and numbers_at_end(row.decode("latin-1").strip()):
        return False
    return bool(re.search(rb"[^\t\n\r -~]", rest.partition(b" ")[2][: 4 * int(match[2])]))


def _read_binary(stream: IO[bytes], collector: RowCollector) -> None:
    count, dimensions = map(int, stream.readline().split())
    if dimensions > _LONGEST_ROW:
        raise WordgeomError(f"the header of {collector.name} claims {dimensions:,} dimensions")
    size, buffer, at = 4 * dimensions, b"", 0
    for row in range(1, count + 1):
        if len(buffer) - at < _LONGEST_KEY + size:
            buffer, at = buffer[at:] + stream.read(_LONGEST_ROW + size), 0
        space = buffer.find(b" ", at, at + _LONGEST_KEY)
        if space < 0 or len(buffer) < space + 1 + size:
            raise _cut_short(collector.name, row - 1, count)
        key = buffer[at:space].lstrip(b"\n")
        if b"\0" in key:
            raise WordgeomError(
                f"row {row} of {collector.name} is damaged: its word is binary data"
            )
        collector.offer(
            f"row {row}", key, partial(np.frombuffer, buffer, "<f4", dimensions, space + 1)
        )
        at = space + 1 + size
    if (buffer[at:] + stream.read(1)).strip():
        raise WordgeomError(
            f"{collector.name} goes on after the {count:,} rows that its header gives"
        )


def _read_text(file: IO[str], collector: RowCollector) -> None:
    name, lines = collector.name, _lines(file, collector.name)
    first = list(islice(lines, _ROWS_TO_JUDGE_BY))
    if not first:
        return
    header = _HEADER.fullmatch(first[0][1])
    header = header if header and header[0].split() != ["0", "1"] else None  # pandas' names
    delimiter, named_columns = None, False
    if header:
        first = first[1:]
    else:
        vector_tables.check_cells(name, first)
        if delimiter := vector_tables.delimiter_of(first):
            first = list(vector_tables.with_tabs(name, first, delimiter))
            lines = vector_tables.with_tabs(name, lines, delimiter)
        body = vector_tables.below_header(name, first)
        first, named_columns = body, len(body) < len(first)
    dimensions = _dimensions(name, first, int(header[2]) if header else None)
    vector_tables.check_columns(name, first, dimensions)
    unquoted = str if delimiter else vector_tables.unquoting(first, named_columns)
    rows = 0
    numeric_keys: list[str] = []
    for number, line in chain(first, lines):
        gap, other = "\t " if "\t" in line else " \t"
        if line.count(gap) == dimensions and other not in line:
            key, _, numbers = line.partition(gap)
        else:
            key, numbers = _split_odd_row(name, number, line, dimensions)
        if delimiter and "\t" in key:  # its cells are exact, so the word is only the first
            raise _wrong_count(name, number, line, dimensions)
        key = unquoted(key)
        if len(numeric_keys) == rows and (NUMBER.fullmatch(key) or not key.strip(" ")):
            numeric_keys.append(key)
        collector.offer(f"line {number}", key, partial(_parse, name, number, numbers, dimensions))
        rows += 1
    if named_columns and key.lower() in ("total", "sum", "mean", "average"):
        notify(f"{name}: reading the last row, {key!r}, as a word. If it is a total, remove it.")
    # Only now, since a sorted vocabulary may start with any number of numbers.
    if not header and len(numeric_keys) == rows:
        vector_tables.check_words(name, numeric_keys, dimensions, named_columns)
    if header and rows < int(header[1]):
        raise _cut_short(name, rows, int(header[1]))
    if header and rows > int(header[1]):
        notify(f"{name}: read all {rows:,} rows, though its header says {header[1]}")


def _lines(file: IO[str], name: str) -> Iterator[Line]:
    for number, line in enumerate(iter(partial(file.readline, _LONGEST_ROW), ""), 1):
        if len(line) == _LONGEST_ROW or "\0" in line[:3] + line[-3:]:
            raise WordgeomError(f"line {number} of {name} is not text with one vector a line")
        if line[-1] not in " \t\n\x1a":
            notify(f"{name}: line {number} has no line end; check that the file is not cut short")
        line = line.rstrip(" \t\n\x1a")
        if line := line.removeprefix("\ufeff") if number == 1 else line:
            yield number, line


def _dimensions(name: str, lines: list[Line], promised: int | None) -> int:
    usual = vector_tables.usual_count(lines)
    if lines and not usual:
        raise WordgeomError(
            f"line {lines[0][0]} of {name} is not a word and then its numbers, "
            "with spaces between them and points for decimals"
        )
    if promised is not None and lines and all(numbers_at_end(t) != promised for _, t in lines):
        if usual + 1 == promised and all(NUMBER.fullmatch(t.split(" ")[0]) for _, t in lines):
            raise WordgeomError(f"{name} holds a matrix, but no words. {HOW_TO_CONVERT}")
        raise WordgeomError(
            f"line {lines[0][0]} of {name} has {usual} numbers, and the header says {promised}"
        )
    return promised or usual


def _split_odd_row(name: str, number: int, line: str, dimensions: int) -> tuple[str, str]:
    """A word may hold spaces, so the last fields are the numbers."""
    parts = re.split("([ \t]+)", line)
    key, numbers = parts[: -2 * dimensions], parts[-2 * dimensions :]
    joined = any(map(_FRACTION.fullmatch, key[1:]))  # two rows, or a longer one
    if not key or joined:
        raise _wrong_count(name, number, line, dimensions)
    if len(key) > 1 and "." in key[-1] and NUMBER.fullmatch(key[-1]):
        notify(f"{name}: reading {''.join(key)!r:.60} in line {number} as one word")
    return "".join(key).strip(" \t") or " ", "".join(numbers)


def _parse(name: str, number: int, numbers: str, dimensions: int) -> list[float]:
    try:
        values = list(map(float, numbers.split()))
    except ValueError as error:
        odd = next((field for field in numbers.split() if not NUMBER.fullmatch(field)), numbers)
        raise _wrong_count(name, number, odd, dimensions) from error
    if len(values) != dimensions:
        raise _wrong_count(name, number, numbers, dimensions)
    return values


def _wrong_count(name: str, number: int, found: str, dimensions: int) -> WordgeomError:
    return WordgeomError(
        f"line {number} of {name} is not a word and {dimensions} numbers: it has {found[:50]!r}. "
        "If that is no title or odd cell, the file is damaged or cut short."
    )


def _cut_short(name: str, rows: int, promised: int) -> WordgeomError:
    return WordgeomError(
        f"{name} is cut short at row {rows + 1:,} of the {promised:,} that its header gives. "
        "Get it again, or correct the header if you cut it on purpose."
    )

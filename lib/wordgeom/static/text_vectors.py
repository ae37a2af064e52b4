"""Vectors as text: word2vec's format, GloVe's, or a table from pandas, NumPy or R."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import IO, NamedTuple

import numpy as np

from wordgeom.errors import WordgeomError, notify
from wordgeom.text.tables import (
    Row,
    Table,
    as_whole,
    counts_up,
    fold,
    names_an_index,
    rises,
    rows_of,
    with_header,
)

HOW_TO_CONVERT = (
    "Load its words and matrix in Python, and save them with "
    'wordgeom.Vectors(words, matrix).save("vectors.txt").'
)
COUNTS = re.compile(r"(\d{1,40})[ \t]+(\d{1,40})", re.ASCII)  # word2vec's first line
LONGEST_ROW = 2_000_000

_ROWS_TO_JUDGE_BY = 50
_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.ASCII | re.I)
_FRACTION = re.compile(r"[-+]?\d\.\d{3,}(e[-+]?\d+)?", re.ASCII | re.I)
_LIST = re.compile(r'[ \t,;]"?(tensor\(|array\()?[\[(] *(np\.\w+\()?[-+]?\.?\d[^ ,]*[ ,]')
_WORD_COLUMN = re.compile(r"(word|token|term|key|vocab|vocabulary|lemma|name)s?|0")
_NO_DIMENSION = re.compile(r"count|freq|frequency|rank|label|class|cluster")
_SUMMARY = re.compile(r"(grand )?total|sum|mean|average|all")

Line = tuple[int, str]
Offer = Callable[[str, str, Callable[[], list[float]]], None]  # a row's place, word and numbers


class _Layout(NamedTuple):
    first_line: int  # of the vectors
    dimensions: int
    delimiter: str | None = None  # None is white space, where the last fields are the numbers
    quoted: bool = False  # whether quotes around a word are not part of it
    rows: int | None = None  # that word2vec's first line promises
    has_names: bool = False


def read_text_vectors(name: str, file: IO[str], offer: Offer) -> None:
    """Stream the rows, and check them as a table unless word2vec's first line vouches for them."""
    start = list(islice(_lines(name, file), _ROWS_TO_JUDGE_BY))
    if not start:
        return
    counts = COUNTS.fullmatch(start[0][1])
    if counts and counts[0].split() != ["0", "1"]:  # which are pandas' names
        layout = _Layout(start[0][0] + 1, int(counts[2]), rows=int(counts[1]))
        _require_dimensions(name, start[1:], layout.dimensions)
    else:
        layout = _layout_of_table(name, start)
    rows, numeric_keys, last = 0, list[str](), (0, "", "")
    for last in _rows(name, file, layout):
        number, key, numbers = last
        if len(numeric_keys) == rows and (_NUMBER.fullmatch(key) or not key.strip(" ")):
            numeric_keys.append(key)
        offer(f"line {number}", key, partial(_parse, name, number, numbers, layout.dimensions))
        rows += 1
    if layout.rows is None and rows:
        # Only now, since a sorted vocabulary may start with any number of numbers.
        if len(numeric_keys) == rows:
            _require_words(name, numeric_keys, layout)
        _refuse_totals(name, file, layout, last)
    elif layout.rows and rows < layout.rows:
        raise cut_short(name, rows, layout.rows)


def numbers_at_end(line: str) -> int:
    fields = re.split("[ \t]+", line)[:0:-1]
    return next((i for i, field in enumerate(fields) if not _NUMBER.fullmatch(field)), len(fields))


def cut_short(name: str, rows: int, promised: int) -> WordgeomError:
    return WordgeomError(
        f"{name} is cut short at row {rows + 1:,} of the {promised:,} that its header gives. "
        "Get it again, or correct the header if you cut it on purpose."
    )


def _lines(name: str, file: IO[str]) -> Iterator[Line]:
    """Give the lines that are not blank, from the start of the file."""
    file.seek(0)
    for number, line in enumerate(iter(partial(file.readline, LONGEST_ROW), ""), 1):
        if len(line) == LONGEST_ROW or "\0" in line[:3] + line[-3:]:
            raise WordgeomError(f"line {number} of {name} is not text with one vector a line")
        if line[-1] not in " \t\n\x1a":
            _require_whole_number(name, number, line)
        line = line.rstrip(" \t\n\x1a")
        if line := line.removeprefix("\ufeff") if number == 1 else line:
            yield number, line


def _require_whole_number(name: str, number: int, line: str) -> None:
    """Refuse a last line without an end, whose last number has fewer decimals than its others."""
    decimals = [len(field.partition(".")[2]) for field in re.split("[ \t,;]+", line)[1:]]
    *others, last = decimals or [0]
    if len(others) > 2 and len(set(others)) == 1 and last < others[0] > 2:
        raise WordgeomError(f"{name} is cut short in the last number of line {number}")


def _rows(name: str, file: IO[str], layout: _Layout) -> Iterator[tuple[int, str, str]]:
    """Give each row's line number, its word, and its numbers with white space between them."""
    for number, line in _lines(name, file):
        if number < layout.first_line:
            continue
        if layout.delimiter:
            key, *cells = _cells(line, layout.delimiter)
            if key or any(cells):
                yield number, key, " ".join(cell or "(empty)" for cell in cells).replace(",", ".")
            continue
        gap, other = "\t " if "\t" in line else " \t"
        if line.count(gap) == layout.dimensions and other not in line:
            key, _, numbers = line.partition(gap)
        else:
            key, numbers = _split_from_the_end(name, number, line, layout.dimensions)
        if (layout.quoted or " " in key) and len(key) > 2 and key[0] == key[-1] == '"':
            key = re.sub(r'["\\]"', '"', key[1:-1])
        yield number, key, numbers


def _cells(line: str, delimiter: str) -> list[str]:
    line = line.rstrip(delimiter) or delimiter
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))


def _split_from_the_end(name: str, number: int, line: str, dimensions: int) -> tuple[str, str]:
    """Take the last fields for the numbers, since a word may hold spaces."""
    parts = re.split("([ \t]+)", line)
    key, numbers = parts[: -2 * dimensions], parts[-2 * dimensions :]
    if not key or any(map(_FRACTION.fullmatch, key[1:])):  # two rows, or a longer one
        raise _wrong_count(name, number, line, dimensions)
    return "".join(key).strip(" \t") or " ", "".join(numbers)


def _parse(name: str, number: int, numbers: str, dimensions: int) -> list[float]:
    try:
        values = list(map(float, numbers.split()))
    except ValueError as error:
        odd = next((field for field in numbers.split() if not _NUMBER.fullmatch(field)), numbers)
        raise _wrong_count(name, number, odd, dimensions) from error
    if len(values) != dimensions:
        raise _wrong_count(name, number, numbers, dimensions)
    return values


def _wrong_count(name: str, number: int, found: str, dimensions: int) -> WordgeomError:
    return WordgeomError(
        f"line {number} of {name} is not a word and {dimensions} numbers: it has {found[:50]!r}. "
        "If that is no odd cell, the file is damaged or cut short."
    )


def _usual_count(name: str, lines: list[Line]) -> int:
    """Find the commonest count of numbers, since a word may end in one and a row may be cut."""
    counts = Counter(numbers_at_end(line) for _, line in lines)
    usual = max(counts, key=lambda count: (counts[count] * (1 + (count > 0)), counts[count]))
    if not usual:
        last = re.split("[ \t,;]+", lines[-1][1][-200:])[-2:]
        fault = (
            "is not a word and then its numbers, with spaces between them and points for decimals"
        )
        if len(lines) > 1 and _NUMBER.fullmatch(last[0]) and any(map(str.isalpha, last[-1])):
            fault = f"has a column of text after its numbers, as in {last[-1]!r:.60}"
        raise WordgeomError(f"line {lines[0][0]} of {name} {fault}")
    return usual


def _require_dimensions(name: str, lines: list[Line], promised: int) -> None:
    if lines and all(numbers_at_end(line) != promised for _, line in lines):
        usual = _usual_count(name, lines)
        if usual + 1 == promised and all(_NUMBER.fullmatch(t.split(" ")[0]) for _, t in lines):
            raise WordgeomError(f"{name} holds a matrix, but no words. {HOW_TO_CONVERT}")
        raise WordgeomError(
            f"line {lines[0][0]} of {name} has {usual} numbers, and the header says {promised}"
        )


def _delimiter_of(lines: list[Line]) -> str | None:
    """Find what stands between the numbers of most lines, unless that is plain white space."""
    last = lines[-1][1].rpartition("\t")[2]
    for delimiter in ";," + ("\t " if last.endswith('"') else "\t" if "," in last else ""):
        ends = [t.replace('"', "").rstrip(delimiter).rsplit(delimiter, 2)[1:] for _, t in lines]
        numbers = [[_NUMBER.fullmatch(c.strip().replace(",", ".")) for c in end] for end in ends]
        if 2 * sum(len(end) == 2 and all(end) for end in numbers) >= len(lines):
            return delimiter
    return None


def _layout_of_table(name: str, lines: list[Line]) -> _Layout:
    if any(_LIST.search(line) for _, line in lines[:2]):
        raise WordgeomError(
            f"{name} holds each vector in one cell, as a list in brackets. {HOW_TO_CONVERT}"
        )
    delimiter = _delimiter_of(lines)
    dimensions = 0 if delimiter else _usual_count(name, lines)
    is_vector = numbers_at_end(lines[0][1]) == dimensions == len(lines[0][1].split()) - 1
    is_comment = lines[0][1].startswith("# ") and not (is_vector and lines[-1][1][0].isalpha())
    if is_comment or lines[0][1].startswith("sep="):  # as NumPy and Excel write
        lines = lines[1:] or lines
    rows = [Row(n, _cells(t, delimiter) if delimiter else _fields(t, dimensions)) for n, t in lines]
    fractions = all(re.search(r"\d[.,]\d", line) for _, line in lines[1:])

    def is_familiar(cells: list[str]) -> bool:
        """Tell a header, such as `word 0 1`, from a vector, such as `ant 0 1`."""
        names = [as_whole(cell) for cell in cells[1:]]
        is_label = bool(_WORD_COLUMN.fullmatch(fold(cells[0]))) or names_an_index(cells[0])
        is_numbered = bool(names) and (counts_up(names) or (fractions and rises(names)))
        has_words = not cells[0] and 2 * sum(map(_is_number, names)) < len(names)
        is_label = is_label or (fractions and names[:3] == ["0", "1", "2"])
        return cells is rows[0].cells and is_label and (is_numbered or has_words)

    table = with_header(name, rows, is_familiar)
    if not table.rows:
        raise WordgeomError(f"{name} holds no vectors")
    dimensions = dimensions or Table(None, table.rows).width - 1
    _require_only_dimensions(name, table, dimensions)
    quoted = table.header is not None or all(line.startswith('"') for _, line in lines)
    return _Layout(
        table.rows[0].line, dimensions, delimiter, quoted, None, table.header is not None
    )


def _fields(line: str, dimensions: int) -> list[str]:
    """Cut a line at white space into its word, which may hold more, and its numbers."""
    cells = [cell for row in rows_of(line, "\t" if "\t" in line else " ") for cell in row.cells]
    gap = "\t" if "\t" in line else " "
    if len(cells) <= dimensions and numbers_at_end(line) >= dimensions:
        cells, gap = re.split("[ \t]+", line), " "
    return [gap.join(cells[:-dimensions]), *cells[-dimensions:]]


def _require_only_dimensions(name: str, table: Table, dimensions: int) -> None:
    """Refuse a column that would become part of every word, or one of its dimensions."""
    rows = [row.cells for row in table.rows if len(row.cells) == dimensions + 1]
    keys = [cells[0] for cells in rows]
    numeric = [sum(_is_number(cells[i]) for cells in rows) for i in range(dimensions + 1)]
    texts = [i for i in range(1, dimensions + 1) if 2 * numeric[i] < len(rows)]
    if len(rows) < 2:
        return
    numbered = [match for key in keys if (match := re.match(r'"?(\d+)"?([ \t]|$)', key))]
    worded = 2 * sum(bool(match[2]) for match in numbered) > len(keys) or 1 in texts
    if len(numbered) == len(keys) and len({match[1] for match in numbered}) > 1 and worded:
        raise WordgeomError(
            f"{name} has a row number before each word. Remove that column; in pandas, save with "
            "index=False."
        )
    if texts or 2 * sum("\t" in key for key in keys) > len(keys):
        raise WordgeomError(
            f"{name} has several columns before its numbers. Keep only the words and their vectors."
        )
    if all(re.fullmatch(r'.+[,;]"?[-+]?\d*\.\d+(e[-+]?\d+)?', key) for key in keys):
        raise WordgeomError(
            f"{name} has a comma or semicolon after each word, and spaces between the numbers. "
            "Use one of them throughout."
        )
    if not all(map(_NUMBER.fullmatch, keys)) and (odd := _odd_columns(table, rows)):
        raise WordgeomError(
            f"the column {table.label(odd[0])!r:.60} of {name} looks like a count, a rank or a "
            "label, and not like a dimension. Remove it. If it is one, save the vectors with "
            f"spaces between the numbers, below the line `ROWS {dimensions}`."
        )


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip().replace(",", ".")))


def _odd_columns(table: Table, rows: list[list[str]]) -> list[int]:
    """Find the columns that are named unlike the others, or whole where the others are not."""
    names = dict(enumerate(map(fold, table.header or []))) | {0: "1"}
    odd = [i for i, one in names.items() if _NO_DIMENSION.fullmatch(one) or names_an_index(one)]
    if 2 * sum(one[-1:].isdigit() for one in names.values()) > len(names) + 1:
        odd += [i for i, one in names.items() if not one[-1:].isdigit()]
    numbers = [cells[1:] for cells in rows if all(map(_is_number, cells[1:]))]
    matrix = np.abs([[float(cell.replace(",", ".")) for cell in cells] for cells in numbers])
    whole = (matrix == matrix.round()).all(axis=0)
    if len(matrix) > 2 and not whole.all():
        # In a few rows, a small whole number may be chance, or typed by hand.
        least = 0 if len(matrix) >= 20 else np.nanmax(matrix[:, ~whole])
        odd += (1 + np.flatnonzero(whole & (matrix.max(axis=0) > least))).tolist()
    return odd


def _require_words(name: str, keys: list[str], layout: _Layout) -> None:
    """Refuse a file whose keys are all numbers or blank, unless they are ids, as of nodes."""
    ids = all(map(str.isdigit, keys)) and len(set(keys)) == len(keys)
    if ids and not layout.has_names and not counts_up(keys):
        notify(f"{name}: reading the first number of each line as its word")
        return
    first_line = f"{len(keys)} {layout.dimensions}"
    remedy = f" If those numbers are the words, put the line `{first_line}` on top."
    if layout.has_names:
        remedy = " If the words are the names of its columns, transpose it."
    raise WordgeomError(
        f"{name} holds {'row numbers and a' if ids else 'a'} matrix, but no words. "
        f"{HOW_TO_CONVERT}{remedy if ids else ''}"
    )


def _refuse_totals(name: str, file: IO[str], layout: _Layout, last: tuple[int, str, str]) -> None:
    """Refuse a last row that sums or averages the others. Only a suspect costs a second read."""

    def others() -> Iterator[np.ndarray]:
        rows = (row for row in _rows(name, file, layout) if row[0] < last[0])
        return (np.array(_parse(name, n, numbers, layout.dimensions)) for n, _, numbers in rows)

    vector = np.array(_parse(name, last[0], last[2], layout.dimensions))
    lengths = [np.linalg.norm(row) for row in islice(others(), _ROWS_TO_JUDGE_BY)]
    is_long = len(lengths) > 9 and np.linalg.norm(vector) > 1.5 * max(lengths)
    if len(lengths) < 2 or not (is_long or _SUMMARY.fullmatch(fold(last[1]))):
        return
    total, count = np.zeros(layout.dimensions), 0
    for row in others():
        total, count = total + np.nan_to_num(row), count + 1
    # A spreadsheet's sum of a whole column takes in the number that names it, from 0 or from 1.
    names = np.arange(layout.dimensions)
    for summary in (total, total / count, total + names, total + names + 1):
        if np.linalg.norm(vector - summary) < 0.02 * np.linalg.norm(summary):
            raise WordgeomError(
                f"the last row of {name}, {last[1]!r:.60} in line {last[0]}, is the sum or the "
                "mean of the others, and no word's vector. Remove it."
            )

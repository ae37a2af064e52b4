"""CSV and TSV as people really write them: their rows, their header and their text columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from statistics import mean
from typing import NamedTuple

from wordgeom.errors import WordgeomError, notify, suggestion
from wordgeom.text.words import word_spans

_DELIMITERS = ("\t", ";", ",", "|")
_ROWS_TO_JUDGE_BY = 500


class Row(NamedTuple):
    line: int
    cells: list[str]


def rows_of(text: str, delimiter: str | None) -> Iterator[Row]:
    """Skips empty rows. None as the delimiter reads a single column.

    The csv module lets an unpaired quote swallow the following lines. Here a quote counts only
    if its partner ends a cell, and in TSV only if no tab lies between the two.
    """
    ends = re.escape(delimiter or "") + r"\n"
    inside = r'[^"\t]' if delimiter == "\t" else r'[^"]'
    cell = re.compile(rf'(?: *"((?:{inside}++|"")*+)" *|([^{ends}]*))([{ends}]|\Z)')
    cells: list[str] = []
    line = first_line = 1
    for match in cell.finditer(text):
        quoted, plain, end = match.groups()
        cells.append(plain.strip() if quoted is None else quoted.replace('""', '"').strip())
        line += match[0].count("\n")
        if end != delimiter:
            if any(cells):
                yield Row(first_line, cells)
            cells, first_line = [], line


def find_delimiter(text: str, candidates: tuple[str, ...] = _DELIMITERS) -> str | None:
    """The one that cuts nearly every row, and most evenly. None for a single column."""
    best, best_score = None, 0.0
    for delimiter in candidates:
        widths = [len(row.cells) for row in islice(rows_of(text, delimiter), _ROWS_TO_JUDGE_BY)]
        cut = [width for width in widths if width > 1]
        titles = widths.index(cut[0]) if cut else 0
        if not cut or titles > min(10, len(cut)) or len(cut) < 0.8 * (len(widths) - titles):
            continue
        score = Counter(cut).most_common(1)[0][1] / len(widths)
        if score > best_score:
            best, best_score = delimiter, score
    return best


_TEXT_NAME = re.compile(r"(text|sentence|sent|content|body|paragraph|utterance)s?[ _]?[\dab]?")
_NUMBER = re.compile(r"[-+]?[\d.,/:\s-]*\d%?")
_TITLE_ROWS = 10


def split_header(rows: list[Row], column: str | None) -> tuple[list[str] | None, list[Row]]:
    """The header, if there is one, and the rows below it. Titles above it are dropped."""
    one_column = len(rows[-1].cells) == 1 and len(rows[len(rows) // 2].cells) == 1
    top = [
        index
        for index, row in enumerate(rows[:_TITLE_ROWS])
        if one_column or sum(map(bool, row.cells)) > 1
    ] or [0]
    names = [column, *column.split(",")] if column else []
    wanted = {fold(name) for name in names if not name.isdigit()}
    for index in top:
        cells = rows[index].cells
        known = any(_TEXT_NAME.fullmatch(fold(cell)) for cell in cells) and _looks_like_names(cells)
        if known or wanted.intersection(map(fold, cells)):
            return cells, rows[index + 1 :]
    # No name is familiar, so the header is a row of short labels above the first row of data.
    first = next((i for i in top if len(rows[i].cells) >= len(rows[-1].cells)), top[0])
    data = next((i for i in top if i >= first and not _looks_like_names(rows[i].cells)), first + 1)
    if data == first:
        return None, rows[top[0] :]
    header = data - 1 if data == first + 2 and not one_column else first
    return rows[header].cells, rows[header + 1 :]


def text_columns(
    name: str, header: list[str] | None, rows: list[Row], column: str | None
) -> list[int]:
    width = len(header) if header else max(len(row.cells) for row in rows)
    if column:
        whole = header is not None and fold(column) in map(fold, header)
        parts = [column] if whole else column.split(",")
        return list(dict.fromkeys(column_named(name, header, width, part) for part in parts))
    if width == 1:
        return [0]
    labels = [(header and header[i]) or str(i + 1) for i in range(width)]
    words = [_words_per_cell(rows, index) for index in range(width)]
    stems = {i: m[1] for i in range(width) if (m := _TEXT_NAME.fullmatch(fold(labels[i])))}
    chosen = [i for i in stems if words[i] >= 1]
    if len({stems[i] for i in chosen}) != 1:  # sentence1 and sentence2 belong together
        chosen = [i for i in range(width) if words[i] >= max(1.5, max(words) / 3)]
        if len(chosen) != 1:
            offered = ",".join(labels[i] for i in chosen or range(width))
            raise WordgeomError(
                f"it is not clear which column of {name} holds the text. "
                f"Pass one or more of these to --column: {offered[:300]}"
            )
    notify(f"reading column {' and '.join(labels[i] for i in chosen)} of {name}")
    return chosen


def fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def column_named(name: str, header: list[str] | None, width: int, wanted: str) -> int:
    names = header or []
    matches = [i for i, cell in enumerate(names) if cell == wanted] or [
        i for i, cell in enumerate(names) if fold(cell) == fold(wanted)
    ]
    if len(matches) > 1:
        raise WordgeomError(f"{name} has several columns called {wanted!r}; give its number")
    if matches:
        return matches[0]
    if wanted.strip().isdecimal() and 1 <= int(wanted) <= width:
        return int(wanted) - 1
    known = names or [str(number) for number in range(1, width + 1)]
    raise WordgeomError(f"{name} has no column {wanted!r}{suggestion(wanted, known)}")


def _looks_like_names(cells: list[str]) -> bool:
    return not any(
        _NUMBER.fullmatch(cell)
        or len(word_spans(cell, "unicode")) > 3
        or cell.endswith(tuple(".!?。"))
        for cell in cells
    )


def _words_per_cell(rows: list[Row], index: int) -> float:
    """Counts only words with a letter, so that dates and numbers are not taken for text."""
    cells = [row.cells[index] for row in rows[:500] if index < len(row.cells) and row.cells[index]]
    counts = [
        sum(any(map(str.isalpha, cell[start:stop])) for start, stop in word_spans(cell, "unicode"))
        for cell in (cell[:2000] for cell in cells)
    ]
    return mean(counts) if counts else 0

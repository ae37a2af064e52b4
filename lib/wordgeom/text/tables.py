"""CSV and TSV as people really write them: their rows, their header and their text columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from statistics import mean
from typing import NamedTuple

from wordgeom.errors import WordgeomError, flag, notify, suggestion
from wordgeom.text.words import word_spans

_DELIMITERS = ("\t", ";", ",", "|")
_ROWS_TO_JUDGE_BY = 500


class Row(NamedTuple):
    line: int
    cells: list[str]


class Table(NamedTuple):
    header: list[str] | None
    rows: list[Row]
    unit: str = "line"  # what a row's number counts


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


_TEXT_NAME = re.compile(
    r"(?:# )?(text|sentence|sent|content|body|paragraph|utterance)s?[ _]?[\dab]?"
)
_INDEX_NAME = re.compile(r"|(.*[ _])?(id|idx|index|row|no\.?|number)|#|unnamed: [\d.]+|level_\d")
_NUMBER = re.compile(r"[-+]?[\d.,/:\s-]*\d%?")
_TITLE_ROWS = 10
_LONGEST_LABEL = 4  # words


def names_text(name: str) -> bool:
    return bool(_TEXT_NAME.fullmatch(fold(name)))


def names_an_index(name: str) -> bool:
    return bool(_INDEX_NAME.fullmatch(fold(name)))


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def counts_up(cells: Sequence[str]) -> bool:
    """From 0 or from 1."""
    return any(all(cell == str(n) for n, cell in enumerate(cells, first)) for first in (0, 1))


def rises(cells: Sequence[str]) -> bool:
    """Whole numbers in rising order, as are the names of some numbered columns."""
    whole = all(re.fullmatch(r"\d{1,6}", cell) for cell in cells)
    return bool(cells) and whole and all(int(a) < int(b) for a, b in pairwise(cells))


def as_whole(cell: str) -> str:
    """`2` for `2.0` or `2e+00`, which is what a header's numbers become in a column of floats."""
    try:
        return f"{float(cell):g}" if cell[:1].isdigit() and not cell.isdigit() else cell
    except ValueError:
        return cell


def numbers_the_columns(cells: list[str]) -> bool:
    """`0,1,2`, as pandas calls columns that have no name. Some may have one, such as the index."""
    cells = list(map(as_whole, cells))
    numbers = [cell for cell in cells if is_number(cell)]
    names = [cell for cell in cells if not is_number(cell)]
    if len(numbers) > 2 and numbers[0] == "0" and counts_up(numbers):
        return _looks_like_names(names)
    # `0,cat,1` is a row of data.
    return rises(numbers) and all(map(names_an_index, names)) and cells[len(names) :] == numbers


def split_header(name: str, rows: list[Row], column: str | None) -> Table:
    """The header, if there is one, and the rows below it. Any guess is reported."""
    one_column = len(rows[-1].cells) == 1 and len(rows[len(rows) // 2].cells) == 1
    top = [
        index
        for index, (_, cells) in enumerate(rows[:_TITLE_ROWS])
        if one_column or sum(map(bool, cells)) > 1 or (cells[-1] and not cells[0])
    ] or [0]
    names = [column, *column.split(",")] if column else []
    wanted = {fold(name) for name in names if not name.isdigit()}
    known = (
        index
        for index in top
        if wanted.intersection(map(fold, rows[index].cells))
        or _names_a_text_column(rows[index].cells)
    )
    header = next(known, None)
    # In one column, a line below running text is text, whatever it says.
    if header and one_column and not wanted and not _looks_like_names(rows[header - 1].cells):
        header = header if rows[header].line > rows[header - 1].line + 1 else None
    if header is None and (header := _guess_header(rows, top, one_column)) is not None:
        line, cells = rows[header]
        notify(
            f"reading line {line} of {name} as its header: {','.join(cells)!r:.60}. "
            "If it is data, put a header above it that calls the text's column `text`."
        )
    if titles := rows[: top[0] if header is None else header]:
        lines = f"lines {titles[0].line} to" if len(titles) > 1 else "line"
        notify(f"skipping {lines} {titles[-1].line} of {name} as a title")
    if header is None:
        return Table(None, rows[top[0] :])
    return Table(rows[header].cells, rows[header + 1 :])


def _names_a_text_column(cells: list[str]) -> bool:
    numbers = [cell for cell in cells if is_number(cell)]  # as in `text,0,1`
    names = [cell for cell in cells if cell not in numbers] if numbers[:2] == ["0", "1"] else cells
    return any(map(names_text, cells)) and _looks_like_names(names)


def _guess_header(rows: list[Row], top: list[int], one_column: bool) -> int | None:
    """No name is familiar, so the header is a row of short labels above the first row of data."""
    first = next((i for i in top if len(rows[i].cells) >= len(rows[-1].cells)), top[0])
    if numbers_the_columns(rows[first].cells):
        return first
    data = next((i for i in top if i >= first and not _looks_like_names(rows[i].cells)), first + 1)
    if data == first:
        return None
    header = data - 1 if data == first + 2 and not one_column else first
    names = rows[header].cells
    # A label such as `pos` comes again in its column, and a name does not.
    below = (row.cells for row in rows[header + 1 : _ROWS_TO_JUDGE_BY] if row.cells != names)
    again = any(a and a == b for cells in below for a, b in zip(names, cells, strict=False))
    return None if again else header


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
    enough = max(1.5, max(words) / 3)
    running = [i for i in range(width) if words[i] >= enough]
    if len({stems[i] for i in chosen}) != 1:  # sentence1 and sentence2 belong together
        chosen, clear = running or list(range(width)), len(running) == 1
    else:
        # `sent` may be a sentiment, and `content` a kind of content.
        longest = max(words[i] for i in chosen)
        rivals = [i for i in running if words[i] > longest]
        clear = longest >= _LONGEST_LABEL or not rivals
        cells = [cell for i in chosen for cell in _cells_of(rows, i)]
        clear = clear or 2 * sum(map(_ends_a_sentence, cells)) > len(cells)
        chosen = chosen if clear else sorted({*chosen, *rivals})
    if not clear:
        offered = ",".join(dict.fromkeys(labels[i] for i in chosen))
        raise WordgeomError(
            f"it is not clear which column of {name} holds the text. Pass one or more of these to "
            f"{flag('column')}: {offered[:300]}"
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
        if wanted.isdecimal() and int(wanted) != matches[0] + 1:
            notify(
                f"reading the column called {wanted}, which is number {matches[0] + 1} of {name}"
            )
        return matches[0]
    if wanted.strip().isdecimal() and 1 <= int(wanted) <= width:
        return int(wanted) - 1
    known = names or [str(number) for number in range(1, width + 1)]
    raise WordgeomError(f"{name} has no column {wanted!r}{suggestion(wanted, known)}")


def _looks_like_names(cells: list[str]) -> bool:
    return not any(
        is_number(cell) or len(word_spans(cell, "unicode")) > 3 or _ends_a_sentence(cell)
        for cell in cells
    )


def _ends_a_sentence(cell: str) -> bool:
    return cell.endswith(tuple(".!?。"))


def _cells_of(rows: list[Row], index: int) -> list[str]:
    some = rows[:_ROWS_TO_JUDGE_BY]
    return [row.cells[index] for row in some if index < len(row.cells) and row.cells[index]]


def _words_per_cell(rows: list[Row], index: int) -> float:
    """Counts only words with a letter, so that dates and numbers are not taken for text."""
    counts = [
        sum(any(map(str.isalpha, cell[start:stop])) for start, stop in word_spans(cell, "unicode"))
        for cell in (cell[:2000] for cell in _cells_of(rows, index))
    ]
    return mean(counts) if counts else 0

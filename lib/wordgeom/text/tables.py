"""The one reader of tables: their rows, their header and their columns, as people save them.

Corpora, benchmarks and vectors differ only in which names of columns they know.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from wordgeom.errors import WordgeomError, notify, suggestion
from wordgeom.text.words import word_spans

DELIMITERS = ("\t", ";", ",", "|")
ROWS_TO_JUDGE_BY = 500
NUMBER = re.compile(r"[-+−]?((\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?)", re.ASCII | re.IGNORECASE)
TEXT_NAME = re.compile(
    r"(?:# )?(text|sentence|sent|content|body|paragraph|utterance)s?[ _]?[\dab]?"
)

_TITLE_ROWS = 10
_EXCELS_HINT = re.compile(r"sep=(.)\n")
_FIGURE = re.compile(r"[-+−]?[\d.,/:\s-]*\d(%|e[-+]?\d+)?", re.IGNORECASE)  # a date too
_NAME = re.compile(r"(?!(n/?a|nan|null|none|inf|infinity)$)[^\W\d](?!.*\d[.,]\d).*", re.IGNORECASE)
_INDEX_NAME = re.compile(r"|(.*[ _])?(id|idx|index|row|no\.?|number)|#|unnamed: [\d.]+|level_\d")
_NUMBERED_NAME = re.compile(r"(?:v|x|f|_?c|col|column|field|var)[ _]?(\d+)")


class Row(NamedTuple):
    line: int
    cells: list[str]


class Table(NamedTuple):
    header: list[str] | None
    rows: list[Row]
    unit: str = "line"  # what a row's number counts

    @property
    def width(self) -> int:
        return len(self.header) if self.header else usual_width(self.rows)

    def cells(self, column: int) -> list[str]:
        """Return a sample of a column's cells that are not empty."""
        some = (row.cells for row in self.rows[:ROWS_TO_JUDGE_BY])
        return [cells[column] for cells in some if column < len(cells) and cells[column]]

    def label(self, column: int) -> str:
        """Name a column as its user would: by its header, or else by its number from 1."""
        return (self.header and self.header[column]) or str(column + 1)

    def column(self, name: str, wanted: str) -> int:
        """Find a column of the file `name`. A number is a column's name if one has it."""
        names = self.header or []
        matches = [i for i, cell in enumerate(names) if cell == wanted]
        matches = matches or [i for i, cell in enumerate(names) if fold(cell) == fold(wanted)]
        if len(matches) > 1:
            raise WordgeomError(f"{name} has several columns called {wanted!r}; give its number")
        if matches:
            return matches[0]
        if wanted.strip().isdecimal() and 1 <= int(wanted) <= self.width:
            return int(wanted) - 1
        known = [self.label(column) for column in range(self.width)]
        raise WordgeomError(f"{name} has no column {wanted!r}{suggestion(wanted, known)}")


def rows_of(text: str, delimiter: str | None) -> Iterator[Row]:
    """Cut text into rows, and skip the empty ones. None is one column, and " " any white space.

    The csv module lets an unpaired quote swallow the following lines. Here a quote counts only
    if its partner ends a cell, and in TSV only if no tab lies between the two.
    """
    ends = (" \t" if delimiter == " " else re.escape(delimiter or "")) + r"\n"
    inside = {"\t": r'[^"\t]', " ": r'[^"\n]'}.get(delimiter or "", r'[^"]')
    lead, tail = (r"[ \t]*", "") if delimiter == " " else (" *", " *")
    cell = re.compile(rf'{lead}(?:"((?:{inside}++|"")*+)"{tail}|([^{ends}]*))([{ends}]|\Z)')
    cells: list[str] = []
    line = first_line = 1
    for match in cell.finditer(_EXCELS_HINT.sub("\n", text[:6]) + text[6:]):
        quoted, plain, end = match.groups()
        if plain != "" or delimiter != " ":
            cells.append(plain.strip() if quoted is None else quoted.replace('""', '"').strip())
        line += match[0].count("\n")
        if end in ("\n", ""):
            if any(cells):
                yield Row(first_line, cells)
            cells, first_line = [], line


def find_delimiter(text: str, candidates: Sequence[str] = DELIMITERS) -> str | None:
    """Find the one that cuts nearly every row, and most evenly. None is a single column."""
    if hint := _EXCELS_HINT.match(text):
        return hint[1]
    best, best_score = None, 0.0
    for delimiter in candidates:
        widths = [len(row.cells) for row in islice(rows_of(text, delimiter), ROWS_TO_JUDGE_BY)]
        cut = [width for width in widths if width > 1]
        titles = widths.index(cut[0]) if cut else 0
        if not cut or titles > min(_TITLE_ROWS, len(cut)) or len(cut) < 0.8 * len(widths[titles:]):
            continue
        score = Counter(cut).most_common(1)[0][1] / len(widths)
        if score > best_score:
            best, best_score = delimiter, score
    return best


def with_header(name: str, rows: list[Row], is_familiar: Callable[[list[str]], bool]) -> Table:
    """Find the header, if there is one, and skip any titles above the table.

    A header has names that the caller knows, or numbers its columns, or differs in kind from what
    stands below it. A row that could as well be data is refused.
    """
    width, top = usual_width(rows), rows[:_TITLE_ROWS]
    fitting = [i for i, row in enumerate(top) if not _is_title(row.cells, width)] or [0]
    if width == 1:  # below running text, a line such as "content" is text
        fitting = [i for i in fitting if not i or top[i].line > top[i - 1].line + 1]
    header = next((i for i in fitting if is_familiar(top[i].cells)), None)
    if header is None:
        full = (i for i in fitting if len(top[i].cells) >= width - _has_row_names(rows[i + 1 :]))
        first = next(full, fitting[0])
        header = first if _names_the_columns(name, rows[first], rows[first + 1 :]) else None
        if header is not None and _has_two_headers(rows[first + 1 :]):
            header += 1
    if titles := rows[: fitting[0] if header is None else header]:
        lines = f"lines {titles[0].line} to" if len(titles) > 1 else "line"
        notify(f"skipping {lines} {titles[-1].line} of {name} as a title")
    if header is None:
        return Table(None, rows[fitting[0] :])
    names, body = rows[header].cells, rows[header + 1 :]
    notify(f"reading line {rows[header].line} of {name} as its header: {','.join(names)!r:.60}")
    body = [row for row in body if row.cells != names]  # joined exports repeat their header
    if len(names) == usual_width(body) - 1 and _has_row_names(body) and body[0].cells[-1]:
        names = ["", *names]  # R names no column for its row numbers
    return Table(names, body)


def _is_title(cells: list[str], width: int) -> bool:
    alone = sum(map(bool, cells)) == 1 and bool(cells[0])
    return width > 1 and alone and not (width == 2 and _FIGURE.fullmatch(cells[0]))


def _has_row_names(rows: list[Row]) -> bool:
    firsts = [row.cells[0] for row in rows[:ROWS_TO_JUDGE_BY]]
    return len(set(firsts)) == len(firsts) and not any(map(is_prose, firsts))


def _has_two_headers(below: list[Row]) -> bool:
    """Tell whether the next row has names above numbers too, as a survey's export does."""
    if len(below) < 3 or not all(_NAME.fullmatch(cell) for cell in below[0].cells):
        return False
    columns = zip(*(row.cells for row in below[1:_TITLE_ROWS]), strict=False)
    return sum(all(map(_FIGURE.fullmatch, cells)) for cells in columns) > 1


def _names_the_columns(name: str, row: Row, below: list[Row]) -> bool:
    if numbers_the_columns(row.cells):
        return True
    if not below or any(_FIGURE.fullmatch(cell) or is_prose(cell) for cell in row.cells):
        return False
    table = Table(None, [one for one in below[:ROWS_TO_JUDGE_BY] if one.cells != row.cells])
    names = [""] * (table.width - len(row.cells)) + row.cells
    columns = [(cell, table.cells(column)) for column, cell in enumerate(names)]
    columns = [(cell, cells) for cell, cells in columns if cells and _NAME.fullmatch(cell)]
    if any(_share(_FIGURE.fullmatch, cells) > 0.5 for _, cells in columns):
        return True
    if any(cell in cells for cell, cells in columns):  # a label comes again, and a name does not
        return False
    if not row.cells[0] and all(row.cells[1:]):  # pandas names no column for its index
        return True
    for cell, cells in columns:
        uses = Counter(cells)
        repeated = sum(count for count in uses.values() if count > 1) / len(cells)
        if repeated > 0.9 or _share(is_prose, cells) > (0.95 if " " in cell else 0.5):
            return True
    if any(_share(is_prose, cells) for _, cells in columns):
        raise WordgeomError(
            f"line {row.line} of {name}, {','.join(row.cells)!r:.60}, could be a header or data. "
            "If it is a header, call the text's column `text`; if not, put such a header above it."
        )
    return False


def numbers_the_columns(cells: list[str]) -> bool:
    """Tell whether these are pandas' 0, 1, 2 or R's V1, V2, V3, perhaps beside an index's name."""
    lettered = [match[1] for cell in cells if (match := _NUMBERED_NAME.fullmatch(fold(cell)))]
    numbers = [as_whole(cell) for cell in cells if _FIGURE.fullmatch(cell)]
    names = [cell for cell in cells if not _FIGURE.fullmatch(cell)]
    if len(lettered) > 2 and counts_up(lettered):
        return True
    if len(numbers) > 2 and numbers[0] == "0" and counts_up(numbers):
        return not any(map(is_prose, names))
    # `0,cat,1` is a row of data.
    return rises(numbers) and all(map(names_an_index, cells[: len(names)]))


def _share(test: Callable[[str], object], cells: list[str]) -> float:
    return sum(bool(test(cell)) for cell in cells) / len(cells)


def usual_width(rows: list[Row]) -> int:
    widths = Counter(len(row.cells) for row in rows[:ROWS_TO_JUDGE_BY])
    return max(widths, key=lambda width: (widths[width], width), default=0)


def is_prose(cell: str) -> bool:
    """Tell whether a cell is too long to be a name, or ends as a sentence does."""
    start = cell[:200].encode(errors="replace").decode()  # a file's bytes may not be UTF-8
    is_long = len(word_spans(start, "unicode")) > 3 and not _FIGURE.fullmatch(cell)
    return is_long or (cell.endswith(tuple(".!?。")) and not names_an_index(cell))


def names_text(name: str) -> bool:
    return bool(TEXT_NAME.fullmatch(fold(name)))


def names_an_index(name: str) -> bool:
    return bool(_INDEX_NAME.fullmatch(fold(name)))


def counts_up(cells: Sequence[str]) -> bool:
    """Tell whether these are the whole numbers in order, from 0 or from 1."""
    return any(all(cell == str(n) for n, cell in enumerate(cells, first)) for first in (0, 1))


def rises(cells: Sequence[str]) -> bool:
    """Tell whether these are whole numbers in rising order, as some columns' names are."""
    whole = all(re.fullmatch(r"\d{1,6}", cell) for cell in cells)
    return bool(cells) and whole and all(int(a) < int(b) for a, b in pairwise(cells))


def as_whole(cell: str) -> str:
    """Turn `2.0` or `2e+00` into `2`, which a header's number was before it joined floats."""
    return f"{as_number(cell):g}" if NUMBER.fullmatch(cell) and not cell.isdigit() else cell


def as_number(cell: str) -> float:
    return float(cell.replace(",", ".").replace("−", "-"))


def fold(name: str) -> str:
    """Give a column's name the form in which names are compared."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())

"""The texts of a user's corpus file: plain lines, a table, or JSON."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice, product
from pathlib import Path

from wordgeom.errors import WordgeomError, notify
from wordgeom.text.files import read_lines, read_text, suffix_of
from wordgeom.text.json_tables import JSON_SUFFIXES, NESTED, json_table, starts_like_json
from wordgeom.text.tables import (
    Table,
    counts_up,
    find_delimiter,
    names_an_index,
    names_text,
    numbers_the_columns,
    rows_of,
    split_header,
    text_columns,
)

MAX_LINE_CHARACTERS = 1_000_000

_TABLES = {".csv", ".tsv", ".tab"}
_DELIMITER_HINT = re.compile(r"sep=(.)\n")  # Excel's own note
_LINES_TO_JUDGE_BY = 2000


def read_texts(path: Path, column: str | None, encoding: str | None) -> list[str]:
    text = read_text(path, encoding)
    if not text.strip():
        raise WordgeomError(f"{path} is empty")
    suffix = suffix_of(path)
    if suffix in JSON_SUFFIXES or starts_like_json(text, arrays=False):
        return _from_json(path, json_table(path, text, suffix in {".jsonl", ".ndjson"}), column)
    lines = list(_not_too_long(path, text.split("\n")))
    if _is_plain(path, lines[:_LINES_TO_JUDGE_BY], column):
        return list(_plain_lines(path, lines))
    if hint := _DELIMITER_HINT.match(text):
        return _from_table(path, text[hint.end() - 1 :], hint[1], column)
    tabs = None if suffix == ".csv" else find_delimiter(text, ("\t",))
    return _from_table(path, text, tabs or find_delimiter(text), column)


def stream_texts(path: Path, column: str | None, encoding: str | None) -> Iterator[str]:
    """The same texts. Plain lines may be of any number; a table is still read whole."""
    lines = read_lines(path, encoding, MAX_LINE_CHARACTERS)
    first = list(islice(lines, _LINES_TO_JUDGE_BY))
    blank = len(first) < _LINES_TO_JUDGE_BY and not any(map(str.strip, first))
    if not blank and _is_plain(path, first, column):
        return _plain_lines(path, _not_too_long(path, chain(first, lines)))
    return iter(read_texts(path, column, encoding))


def _is_plain(path: Path, lines: list[str], column: str | None) -> bool:
    start = "\n".join(lines)
    if column or suffix_of(path) in JSON_SUFFIXES | _TABLES:
        return False
    if starts_like_json(start, arrays=False) or _DELIMITER_HINT.match(start):
        return False
    # Excel's "Unicode text" is a table called .txt. A tab that only indents a line is not one.
    return not find_delimiter("\n".join(map(str.strip, lines)), ("\t",)) and not _is_csv(start)


def _is_csv(start: str) -> bool:
    """Prose has commas too, so it takes a header or a count of the rows to show a table."""
    if not (delimiter := find_delimiter(start, (",", ";", "|"))):
        return False
    header, *rows = (row.cells for row in islice(rows_of(start, delimiter), 20))
    if not rows or any(len(cells) != len(header) for cells in rows):
        return False
    firsts = [cells[0] for cells in rows]
    indexed = names_an_index(header[0]) and all(map(str.isdigit, firsts))
    counted = len(rows) > 1 and header[0] == "0" and counts_up(["0", *firsts])
    return indexed or counted or any(map(names_text, header)) or numbers_the_columns(header)


def _plain_lines(path: Path, lines: Iterable[str]) -> Iterator[str]:
    lines = iter(lines)
    first = next(lines)
    if _is_lone_header(first):
        notify(
            f"reading line 1 of {path.name}, {first.strip()!r}, as text. "
            "If it is a header, name the file .csv."
        )
    return chain([first], lines)


def _is_lone_header(line: str) -> bool:
    return names_text(line) or line.strip() == "0"


def _not_too_long(path: Path, lines: Iterable[str]) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise WordgeomError(
                f"line {number} of {path} is longer than the limit of {MAX_LINE_CHARACTERS:,} "
                "characters. Put one sentence or paragraph on each line."
            )
        yield line


def _from_table(path: Path, text: str, delimiter: str | None, column: str | None) -> list[str]:
    rows = list(rows_of(text, delimiter))
    if len(rows) > 1 and len(rows[0].cells) == 1 and _is_lone_header(rows[0].cells[0]):
        second = rows[1].cells
        if delimiter != "\t" and not second[0].isdigit() and not any(map(names_text, second)):
            rows = list(rows_of(text, None))  # the commas are the text's own
    header, rows, _ = split_header(path.name, rows, column) if rows else Table(None, [])
    if not rows:
        raise WordgeomError(f"{path} has no rows of text")
    usual = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    if header and usual == len(header) + 1 and rows[0].cells[0].isdigit() and rows[0].cells[-1]:
        header = ["", *header]  # R names no column for its row numbers
    width = len(header) if header else usual
    for line, cells in rows:
        if any(cells[width:]):
            advice = "Remove the tabs from" if delimiter == "\t" else "Put quotes around"
            raise WordgeomError(
                f"line {line} of {path} has {len(cells)} cells where the table has {width}. "
                f"{advice} its text; or, if the file is no table, name it .txt."
            )
    chosen = text_columns(path.name, header, rows, column)
    rows = [row for row in rows if row.cells != header]  # joined exports repeat their header
    if spanning := [line for line, cells in rows if any("\n" in cell for cell in cells)]:
        notify(
            f"{path.name} has quoted cells that span lines ({len(spanning):,}, the first at line "
            f"{spanning[0]}). Each is read as one text; if every line is a text of its own, "
            "save the texts alone as .txt."
        )
    return [cells[i] for _, cells in rows for i in chosen if i < len(cells)]


def _from_json(path: Path, table: Table, column: str | None) -> list[str]:
    header, rows, unit = table
    if not header:
        raise WordgeomError(f"{path} holds no text")
    texts = []
    for (number, cells), index in product(rows, text_columns(path.name, header, rows, column)):
        where = f"{header[index]!r} in {unit} {number} of {path}"
        if cells[index] == NESTED:
            raise WordgeomError(f"{where} is a list or an object, not text")
        if len(cells[index]) > MAX_LINE_CHARACTERS:
            raise WordgeomError(
                f"{where} is longer than the limit of {MAX_LINE_CHARACTERS:,} characters"
            )
        if re.search("[\ud800-\udfff]", cells[index]):
            raise WordgeomError(f"{where} holds half of a Unicode character (a lone surrogate)")
        texts.append(cells[index])
    return texts

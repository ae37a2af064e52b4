"""The texts of a user's corpus file: plain lines, a table, or JSON Lines."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice, product
from pathlib import Path
from typing import Any

from wordgeom.errors import WordgeomError
from wordgeom.text.files import read_lines, read_text
from wordgeom.text.tables import Row, find_delimiter, rows_of, split_header, text_columns

MAX_LINE_CHARACTERS = 1_000_000

_PACKED = {".gz", ".bz2", ".xz"}
_JSON = {".jsonl", ".ndjson", ".json"}
_TABLES = {".csv", ".tsv", ".tab"}
_JSON_OBJECT = re.compile(r'\s*\{\s*"[^"\n]*"\s*:')
_DELIMITER_HINT = re.compile(r"sep=(.)\n")  # Excel's own note
_LINES_TO_JUDGE_BY = 2000
_NESTED = "\0"  # stands for a JSON list or object; read_text lets no NUL through


def read_texts(path: Path, column: str | None, encoding: str | None) -> list[str]:
    text = read_text(path, encoding)
    if not text.strip():
        raise WordgeomError(f"{path} is empty")
    suffix = _suffix(path)
    if suffix in _JSON and text.lstrip().startswith("["):
        return _from_json(path, list(enumerate(_parse(path, text, 0), 1)), column, "item")
    lines = list(_not_too_long(path, text.split("\n")))
    if _is_plain(path, lines[:_LINES_TO_JUDGE_BY], column):
        return lines
    if suffix in _JSON or _JSON_OBJECT.match(text):
        records = [
            (n, _parse(path, line, n - 1)) for n, line in enumerate(lines, 1) if line.strip()
        ]
        return _from_json(path, records, column, "line")
    if hint := _DELIMITER_HINT.match(text):
        return _from_table(path, text[hint.end() - 1 :], hint[1], column)
    if suffix in _TABLES or column:
        delimiter = find_delimiter(text, ("\t",) if suffix in {".tsv", ".tab"} else ())
        return _from_table(path, text, delimiter or find_delimiter(text), column)
    return _from_table(path, text, "\t", column)


def stream_texts(path: Path, column: str | None, encoding: str | None) -> Iterator[str]:
    """The same texts. Plain lines may be of any number; a table is still read whole."""
    lines = read_lines(path, encoding, MAX_LINE_CHARACTERS)
    first = list(islice(lines, _LINES_TO_JUDGE_BY))
    if _is_plain(path, first, column):
        return _not_too_long(path, chain(first, lines))
    return iter(read_texts(path, column, encoding))


def _suffix(path: Path) -> str:
    return (Path(path.stem) if path.suffix.lower() in _PACKED else path).suffix.lower()


def _is_plain(path: Path, lines: list[str], column: str | None) -> bool:
    start = "\n".join(lines)
    if column or _suffix(path) in _JSON | _TABLES:
        return False
    if _JSON_OBJECT.match(start) or _DELIMITER_HINT.match(start):
        return False
    # Excel's "Unicode text" is a table called .txt. A tab that only indents a line is not one.
    return not find_delimiter("\n".join(map(str.strip, lines)), ("\t",))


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
    header, rows = split_header(rows, column) if rows else (None, [])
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
    return [cells[i] for _, cells in rows for i in chosen if i < len(cells)]


def _parse(path: Path, text: str, lines_before: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise WordgeomError(
            f"line {lines_before + error.lineno} of {path} is not JSON ({error.msg}). "
            "JSON Lines has one whole object on each line."
        ) from error


def _from_json(
    path: Path, records: list[tuple[int, Any]], column: str | None, unit: str
) -> list[str]:
    objects = [
        (n, record if isinstance(record, dict) else {"text": record}) for n, record in records
    ]
    header = list(dict.fromkeys(key for _, record in objects for key in record))
    if not header:
        raise WordgeomError(f"{path} holds no text")
    rows = [Row(n, [_cell(record.get(key)) for key in header]) for n, record in objects]
    texts = []
    for (number, cells), index in product(rows, text_columns(path.name, header, rows, column)):
        where = f"{header[index]!r} in {unit} {number} of {path}"
        if cells[index] == _NESTED:
            raise WordgeomError(f"{where} is a list or an object, not text")
        if re.search("[\ud800-\udfff]", cells[index]):
            raise WordgeomError(f"{where} holds half of a Unicode character (a lone surrogate)")
        texts.append(cells[index])
    return texts


def _cell(value: Any) -> str:
    if isinstance(value, list | dict):
        return _NESTED
    missing = value is None or value != value  # pandas writes NaN for a missing text
    return "" if missing else str(value)

"""Records as a table: a data frame, JSON Lines, and every orient of pandas' `to_json()`."""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from wordgeom.errors import WordgeomError, notify
from wordgeom.text.annotated import is_chat
from wordgeom.text.tables import NUMBER, Row, Table, names_text

NESTED = "\0"  # starts what stands for a list or an object; read_text lets no NUL through
JSON_SUFFIXES = {".jsonl", ".ndjson", ".json"}

_OBJECT = re.compile(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:')
_ARRAY = re.compile(r'\s*\[\s*(\[\s*)?("[^"\n]*"|[-\d.e]+)\s*,')
_ROW_LABEL = re.compile(r"-?\d[\d.:TZ+-]*")  # a number or a time
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str)  # numbers stay as they were written


class Cell(str):
    """What stands in a table for a list, an object or a number, with the `value` itself."""

    value: Any


def starts_like_json(text: str, arrays: bool = True) -> bool:
    """Tell whether a text starts as JSON does.

    Without `arrays`, only objects count, since a line of prose may start with a bracket.
    """
    return bool(_OBJECT.match(text) or (arrays and _ARRAY.match(text)))


def json_table(path: Path, text: str, one_a_line: bool = False, width: int = 1) -> Table:
    """Read JSON as a table.

    `one_a_line` says that a lone object is a record, even if it holds a list.

    `width` is the likeliest number of columns, for a file where nothing else tells them from rows.
    """
    first, end = _parse(path, text, 0)
    if text[end:].strip():
        lines = [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
        return _table([(n, _whole_line(path, line, n)) for n, line in lines], "line")
    return _table(list(enumerate(_records(path, first, one_a_line, width), 1)), "item")


def frame_table(frame: Any) -> Table:
    """Read a data frame, or one of `datasets` or Arrow, as a table."""
    frame = frame.to_pandas() if hasattr(frame, "to_pandas") else frame
    if any(frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    values = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    rows = [Row(number, list(map(_cell, cells))) for number, cells in enumerate(values, 1)]
    return Table(list(map(str, frame.columns)), rows, "row")


def _parse(path: Path, text: str, lines_before: int) -> tuple[Any, int]:
    """Return the first value, and where it ends."""
    try:
        return _DECODER.raw_decode(text, len(text) - len(text.lstrip()))
    except json.JSONDecodeError as error:
        raise _not_json(path, lines_before + error.lineno, error.msg) from error
    except RecursionError as error:
        raise WordgeomError(
            f"the JSON in {path} is nested beyond the limit of about "
            f"{sys.getrecursionlimit():,} levels"
        ) from error


def _whole_line(path: Path, line: str, number: int) -> Any:
    value, end = _parse(path, line, number - 1)
    if line[end:].strip():
        raise _not_json(path, number, "Extra data")
    return value


def _not_json(path: Path, line: int, fault: str) -> WordgeomError:
    return WordgeomError(
        f"line {line} of {path} is not JSON ({fault}). "
        "The file must be one JSON value, or have a whole one on each line."
    )


def _records(path: Path, value: Any, one_a_line: bool, width: int) -> list[Any]:
    if is_chat(value):
        return [value]
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    lists = {key: items for key, items in value.items() if isinstance(items, list)}
    if "columns" in lists and "data" in lists:  # orient="split"
        return _named(path, lists["columns"], lists["data"])
    if value and all(isinstance(inner, dict) for inner in value.values()):
        return _from_two_levels(path, value, width)
    if value and all(map(_ROW_LABEL.fullmatch, value)) and not lists:  # a Series
        return list(value.values())
    if "data" in lists and not any(map(names_text, value)):  # orient="table", a split Series
        return lists["data"]
    others = {key: item for key, item in value.items() if key not in lists}
    if one_a_line or any(map(names_text, others)) or len(str(others)) >= len(str(lists)):
        return [value]  # one record, and any list is a detail of it
    if len(lists) == 1:
        ((key, items),) = lists.items()
        notify(f"reading the list {key!r:.60} of {path.name}")
        return [item if isinstance(item, dict | list) else {key: item} for item in items]
    if len(set(map(len, lists.values()))) > 1:
        raise WordgeomError(
            f"{path} holds lists of different lengths ({', '.join(lists)[:200]}), "
            "which make no table. Save the one that you want alone."
        )
    return _named(path, list(lists), map(list, zip(*lists.values(), strict=True)))


def _named(path: Path, names: list[Any], rows: Iterable[Any]) -> list[Any]:
    keys, rows = list(map(str, names)), list(rows)
    if len(set(keys)) < len(keys):
        raise WordgeomError(f"{path} has several columns of the same name")
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list) or len(row) != len(keys):
            raise WordgeomError(f"item {number} of {path} does not fit its {len(keys)} columns")
    return [dict(zip(keys, row, strict=True)) for row in rows]


def _from_two_levels(path: Path, outer: dict[str, dict[str, Any]], width: int) -> list[Any]:
    """Read pandas' orient "columns" or "index", which differ in the level that holds rows."""
    inner: dict[str, dict[str, Any]] = {}
    for key, values in outer.items():
        for other, value in values.items():
            inner.setdefault(other, {})[key] = value

    def fit_as_columns(columns: dict[str, dict[str, Any]]) -> tuple[bool, bool, float, int]:
        kinds = [
            {bool(NUMBER.fullmatch(_cell(v))) for v in c.values() if v} for c in columns.values()
        ]
        named = not all(map(_ROW_LABEL.fullmatch, columns))
        mixed = sum(len(kind) > 1 for kind in kinds) / max(1, len(kinds))
        return any(map(names_text, columns)), named, -mixed, -abs(len(columns) - width)

    by_column, by_row = fit_as_columns(outer), fit_as_columns(inner)
    return list((inner if by_column >= by_row else outer).values())


def _table(records: list[tuple[int, Any]], unit: str) -> Table:
    objects = [(number, _as_object(record)) for number, record in records]
    header = list(dict.fromkeys(key for _, record in objects for key in record))
    rows = [Row(n, [_cell(record.get(key)) for key in header]) for n, record in objects]
    return Table(header, rows, unit)


def _as_object(record: Any) -> dict[str, Any]:
    if is_chat(record):
        return {"messages": record}
    if isinstance(record, list):  # its columns are counted from 1, as in a file with no header
        return {str(number): value for number, value in enumerate(record, 1)}
    return record if isinstance(record, dict) else {"text": record}


def _cell(value: Any) -> str:
    value = value.tolist() if hasattr(value, "tolist") else value  # Arrow gives lists as arrays
    value = list(value) if isinstance(value, tuple) else value
    if isinstance(value, str):
        return value
    if value is None or value != value:  # pandas writes NaN for a missing text
        return ""
    is_nested = isinstance(value, list | dict)
    cell = Cell(NESTED + " ".join(_strings_in(value)) if is_nested else value)
    cell.value = value
    return cell


def _strings_in(value: Any, depth: int = 4) -> Iterator[str]:
    """Give some of a list's or an object's text, which shows whether it is the corpus."""
    if isinstance(value, str):
        yield value[:200]
    elif isinstance(value, list | dict) and depth:
        for item in islice(value.values() if isinstance(value, dict) else value, 5):
            yield from _strings_in(item, depth - 1)

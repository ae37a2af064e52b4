"""The texts of a user's corpus file: plain lines, a table, JSON, Parquet or a treebank."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice, pairwise, product
from pathlib import Path
from statistics import mean, quantiles

import pandas as pd

from wordgeom.errors import WordgeomError, first_line, flag, notify
from wordgeom.text.annotated import Tags, from_list, require_text, with_columns
from wordgeom.text.files import read_lines, read_text, suffix_of
from wordgeom.text.json_tables import (
    JSON_SUFFIXES,
    NESTED,
    frame_table,
    json_table,
    starts_like_json,
)
from wordgeom.text.tables import (
    NUMBER,
    TEXT_NAME,
    Table,
    counts_up,
    find_delimiter,
    fold,
    is_prose,
    names_an_index,
    names_text,
    numbers_the_columns,
    rows_of,
    with_header,
)
from wordgeom.text.treebanks import FIRST_WORD, read_treebank
from wordgeom.text.words import has_unspaced_script, words_of

MAX_LINE_CHARACTERS = 1_000_000

_TABLES = {".csv", ".tsv", ".tab"}
_LINES_TO_JUDGE_BY = 2000
_PARAGRAPH = 5000  # characters, into which `train` cuts a line that is longer than the limit
_LONGEST_LABEL = 4  # words
_PRINTED_LIST = re.compile(r"""\[\{?['"].*['"]\}?\]""", re.DOTALL)
_TAG = re.compile(r"[BIES]-\S+|[A-Z][A-Z\d$:|+-]*|[_.,:;$#()`'\"-]+")


def read_texts(path: Path, column: str | None, encoding: str | None) -> list[str]:
    if path.suffix.lower() == ".parquet":
        return texts_of_records(str(path), frame_table(_read_parquet(path)), column)
    text = read_text(path, encoding)
    if not text.strip():
        raise WordgeomError(f"{path} is empty")
    suffix = suffix_of(path)
    if suffix in JSON_SUFFIXES or starts_like_json(text, arrays=False):
        table = json_table(path, text, suffix in {".jsonl", ".ndjson"})
        return texts_of_records(str(path), table, column)
    lines = text.split("\n")
    for number, line in enumerate(lines, 1):
        _require_short(line, f"line {number} of {path}")
    start = lines[:_LINES_TO_JUDGE_BY]
    if suffix == ".conllu":
        return read_treebank(path, text)
    if not column and _is_one_word_a_line(start):
        return _from_treebank(path, text)
    if _is_plain(path, start, column):
        return list(_unwrapped(lines)) if _is_wrapped(start) else lines
    tabs = None if suffix == ".csv" else find_delimiter(text, "\t")
    return _from_table(path, text, tabs or find_delimiter(text), column)


def stream_texts(path: Path, column: str | None, encoding: str | None) -> Iterator[str]:
    """Give the same texts. Plain lines may be of any number and length; a table is read whole."""
    if suffix_of(path) in (".parquet", ".conllu"):
        return iter(read_texts(path, column, encoding))
    lines = read_lines(path, encoding, MAX_LINE_CHARACTERS)
    start, size = [], 0
    for line in islice(lines, _LINES_TO_JUDGE_BY):
        start.append(line)
        if (size := size + len(line)) > MAX_LINE_CHARACTERS:
            break
    blank = len(start) < _LINES_TO_JUDGE_BY and not any(map(str.strip, start))
    if blank or _is_one_word_a_line(start) or not _is_plain(path, start, column):
        return iter(read_texts(path, column, encoding))
    whole = _unwrapped(chain(start, lines)) if _is_wrapped(start) else chain(start, lines)
    return chain.from_iterable(map(_in_paragraphs, whole))


def _in_paragraphs(line: str) -> list[str]:
    is_long = len(line) > MAX_LINE_CHARACTERS
    return textwrap.wrap(line, _PARAGRAPH, break_on_hyphens=False) if is_long else [line]


def _require_short(text: str, where: str) -> None:
    if len(text) > MAX_LINE_CHARACTERS:
        raise WordgeomError(
            f"{where} is longer than the limit of {MAX_LINE_CHARACTERS:,} characters. "
            "Put one sentence or paragraph on each line."
        )


def _is_plain(path: Path, lines: list[str], column: str | None) -> bool:
    start = "\n".join(lines)
    if column or suffix_of(path) in JSON_SUFFIXES | _TABLES or start.startswith("sep="):
        return False
    if starts_like_json(start, arrays=False) or names_text(lines[0]) or lines[0] == "0":
        return False
    # Excel's "Unicode text" is a table called .txt. A tab that only indents a line is not one.
    return not find_delimiter("\n".join(map(str.strip, lines)), "\t") and not _is_csv(start)


def _is_csv(start: str) -> bool:
    """Look for a header or a count of the rows. Prose has commas too, but a space after each."""
    if not (delimiter := find_delimiter(start, ",;|")):
        return False
    header, *rows = (row.cells for row in islice(rows_of(start, delimiter), 20))
    if not rows or any(len(cells) != len(header) for cells in rows):
        return False
    firsts = [cells[0] for cells in rows]
    indexed = names_an_index(header[0]) and all(map(str.isdigit, firsts))
    counted = len(rows) > 1 and header[0] == "0" and counts_up(["0", *firsts])
    is_spaced = f"{delimiter} " in start.lstrip().partition("\n")[0]
    named = any(map(names_text, header)) and not is_spaced
    return indexed or counted or named or numbers_the_columns(header)


def _is_wrapped(lines: list[str]) -> bool:
    """Tell whether lines of one width break off in mid-sentence, and hold the ends of others."""
    broken = [line for line, after in pairwise(lines) if line and after[:1].islower()]
    if len(broken) < 2 or len(broken) < sum(map(bool, lines)) / 3:
        return False
    shortest, *_, longest = quantiles(map(len, broken), n=10, method="inclusive")
    has_ends = sum(bool(re.search(r"[.!?][\"”]? +[\"“]?[A-Z]", line)) for line in lines)
    return longest >= 30 and longest - shortest < 15 and has_ends > len(broken) / 10


def _unwrapped(lines: Iterable[str]) -> Iterator[str]:
    """Join lines into paragraphs, which blank lines part."""
    paragraph: list[str] = []
    for line in chain(lines, [""]):
        paragraph.append(line.strip())
        if not line.strip() or (len(paragraph) > 1000 and is_prose(line[-2:])):
            yield " ".join(paragraph).strip()
            paragraph = []


def _is_one_word_a_line(lines: list[str]) -> bool:
    """Tell whether these are CoNLL's lines: a word and its tags, in blocks that are sentences."""
    rows = [line.split() for line in lines if line.strip() and not line.startswith("#")]
    if not rows or FIRST_WORD.search("\n".join(lines)):
        return bool(rows)
    tagged = [row for row in rows if len(row) == len(rows[-1]) > 1 and _TAG.fullmatch(row[-1])]
    ends_in_a_word = any(re.search("[a-z]", row[0]) for row in tagged)
    few_words = all(sum(not _TAG.fullmatch(cell) for cell in row) <= 3 for row in tagged)
    return len(rows) > 2 and len(tagged) > 0.95 * len(rows) and ends_in_a_word and few_words


def _from_treebank(path: Path, text: str) -> list[str]:
    if not FIRST_WORD.search(text):
        raise WordgeomError(
            f"{path} has a word and its tags on each line, but of the CoNLL formats only CoNLL-U "
            "is read. Save the sentences one to a line, or give lists of tokens in Python."
        )
    return read_treebank(path, text)


def _read_parquet(path: Path) -> pd.DataFrame:
    try:
        return pd.read_parquet(path)
    except ValueError as error:
        raise WordgeomError(f"{path} cannot be read as Parquet: {first_line(error)}") from error


def _from_table(path: Path, text: str, delimiter: str | None, column: str | None) -> list[str]:
    rows = list(rows_of(text, delimiter))
    is_familiar = partial(_is_familiar, column)
    if len(rows) > 1 and delimiter != "\t" and len(rows[0].cells) == 1:
        names_one = is_familiar(rows[0].cells) or rows[0].cells == ["0"]
        if names_one and not rows[1].cells[0].isdigit() and not is_familiar(rows[1].cells):
            rows = list(rows_of(text, None))  # the commas are the text's own
    table = with_header(path.name, rows, is_familiar) if rows else Table(None, [])
    if not table.rows:
        raise WordgeomError(f"{path} has no rows of text")
    width = table.width
    for line, cells in table.rows:
        if any(cells[width:]):
            advice = "Remove the tabs from" if delimiter == "\t" else "Put quotes around"
            raise WordgeomError(
                f"line {line} of {path} has {len(cells)} cells where the table has {width}. "
                f"{advice} its text; or, if the file is no table, name it .txt."
            )
    chosen = _text_columns(path.name, table, column)
    _require_no_printed_lists(path.name, table, chosen)
    return [
        with_columns(cells[i], _other_cells(table, cells, chosen))
        for _, cells in table.rows
        for i in chosen
        if i < len(cells)
    ]


def texts_of_records(name: str, table: Table, column: str | None) -> list[str]:
    """Give the texts of JSON or of a data frame, where a cell may list tokens or messages."""
    if not table.header or not table.rows:
        raise WordgeomError(f"{name} holds no text")
    texts, chosen = [], _text_columns(Path(name).name, table, column)
    _require_no_printed_lists(name, table, chosen)
    tagged = {index: _tags_of(table, index, chosen) for index in chosen}
    for (number, cells), index in product(table.rows, chosen):
        where = f"{table.header[index]!r} in {table.unit} {number} of {name}"
        value, others = getattr(cells[index], "value", None), _other_cells(table, cells, chosen)
        if isinstance(value, dict | bytes):
            raise WordgeomError(
                f"{where} is {'an object' if isinstance(value, dict) else 'bytes'}, not text. Save "
                f"its text alone, or name another column with {flag('column')}."
            )
        if isinstance(value, list):
            texts.append(from_list(value, where, others, tagged[index]))
        else:
            require_text(cells[index], where)
            texts.append(with_columns(str(cells[index]), others))
        _require_short(texts[-1], where)
    return texts


def _require_no_printed_lists(name: str, table: Table, chosen: list[int]) -> None:
    """Refuse what CSV makes of lists of tokens or messages, which would be read as prose."""
    for index in chosen:
        cells = table.cells(index)
        lists = list(filter(_PRINTED_LIST.fullmatch, cells))
        if len(lists) > len(cells) / 2:
            raise WordgeomError(
                f"column {table.label(index)} of {name} holds lists that were saved as text, such "
                f"as {lists[0][:40]}. Save the table as Parquet or JSON Lines, which keep lists."
            )


def _tags_of(table: Table, tokens: int, chosen: list[int]) -> list[str]:
    """Name the columns that in most rows list as many values as the column of tokens does."""

    def length(cell: str) -> int:
        value = getattr(cell, "value", None)
        return len(value) if isinstance(value, list) else 0

    some = [row.cells for row in table.rows[:_LINES_TO_JUDGE_BY]]
    return [
        table.label(index)
        for index in range(table.width)
        if index not in chosen
        if mean(0 < length(cells[index]) == length(cells[tokens]) for cells in some) > 0.5
    ]


def _other_cells(table: Table, cells: list[str], chosen: list[int]) -> Tags:
    others = (
        pair for pair in enumerate(cells[: len(table.header or cells)]) if pair[0] not in chosen
    )
    return {table.label(index): getattr(cell, "value", cell) for index, cell in others}


def _is_familiar(column: str | None, cells: list[str]) -> bool:
    """Tell whether a row names the column that was asked for, or one such as `text`."""
    asked = [column, *column.split(",")] if column else []
    if {fold(name) for name in asked if not name.isdigit()}.intersection(map(fold, cells)):
        return True
    numbers = [cell for cell in cells if NUMBER.fullmatch(cell)]
    numbered = numbers[:2] in ([], ["0", "1"])  # as in `text,0,1`
    return any(map(names_text, cells)) and numbered and not any(map(is_prose, cells))


def _text_columns(name: str, table: Table, column: str | None) -> list[int]:
    """Choose the columns that were asked for, or those named as text, or the one with prose."""
    if column:
        whole = fold(column) in map(fold, table.header or [])
        parts = [column] if whole else column.split(",")
        return list(dict.fromkeys(table.column(name, part) for part in parts))
    every = range(table.width)
    if len(every) == 1:
        return [0]
    words = [mean(map(_words_in, table.cells(i) or [""])) for i in every]
    stems = {i: m[1] for i in every if (m := TEXT_NAME.fullmatch(fold(table.label(i))))}
    chosen = [i for i in stems if words[i] >= 1]
    running = [i for i in every if words[i] >= max(1.5, max(words) / 3)]
    if len({stems[i] for i in chosen}) != 1:  # sentence1 and sentence2 belong together
        nested = [i for i in every if words[i] > 2 and table.cells(i)[0].startswith(NESTED)]
        chosen = sorted({*running, *nested}) or list(every)
        clear = chosen == running and len(running) == 1
    else:
        # `sent` may be a sentiment, and `content` a kind of content.
        longest = max(words[i] for i in chosen)
        rivals = [i for i in running if words[i] > longest]
        cells = [cell for i in chosen for cell in table.cells(i)]
        clear = longest >= _LONGEST_LABEL or not rivals or mean(map(is_prose, cells)) > 0.5
        chosen = chosen if clear else sorted({*chosen, *rivals})
    if not clear:
        offered = ",".join(dict.fromkeys(map(table.label, chosen)))
        raise WordgeomError(
            f"it is not clear which column of {name} holds the text. "
            f"Choose one or more of {offered[:300]} with {flag('column')}"
        )
    notify(f"reading column {' and '.join(map(table.label, chosen))} of {name}")
    return chosen


def _words_in(cell: str) -> int:
    """Count what has a letter and stands between spaces, so that dates and ids are no prose."""
    start = cell[:2000]
    words = words_of(start, "unicode") if has_unspaced_script(start) else start.split()
    return sum(any(map(str.isalpha, word)) for word in words)

"""A user's own file of rated pairs, or of analogies."""

import math
import re
import unicodedata
from collections import Counter
from pathlib import Path

from wordgeom.errors import WordgeomError, flag, notify
from wordgeom.static.benchmarks import Analogies, Question, Similarities
from wordgeom.text.files import read_text, suffix_of
from wordgeom.text.json_tables import JSON_SUFFIXES, NESTED, json_table, starts_like_json
from wordgeom.text.tables import (
    Row,
    Table,
    column_named,
    counts_up,
    find_delimiter,
    fold,
    names_an_index,
    numbers_the_columns,
    rows_of,
)

_NUMBER = re.compile(r"[-+−]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_SCORE = re.compile(r"score|similarity|sim|relatedness|rating|gold|mean|human.*|simlex.*")
_WORD = re.compile(r"(word|w|term)[ _]?[1-4a-d]|target|answer|expected")
_CATEGORY = re.compile("category|type|relation|section")
_NUMBERED = re.compile(r"(v|x|f|_?c|col|column|field|var|word|w)[ _]?(\d+)")
_QUOTED = re.compile('^"(.+)"$')
_LETTERS = {"a", "b", "c", "d", "a*", "b*", "a'", "b'"}
_LABEL = re.compile(r"(?!(n/?a|nan|null|none|inf|infinity)$)[^\W\d](?!.*\d[.,]\d).*")
_COMMENT = re.compile(r"""(?mi)^("?#([ \t#].*|[,;]*)|sep=.)$""")
_SECTION = re.compile(r"""(?m)^"?: +(.*?)"?[ \t,;]*$""")
_TITLE_ROWS = 10


def read_benchmark_file(
    path: Path, encoding: str | None = None, score_column: str | None = None
) -> Similarities | Analogies:
    text = unicodedata.normalize("NFC", read_text(path, encoding, unless_utf8=True))
    sections = {
        number: match[1]
        for number, line in enumerate(text.split("\n"), 1)
        if (match := _SECTION.match(line))
    }
    if suffix_of(path) in JSON_SUFFIXES or starts_like_json(text):
        table = json_table(path, text, width=4)
        used = list(range(len(table.header or [])))
    else:
        plain = _SECTION.sub("", _COMMENT.sub("", text))
        table, used = _table(path, plain, min(sections, default=len(text)))
    header, rows, _ = table
    if len(used) < 3:
        raise _neither(path)
    # A column without a name goes by its number in the file, where empty columns count.
    names = [(header and header[i]) or str(number + 1) for i, number in enumerate(used)]
    numeric = _numeric_columns(header, rows)
    indexes = [i for i in range(len(used)) if _is_index(i, header, rows)]
    words = _word_columns(header, rows, numeric, indexes)
    named = header is not None and all(_names_a_word(header[i]) for i in words)
    analogies = len(words) == 4 and (named or set(numeric) <= {0, *indexes})
    if not analogies and len(words) != 2:
        raise _neither(path)
    if not named and len(used) > max(3, len(words)):
        notify(f"reading the words from columns {', '.join(names[i] for i in words)} of {path}")
    if analogies:
        if not header and not sections and suffix_of(path) in (".csv", ".tsv"):
            notify(
                f"reading line {rows[0].line} of {path} as a question. If it is a header, "
                "call the columns word1, word2, word3 and word4."
            )
        return _analogies(path, table, words, sections)
    if score_column and header and fold(score_column) in map(fold, header):
        score = column_named(str(path), header, 0, score_column)
    elif score_column and score_column.isdecimal() and int(score_column) - 1 in used:
        score = used.index(int(score_column) - 1)
    elif score_column:
        score = column_named(str(path), names, 0, score_column)
    else:
        score = _score_column(path, names, [i for i in numeric if i not in words + indexes])
        if len(names) > 3:
            notify(f"reading the ratings from column {names[score]} of {path}")
    return _pairs(path, table, words, score)


def _table(path: Path, text: str, first_section: int) -> tuple[Table, list[int]]:
    """The table, and which of the file's columns it holds."""
    rows = [
        Row(number, [_QUOTED.sub(r"\1", cell) for cell in line.split()])
        for number, line in enumerate(text.split("\n"), 1)
        if line.strip()
    ]
    if delimiter := find_delimiter(text):
        cut = list(rows_of(text, delimiter))
        rows = cut if _usual_width(cut) >= 3 else rows  # else the commas were decimal ones
    used = sorted({i for row in rows for i, cell in enumerate(row.cells) if cell})
    rows = [Row(row.line, [row.cells[i] for i in used if i < len(row.cells)]) for row in rows]
    if not rows or (width := _usual_width(rows)) < 3:
        raise _neither(path)
    if len(rows[0].cells) == width - 1 and all(row.cells[0].isdigit() for row in rows[1:]):
        # R names no column for its row numbers, and among spaces nor does pandas.
        short = rows[0].cells
        if numbers_the_columns(short) or not any(map(_NUMBER.fullmatch, short)):
            rows[0] = Row(rows[0].line, ["", *short])
    header = _header_index(path, rows, width)
    titles = header
    if titles is None:
        top = enumerate(rows[:_TITLE_ROWS])
        data = (i for i, row in top if row.line > first_section or _may_be_data(row, width))
        titles = next(data, 0)
    for title in rows[:titles]:
        notify(f"skipping line {title.line} of {path} as a title")
    body = rows[titles if header is None else header + 1 :]
    if not body:
        raise _neither(path)
    for row in body:
        if len(row.cells) != width:
            raise WordgeomError(
                f"line {row.line} of {path} has {len(row.cells)} fields, and most have {width}"
            )
    names = None if header is None else rows[header].cells
    return Table(names if names and len(names) == width else None, body), used[:width]


def _may_be_data(row: Row, width: int) -> bool:
    filled = sum(map(bool, row.cells))
    return filled in (width - 1, width) or (filled > 2 and bool(_NUMBER.fullmatch(row.cells[-1])))


def _header_index(path: Path, rows: list[Row], width: int) -> int | None:
    top = [[fold(cell) for cell in row.cells] for row in rows[:_TITLE_ROWS]]
    full = [row for row in rows if len(row.cells) == width]
    numeric = _numeric_columns(None, full[len(full) // 2 :])
    for index, names in enumerate(top):
        if len(names) == width and len(numeric) < width and _is_numbered(names):
            notify(f"reading line {rows[index].line} of {path} as its header")
            return index
        if len(names) == width and any(_NUMBER.fullmatch(names[i]) for i in numeric):
            # Above the first rating, a word in its place is the column's name.
            above = top[index - 1] if index else []
            labels = len(above) == width and not any(map(_NUMBER.fullmatch, above))
            if labels and (_LABEL.fullmatch(above[numeric[-1]]) or numeric[-1] == 0):
                notify(f"reading line {rows[index - 1].line} of {path} as its header")
                return index - 1
            return None
        if sum(bool(_WORD.fullmatch(name)) for name in names) >= 2:
            return index
        if len(_LETTERS.intersection(names)) >= 3 and not numeric:
            # These letters may be words too, and then they are seen again.
            later = {fold(cell) for row in rows[index + 1 :] for cell in row.cells}
            return index if later and later.isdisjoint(_LETTERS) else None
    return None


def _is_numbered(names: list[str]) -> bool:
    """As `0,1,2` and `V1,V2,V3,V4` are."""
    numbers = [match[2] for name in names if (match := _NUMBERED.fullmatch(name))]
    return (len(numbers) > 3 and counts_up(numbers)) or numbers_the_columns(names)


def _numeric_columns(header: list[str] | None, rows: list[Row]) -> list[int]:
    columns = enumerate(zip(*(row.cells for row in rows), strict=True))
    return [
        i
        for i, cells in columns
        if 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) > len(cells)
        or (header and _SCORE.fullmatch(fold(header[i])))
    ]


def _word_columns(
    header: list[str] | None, rows: list[Row], numeric: list[int], indexes: list[int]
) -> list[int]:
    names = [fold(name) for name in header or []]
    named = [i for i, name in enumerate(names) if _names_a_word(name)]
    if len(named) in (2, 4):
        lettered = not _LETTERS.isdisjoint(names) and "c" not in names  # a, a*, b, b*
        order = {i: names[i][-1] if names[i][-1] in "1234abc" else "z" for i in named}
        return named if lettered else sorted(named, key=order.__getitem__)
    width = len(rows[0].cells)
    if width == 3 and 2 in numeric and not (0 in indexes and 0 in numeric and 1 not in numeric):
        return [0, 1]  # words such as 007 are still words
    labels = [i for i, name in enumerate(names) if _CATEGORY.fullmatch(name)]
    texts = [i for i in range(width) if i not in numeric and i not in labels]
    return texts if len(texts) in (2, 4) else [i for i in texts if i not in indexes]


def _names_a_word(name: str) -> bool:
    return bool(_WORD.fullmatch(fold(name))) or fold(name) in _LETTERS


def _is_index(column: int, header: list[str] | None, rows: list[Row]) -> bool:
    if header and names_an_index(header[column]) and (header[column] or not any(header[:column])):
        return True
    return column == 0 and counts_up([row.cells[0] for row in rows])


def _score_column(path: Path, names: list[str], ratings: list[int]) -> int:
    candidates = [i for i in ratings if _SCORE.fullmatch(fold(names[i]))] or ratings
    if len(candidates) == 1:
        return candidates[0]
    if not candidates:
        raise WordgeomError(
            f"{path} has pairs of words, but no column of plain numbers to rate them"
        )
    offered = ", ".join(names[i] for i in candidates)
    raise WordgeomError(
        f"it is not clear which column of {path} holds the ratings. Pass one of these to "
        f"{flag('score_column')}: {offered[:300]}"
    )


def _pairs(path: Path, table: Table, words: list[int], score: int) -> Similarities:
    gold = []
    for row in table.rows:
        cell = row.cells[score]
        if _NUMBER.fullmatch(cell):
            gold.append(float(cell.replace(",", ".").replace("−", "-")))
        if not _NUMBER.fullmatch(cell) or not math.isfinite(gold[-1]):
            raise WordgeomError(
                f"{table.unit} {row.line} of {path} has {cell[:40]!r} for its rating"
            )
    pairs = (_words_in(path, table.unit, row, words) for row in table.rows)
    return Similarities(path.name, [(one, other) for one, other in pairs], gold)


def _analogies(path: Path, table: Table, words: list[int], sections: dict[int, str]) -> Analogies:
    header, rows, unit = table
    label = next((i for i, name in enumerate(header or []) if _CATEGORY.fullmatch(fold(name))), -1)
    questions = []
    for row in rows:
        above = max((line for line in sections if line < row.line), default=0)
        category = row.cells[label] if label >= 0 else sections.get(above, "")
        a, b, c, d = _words_in(path, unit, row, words)
        questions.append(Question(a, b, c, (d,), category))
    return Analogies(path.name, questions)


def _words_in(path: Path, unit: str, row: Row, columns: list[int]) -> list[str]:
    words = [unicodedata.normalize("NFC", row.cells[i]) for i in columns]  # JSON may escape them
    where = f"{unit} {row.line} of {path}"
    if not all(words):
        raise WordgeomError(f"{where} lacks a word")
    if NESTED in words:
        raise WordgeomError(f"{where} has a list or an object in place of a word")
    if any("\n" in word for word in words):
        raise WordgeomError(f"{where} has a quoted word that spans lines")
    return words


def _usual_width(rows: list[Row]) -> int:
    widths = Counter(len(row.cells) for row in rows)
    return max(widths, key=lambda width: (widths[width], width))


def _neither(path: Path) -> WordgeomError:
    return WordgeomError(
        f"{path} holds neither pairs (word, word, rating) nor analogies (four words a line). "
        "If it has other columns, name the words' columns word1, word2, and so on."
    )

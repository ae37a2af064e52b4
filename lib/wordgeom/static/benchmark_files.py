"""A user's own file of rated pairs, or of analogies."""

import math
import re
import unicodedata
from pathlib import Path

from wordgeom.errors import WordgeomError, flag, notify
from wordgeom.static.benchmarks import Analogies, Question, Similarities
from wordgeom.text.files import read_text, suffix_of
from wordgeom.text.json_tables import JSON_SUFFIXES, NESTED, json_table, starts_like_json
from wordgeom.text.tables import (
    NUMBER,
    Row,
    Table,
    as_number,
    counts_up,
    find_delimiter,
    fold,
    names_an_index,
    rows_of,
    usual_width,
    with_header,
)

_SCORE = re.compile(r"score|similarity|sim|relatedness|rating|gold|mean|human.*|simlex.*")
_WORD = re.compile(r"(word|w|term)[ _]?[1-4a-d]|target|answer|expected")
_CATEGORY = re.compile("category|type|relation|section")
_LETTERS = {"a", "b", "c", "d", "a*", "b*", "a'", "b'"}
_COMMENT = re.compile(r"""(?m)^"?#([ \t#].*|[,;]*)$""")
_SECTION = re.compile(r"""(?m)^"?: +(.*?)"?[ \t,;]*$""")


def read_benchmark_file(
    path: Path, encoding: str | None = None, score_column: str | None = None
) -> Similarities | Analogies:
    text = read_text(path, encoding, unless_utf8=True)
    if suffix_of(path) in JSON_SUFFIXES or starts_like_json(text):
        table = json_table(path, text, width=4)
    else:
        table = _table(path, _SECTION.sub("", _COMMENT.sub("", text)))
    used = [i for i in range(table.width) if table.cells(i)]
    if len(used) < 3:
        raise _neither(path)
    numeric = [i for i in used if _is_numeric(table, i)]
    indexes = [i for i in used if _is_index(table, i)]
    words = _word_columns(table, used, numeric, indexes)
    named = all(_names_a_word(table.label(i)) for i in words)
    if not named and len(used) > max(3, len(words)):
        notify(f"reading the words from columns {', '.join(map(table.label, words))} of {path}")
    if len(words) == 4 and (named or set(numeric) <= {0, *indexes}):
        return _analogies(path, table, words, text)
    if len(words) != 2:
        raise _neither(path)
    if score_column:
        return _pairs(path, table, words, table.column(str(path), score_column))
    ratings = [i for i in numeric if i not in words + indexes]
    return _pairs(path, table, words, _score_column(path, table, ratings))


def _table(path: Path, text: str) -> Table:
    rows = list(rows_of(text, find_delimiter(text) or " "))
    if usual_width(rows) < 3:  # any commas were decimal ones
        rows = list(rows_of(text, " "))
    if usual_width(rows) < 3:
        raise _neither(path)

    def is_familiar(cells: list[str]) -> bool:
        names = [fold(cell) for cell in cells]
        if sum(bool(_WORD.fullmatch(name)) for name in names) >= 2:
            return True
        if len(_LETTERS.intersection(names)) < 3:
            return False
        # These letters may be words too, and then they are seen again.
        others = {fold(cell) for row in rows if row.cells is not cells for cell in row.cells}
        return bool(others) and others.isdisjoint(_LETTERS)

    table = with_header(str(path), rows, is_familiar)
    width = usual_width(table.rows)
    for line, cells in table.rows:
        if len(cells) != width:
            raise WordgeomError(
                f"line {line} of {path} has {len(cells)} fields, and most have {width}"
            )
    return table if table.width == width else table._replace(header=None)


def _is_numeric(table: Table, column: int) -> bool:
    numbers = sum(bool(NUMBER.fullmatch(row.cells[column])) for row in table.rows)
    return 2 * numbers > len(table.rows) or bool(_SCORE.fullmatch(fold(table.label(column))))


def _is_index(table: Table, column: int) -> bool:
    header = table.header
    if header and names_an_index(header[column]) and (header[column] or not any(header[:column])):
        return True
    return column == 0 and counts_up([row.cells[0] for row in table.rows])


def _names_a_word(name: str) -> bool:
    return bool(_WORD.fullmatch(fold(name))) or fold(name) in _LETTERS


def _word_columns(
    table: Table, used: list[int], numeric: list[int], indexes: list[int]
) -> list[int]:
    names = {i: fold(table.label(i)) for i in used}
    named = [i for i in used if _names_a_word(names[i])]
    if len(named) in (2, 4):
        starred = not _LETTERS.isdisjoint(names.values()) and "c" not in names.values()
        order = {i: names[i][-1] if names[i][-1] in "1234abc" else "z" for i in named}
        return named if starred else sorted(named, key=order.__getitem__)
    is_numbered = used[0] in indexes and used[0] in numeric and used[1] not in numeric
    if len(used) == 3 and used[2] in numeric and not is_numbered:
        return used[:2]  # words such as 007 are still words
    texts = [i for i in used if i not in numeric and not _CATEGORY.fullmatch(names[i])]
    return texts if len(texts) in (2, 4) else [i for i in texts if i not in indexes]


def _score_column(path: Path, table: Table, ratings: list[int]) -> int:
    candidates = [i for i in ratings if _SCORE.fullmatch(fold(table.label(i)))] or ratings
    if not candidates:
        raise WordgeomError(
            f"{path} has pairs of words, but no column of plain numbers to rate them"
        )
    if len(candidates) > 1:
        offered = ", ".join(map(table.label, candidates))
        raise WordgeomError(
            f"it is not clear which column of {path} holds the ratings. "
            f"Choose one of {offered[:300]} with {flag('score_column')}"
        )
    if table.width > 3:
        notify(f"reading the ratings from column {table.label(candidates[0])} of {path}")
    return candidates[0]


def _pairs(path: Path, table: Table, words: list[int], score: int) -> Similarities:
    for line, cells in table.rows:
        if not NUMBER.fullmatch(cells[score]) or not math.isfinite(as_number(cells[score])):
            where = f"{table.unit} {line} of {path}"
            raise WordgeomError(f"{where} has {cells[score][:40]!r} for its rating")
    pairs = (_words_in(path, table.unit, row, words) for row in table.rows)
    gold = [as_number(row.cells[score]) for row in table.rows]
    return Similarities(path.name, [(one, other) for one, other in pairs], gold)


def _analogies(path: Path, table: Table, words: list[int], text: str) -> Analogies:
    lines = enumerate(text.split("\n"), 1)
    sections = {number: match[1] for number, line in lines if (match := _SECTION.match(line))}
    labels = [i for i in range(table.width) if _CATEGORY.fullmatch(fold(table.label(i)))]
    questions = []
    for row in table.rows:
        above = max((line for line in sections if line < row.line), default=0)
        category = row.cells[labels[0]] if labels else sections.get(above, "")
        a, b, c, d = _words_in(path, table.unit, row, words)
        questions.append(Question(a, b, c, (d,), category))
    return Analogies(path.name, questions)


def _words_in(path: Path, unit: str, row: Row, columns: list[int]) -> list[str]:
    words, where = (
        [unicodedata.normalize("NFC", row.cells[i]) for i in columns],
        f"{unit} {row.line} of {path}",
    )
    if not all(words):
        raise WordgeomError(f"{where} lacks a word")
    if any(word.startswith(NESTED) for word in words):
        raise WordgeomError(f"{where} has a list or an object in place of a word")
    if any("\n" in word for word in words):
        raise WordgeomError(f"{where} has a quoted word that spans lines")
    return words


def _neither(path: Path) -> WordgeomError:
    return WordgeomError(
        f"{path} holds neither pairs (word, word, rating) nor analogies (four words a line). "
        "If it has other columns, name the words' columns word1, word2, and so on."
    )

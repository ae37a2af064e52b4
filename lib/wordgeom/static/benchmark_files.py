"""A user's own file of rated pairs, or of analogies."""

import math
import re
import unicodedata
from collections import Counter
from pathlib import Path

from wordgeom.errors import WordgeomError, notify
from wordgeom.static.benchmarks import Analogies, Question, Similarities
from wordgeom.text.files import read_text
from wordgeom.text.tables import Row, column_named, find_delimiter, fold, rows_of

_NUMBER = re.compile(r"[-+−]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_SCORE = re.compile(r"score|similarity|sim|relatedness|rating|gold|mean|human.*|simlex.*")
_WORD = re.compile(r"(word|w|term)[ _]?[1-4a-d]|target|answer|expected")
_CATEGORY = re.compile("category|type|relation|section")
_ID = re.compile(r"(.*[ _])?(id|index|row|no\.?|number)|#")
_QUOTED = re.compile('^"(.+)"$')
_LETTERS = {"a", "b", "c", "d", "a*", "b*", "a'", "b'"}
_LABEL = re.compile(r"(?!(n/?a|nan|null|none|inf|infinity)$)[^\W\d](?!.*\d[.,]\d).*")
_COMMENT = re.compile(r"""(?mi)^("?#([ \t#].*|[,;]*)|sep=.)$""")
_SECTION = re.compile(r"""(?m)^"?: +(.*?)"?[ \t,;]*$""")
_TITLE_ROWS = 10


def read_benchmark(
    path: Path, encoding: str | None = None, score_column: str | None = None
) -> Similarities | Analogies:
    text = unicodedata.normalize("NFC", read_text(path, encoding, unless_utf8=True))
    sections = {
        number: match[1]
        for number, line in enumerate(text.split("\n"), 1)
        if (match := _SECTION.match(line))
    }
    plain = _SECTION.sub("", _COMMENT.sub("", text))
    header, rows, used = _table(path, plain, min(sections, default=len(text)))
    numeric = _numeric_columns(header, rows)
    words = _word_columns(header, rows, numeric)
    named = header is not None and all(_names_a_word(header[i]) for i in words)
    if len(words) == 4 and (named or not set(numeric) - {0}):
        return _analogies(path, header, rows, words, sections)
    if len(words) != 2:
        raise _neither(path)
    # A column without a name goes by its number in the file, where empty columns count.
    names = [(header and header[i]) or str(number + 1) for i, number in enumerate(used)]
    if score_column and score_column.isdecimal() and int(score_column) - 1 in used:
        score = used.index(int(score_column) - 1)
    elif score_column:
        score = column_named(str(path), names, 0, score_column)
    else:
        ratings = [i for i in numeric if i not in words and not _numbers_the_rows(i, names, rows)]
        score = _score_column(path, names, ratings)
        if len(names) > 3:
            notify(f"reading the ratings from column {names[score]} of {path}")
    return _pairs(path, rows, words, score)


def _table(
    path: Path, text: str, first_section: int
) -> tuple[list[str] | None, list[Row], list[int]]:
    """The header if any, the rows below it, and which of the file's columns those hold."""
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
    return names if names and len(names) == width else None, body, used[:width]


def _may_be_data(row: Row, width: int) -> bool:
    filled = sum(map(bool, row.cells))
    return filled in (width - 1, width) or (filled > 2 and bool(_NUMBER.fullmatch(row.cells[-1])))


def _header_index(path: Path, rows: list[Row], width: int) -> int | None:
    top = [[fold(cell) for cell in row.cells] for row in rows[:_TITLE_ROWS]]
    full = [row for row in rows if len(row.cells) == width]
    numeric = _numeric_columns(None, full[len(full) // 2 :])
    for index, names in enumerate(top):
        if len(names) == width and any(_NUMBER.fullmatch(names[i]) for i in numeric):
            # Above the first rating, a word in its place is the column's name.
            above = top[index - 1] if index else []
            labels = len(above) == width and not any(map(_NUMBER.fullmatch, above))
            if labels and _LABEL.fullmatch(above[numeric[-1]]):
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


def _numeric_columns(header: list[str] | None, rows: list[Row]) -> list[int]:
    columns = enumerate(zip(*(row.cells for row in rows), strict=True))
    return [
        i
        for i, cells in columns
        if 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) > len(cells)
        or (header and _SCORE.fullmatch(fold(header[i])))
    ]


def _word_columns(header: list[str] | None, rows: list[Row], numeric: list[int]) -> list[int]:
    names = [fold(name) for name in header or []]
    named = [i for i, name in enumerate(names) if _names_a_word(name)]
    if len(named) in (2, 4):
        lettered = not _LETTERS.isdisjoint(names) and "c" not in names  # a, a*, b, b*
        order = {i: names[i][-1] if names[i][-1] in "1234abc" else "z" for i in named}
        return named if lettered else sorted(named, key=order.__getitem__)
    width = len(rows[0].cells)
    if width == 3 and 2 in numeric:
        return [0, 1]  # words such as 007 are still words
    labels = [i for i, name in enumerate(names) if _CATEGORY.fullmatch(name)]
    return [i for i in range(width) if i not in numeric and i not in labels]


def _names_a_word(name: str) -> bool:
    return bool(_WORD.fullmatch(fold(name))) or fold(name) in _LETTERS


def _numbers_the_rows(column: int, names: list[str], rows: list[Row]) -> bool:
    cells = [row.cells[column] for row in rows]
    counting = any(cells == [str(i + first) for i in range(len(cells))] for first in (0, 1))
    return bool(_ID.fullmatch(fold(names[column]))) or (column == 0 and counting)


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
        f"it is not clear which column of {path} holds the ratings. "
        f"Pass one of these to --score-column: {offered[:300]}"
    )


def _pairs(path: Path, rows: list[Row], words: list[int], score: int) -> Similarities:
    gold = []
    for row in rows:
        cell = row.cells[score]
        if _NUMBER.fullmatch(cell):
            gold.append(float(cell.replace(",", ".").replace("−", "-")))
        if not _NUMBER.fullmatch(cell) or not math.isfinite(gold[-1]):
            raise WordgeomError(f"line {row.line} of {path} has {cell[:40]!r} for its rating")
    pairs = (_words_in(path, row, words) for row in rows)
    return Similarities(path.name, [(one, other) for one, other in pairs], gold)


def _analogies(
    path: Path,
    header: list[str] | None,
    rows: list[Row],
    words: list[int],
    sections: dict[int, str],
) -> Analogies:
    label = next((i for i, name in enumerate(header or []) if _CATEGORY.fullmatch(fold(name))), -1)
    questions = []
    for row in rows:
        above = max((line for line in sections if line < row.line), default=0)
        category = row.cells[label] if label >= 0 else sections.get(above, "")
        a, b, c, d = _words_in(path, row, words)
        questions.append(Question(a, b, c, (d,), category))
    return Analogies(path.name, questions)


def _words_in(path: Path, row: Row, columns: list[int]) -> list[str]:
    words = [row.cells[i] for i in columns]
    if not all(words):
        raise WordgeomError(f"line {row.line} of {path} lacks a word")
    return words


def _usual_width(rows: list[Row]) -> int:
    widths = Counter(len(row.cells) for row in rows)
    return max(widths, key=lambda width: (widths[width], width))


def _neither(path: Path) -> WordgeomError:
    return WordgeomError(
        f"{path} holds neither pairs (word, word, rating) nor analogies (four words a line). "
        "If it has other columns, name the words' columns word1, word2, and so on."
    )

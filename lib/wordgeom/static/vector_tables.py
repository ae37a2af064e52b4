"""Vectors saved as a table, by pandas, NumPy or R: commas, a header, quotes, and missing words."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from wordgeom.errors import WordgeomError, notify
from wordgeom.text.tables import as_whole, counts_up, fold, names_an_index, rises

Line = tuple[int, str]

HOW_TO_CONVERT = (
    "Load its words and matrix in Python, and save them with "
    'wordgeom.Vectors(words, matrix).save("vectors.txt").'
)
NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.ASCII | re.I)

_GAP = re.compile("[ \t]+")
_FIELD = re.compile(r'"[^"\t]*"(?![^ \t])|[^ \t]+')
_QUOTED = re.compile(r'"((?:[^"]|""|\\")+)"')
_ROW_NUMBER = re.compile(r'"?(\d+)"?([ \t]|$)')  # pandas leaves out a word such as `null`
_LIST = re.compile(r'[ \t,;]"?(tensor\(|array\()?[\[(] *(np\.\w+\()?[-+]?\.?\d[^ ,]*[ ,]')
_NUMBER_IN_KEY = re.compile(r'.+[,;]"?[-+]?\d*\.\d+(e[-+]?\d+)?')
_WORD_COLUMN = re.compile(r"(?i)(word|token|term|key|vocab|vocabulary|lemma|name)s?|0")
_NO_DIMENSION = re.compile(r"(?i)count|freq|frequency|rank|label|class|cluster")


def numbers_at_end(line: str) -> int:
    fields = _GAP.split(line)[:0:-1]
    return next((i for i, field in enumerate(fields) if not NUMBER.fullmatch(field)), len(fields))


def usual_count(lines: list[Line]) -> int:
    """The commonest count of numbers, since a word may end in a number and a row may be cut."""
    counts = Counter(numbers_at_end(line) for _, line in lines)
    return max(counts, key=lambda count: (counts[count], count > 0), default=0)


def delimiter_of(lines: list[Line]) -> str | None:
    """What stands between the numbers of most lines, unless they are plain numbers and gaps."""
    last = lines[-1][1].rpartition("\t")[2]
    gaps = "\t " if last.endswith('"') else "\t" if "," in last else ""
    for delimiter in ";," + gaps:
        ends = [
            line.replace('"', "").rstrip(delimiter).rsplit(delimiter, 2)[1:] for _, line in lines
        ]
        cut = [
            len(end) == 2 and all(NUMBER.fullmatch(cell.strip().replace(",", ".")) for cell in end)
            for end in ends
        ]
        if 2 * sum(cut) >= len(cut):
            return delimiter
    return None


def with_tabs(name: str, lines: Iterable[Line], delimiter: str) -> Iterator[Line]:
    for number, line in lines:
        try:
            word, *cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise WordgeomError(f"line {number} of {name} is no row of a table: {error}") from error
        if (word or any(cells)) and line != f"sep={delimiter}":  # Excel's own note
            yield number, (word + "\t" + "\t".join(cells).replace(",", ".")).rstrip(" \t")


def below_header(name: str, lines: list[Line]) -> list[Line]:
    """The lines less a comment, as `np.savetxt` writes, and less a row of column names."""
    dimensions = usual_count(lines[1:])
    if not dimensions:
        return lines
    number, line = lines[0]
    cells = line.split("\t") if line.count("\t") >= dimensions else _FIELD.findall(line)
    fields = [fold(cell.strip('"')) for cell in cells]
    wordless = all(NUMBER.fullmatch(_GAP.split(line, 1)[0]) for _, line in lines[1:])
    comment = line.startswith("# ") and (wordless or len(fields) != dimensions + 1)
    if not comment and not _is_header(name, fields, dimensions, lines):
        return lines
    notify(f"{name}: reading line {number} as a header: {line[:40]!r}")
    names = [] if comment else fields[-dimensions:]
    odd = [one for one in names if _NO_DIMENSION.fullmatch(one) or names_an_index(one)]
    if 2 * sum(one[-1:].isdigit() for one in names) > len(names):
        odd += [one for one in names if not one[-1:].isdigit()]
    if odd and not wordless:
        raise WordgeomError(
            f"the column {odd[0]!r:.60} of {name} is not one of the vectors' dimensions. "
            "Save only the words and their vectors."
        )
    return below_header(name, lines[1:]) if comment else lines[1:]


def _is_header(name: str, fields: list[str], dimensions: int, lines: list[Line]) -> bool:
    word, names = " ".join(fields[:-dimensions]), fields[-dimensions:]
    if len(names) < dimensions:
        return False
    if not all(map(NUMBER.fullmatch, names)):
        numbers = [one for one in names if NUMBER.fullmatch(one)]
        return not fields[0] or not numbers or (bool(word) and counts_up(numbers))
    # `ant 0 1` is a vector, and `word 0 1` is a header.
    fractions = all("." in line for _, line in lines[1:])
    if not word or _WORD_COLUMN.fullmatch(word) or names_an_index(word):
        return counts_up(list(map(as_whole, names))) or (fractions and rises(names))
    if dimensions < 2 or not fractions or not counts_up(names):
        return False
    if dimensions > 3 or names == ["0", "1", "2"]:
        return True
    notify(f"{name}: reading line {lines[0][0]} as the vector of {word!r:.60}, not as a header")
    return False


def check_cells(name: str, lines: list[Line]) -> None:
    """Refuses the tables whose numbers do not end each line."""
    ends = [re.split("[ \t,;]+", line[-200:])[-2:] for _, line in lines[1:]]
    if ends and all(NUMBER.fullmatch(end[0]) and _is_text(end[-1]) for end in ends):
        raise WordgeomError(
            f"{name} has a column of text after its numbers, as in {ends[0][-1]!r:.60}. "
            "A line must hold a word, then its vector, and no more."
        )
    if any(_LIST.search(line) for _, line in lines[:2]):
        raise WordgeomError(
            f"{name} holds each vector in one cell, as a list in brackets. {HOW_TO_CONVERT}"
        )


def _is_text(field: str) -> bool:
    return not NUMBER.fullmatch(field) and any(map(str.isalpha, field))


def check_columns(name: str, lines: list[Line], dimensions: int) -> None:
    """Refuses a column that would become part of every word."""
    keys, edges = [], []
    for _, line in lines:
        parts = re.split("([ \t]+)", line)
        if len(parts) > 2 * dimensions:
            keys.append("".join(parts[: -2 * dimensions]).strip())
            edges.append((parts[1 - 2 * dimensions], parts[-1]))
    if len(keys) < 2:
        return
    found = [match for key in keys if (match := _ROW_NUMBER.match(key))]
    numbers, worded = {match[1] for match in found}, sum(bool(match[2]) for match in found)
    if len(found) == len(keys) and len(numbers) > 1 and 2 * worded > len(keys):
        raise WordgeomError(
            f"{name} has a row number before each word, as in {keys[0]!r:.60}. "
            "Remove that column; in pandas, save with index=False."
        )
    if 2 * sum("\t" in key for key in keys) > len(keys):
        raise WordgeomError(
            f"{name} has several columns before its numbers, as in {keys[0]!r:.60}. "
            "Keep only the words and their vectors."
        )
    if all(map(_NUMBER_IN_KEY.fullmatch, keys)):
        raise WordgeomError(
            f"{name} has a comma or semicolon after each word, and spaces between the numbers. "
            "Use one of them throughout."
        )
    for place, which in enumerate(["first", "last"]):
        if len(edges) > 2 and all(e[place].isdigit() and "." in e[1 - place] for e in edges):
            notify(
                f"{name}: the {which} number of each row is whole, and is read as a dimension. "
                "If it is an index, a count or a label, remove it."
            )


def check_words(name: str, keys: list[str], dimensions: int, named_columns: bool) -> None:
    """For a file whose keys are all numbers or blank. Numbers may be the ids of nodes."""
    ids = all(map(str.isdigit, keys)) and len(set(keys)) == len(keys)
    if ids and not named_columns and not counts_up(keys):
        notify(f"{name}: reading the first number of each line as its word")
        return
    remedy = f" If those numbers are the words, put the line `{len(keys)} {dimensions}` on top."
    if named_columns:
        remedy = " If the words are the names of its columns, transpose it."
    raise WordgeomError(
        f"{name} holds {'row numbers and a' if ids else 'a'} matrix, but no words. "
        f"{HOW_TO_CONVERT}{remedy if ids else ''}"
    )


def unquoting(lines: list[Line], named_columns: bool) -> Callable[[str], str]:
    """R quotes every word, and pandas those that need it. Elsewhere a quote is part of the word."""
    everywhere = named_columns or all(_QUOTED.match(line) for _, line in lines)

    def unquoted(key: str) -> str:
        if key.startswith('"') and (everywhere or " " in key) and (found := _QUOTED.fullmatch(key)):
            return re.sub(r'["\\]"', '"', found[1])
        return key

    return unquoted

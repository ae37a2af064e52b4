"""CoNLL-U files: each sentence as it was written, with its gold words and their tags."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from wordgeom.errors import WordgeomError
from wordgeom.text.annotated import Text, Word
from wordgeom.text.words import normalise, spelling

FIRST_WORD = re.compile(r"(?m)^1\t(?:[^\t\n]*\t){8}[^\t\n]*$")

_TAGS = {"lemma": 2, "upos": 3, "xpos": 4, "feats": 5, "deprel": 7}
_ID = re.compile(r"(\d+)(?:([-.])(\d+))?")
_COMMENT = re.compile(r"#\s*(text|sent_id)\s*=\s*(.*)")


class _Token(NamedTuple):
    """What is written in one piece, such as *don't*, with the cells of each of its words."""

    line: int
    form: str
    space_after: bool
    words: list[list[str]]


def read_treebank(path: Path, text: str) -> list[str]:
    blocks = groupby(enumerate(text.split("\n"), 1), key=lambda line: bool(line[1].strip()))
    return [_sentence(path, list(lines)) for has_text, lines in blocks if has_text]


def _sentence(path: Path, lines: list[tuple[int, str]]) -> Text:
    comments = {m[1]: m[2].strip() for _, line in lines if (m := _COMMENT.fullmatch(line))}
    tokens = list(_tokens(path, [line for line in lines if not line[1].startswith("#")]))
    spaced = "".join(token.form + " " * token.space_after for token in tokens)
    text, end = normalise(comments.pop("text", spaced)), 0
    words: list[Word] = []
    for token in tokens:
        start = end + text.startswith(" ", end)
        if not token.form or not text.startswith(token.form, start):
            raise WordgeomError(
                f"the word {token.form!r:.40} in line {token.line} of {path} does not match its "
                f"sentence, which goes on {text[start : start + 40]!r}"
            )
        end = start + len(token.form)
        words += _words(token, start)
    if end < len(text):
        raise WordgeomError(
            f"the words that end in line {lines[-1][0]} of {path} do not match their sentence, "
            f"which goes on {text[end : end + 40]!r}"
        )
    return Text.of(text, words=words, columns=comments)


def _tokens(path: Path, lines: list[tuple[int, str]]) -> Iterator[_Token]:
    last_of_token = 0
    words: list[list[str]] = []  # of the last token, which fills as its lines follow
    for number, line in lines:
        cells = line.split("\t")
        if len(cells) != 10 or not (match := _ID.fullmatch(cells[0])):
            raise WordgeomError(f"line {number} of {path} is not CoNLL-U: a number and nine cells")
        if match[2] == ".":  # a word that is understood, and not written
            continue
        if match[2] or int(match[1]) > last_of_token:
            last_of_token, words = int(match[3] or match[1]), []
            yield _Token(number, normalise(cells[1]), "SpaceAfter=No" not in cells[9], words)
        if not match[2]:
            words.append(cells)


def _words(token: _Token, start: int) -> Iterator[Word]:
    """Give *do* and *n't* their own characters. *De* and *le* each get all those of *du*."""
    forms = [normalise(cells[1]) for cells in token.words]
    is_spelt_out = "".join(forms) == token.form
    for form, cells in zip(forms, token.words, strict=True):
        tags = {name: cells[index] for name, index in _TAGS.items()}
        yield Word(start, start + len(form if is_spelt_out else token.form), spelling(form), tags)
        start += len(form) * is_spelt_out

"""Word-in-Context: pairs of sentences, and whether a word has the same sense in both."""

from typing import NamedTuple

from wordgeom.data.downloads import lines_of
from wordgeom.data.words import is_word


class Use(NamedTuple):
    sentence: str  # with spaces between its tokens
    place: int  # of the word among the sentence's words, punctuation not counted


class Pair(NamedTuple):
    word: str
    uses: tuple[Use, Use]
    same_sense: bool


def wic(part: str) -> list[Pair]:
    """`dev` or `test`."""
    lines = (lines_of(f"wic/{part}/{part}.{kind}.txt") for kind in ("data", "gold"))
    return [pair_of(line, gold) for line, gold in zip(*lines, strict=True)]


def pair_of(line: str, gold: str) -> Pair:
    word, _, positions, *sentences = line.split("\t")
    one, other = (
        Use(sentence, sum(map(is_word, sentence.split()[: int(position)])))
        for sentence, position in zip(sentences, positions.split("-"), strict=True)
    )
    return Pair(word, (one, other), gold == "T")

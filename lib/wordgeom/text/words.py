"""Sentences and words, cut the same way for every model."""

import hashlib
import re
import unicodedata
from bisect import bisect_right
from itertools import accumulate
from typing import NamedTuple

from unicode_segmentation_rs import split_word_bounds, unicode_words

# Thai, Lao, Myanmar, Khmer, kana and Han: scripts that put no space between words.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff]"
)


class Span(NamedTuple):
    start: int
    stop: int


def spelling(word: str) -> str:
    """Give a word the form by which every command knows it: NFC, with a straight apostrophe."""
    return word if word.isascii() else unicodedata.normalize("NFC", word).replace("\u2019", "'")


def normalise(text: str) -> str:
    """Give a text the form that a model reads: NFC, with single spaces."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def offsets_before_normalising(text: str, offsets: list[int]) -> list[int]:
    """Where in `text` these places of `normalise(text)` lie. None may be inside a space."""
    if normalise(text) == text:
        return offsets
    chunks = list(re.finditer(r"\S+", text))
    starts = [0, *accumulate(len(normalise(chunk[0])) + 1 for chunk in chunks)]

    def before(offset: int) -> int:
        index = bisect_right(starts, offset) - 1
        chunk = chunks[index][0]
        ends = range(len(chunk) + 1)
        inside = bisect_right(ends, offset - starts[index], key=lambda n: len(normalise(chunk[:n])))
        return chunks[index].start() + inside - 1

    return list(map(before, offsets))


def is_word(token: str) -> bool:
    return any(map(str.isalnum, token))


def token_spans(sentence: str, segmenter: str) -> list[Span]:
    """Where the words and the punctuation marks of a sentence lie."""
    if segmenter == "whitespace":
        return [Span(*match.span()) for match in re.finditer(r"\S+", sentence)]
    spans, start = [], 0
    for segment in split_word_bounds(sentence):
        if not segment.isspace():
            # A combining mark after a space joins that space.
            spans.append(Span(start + len(segment) - len(segment.lstrip()), start + len(segment)))
        start += len(segment)
    return spans


def word_spans(sentence: str, segmenter: str) -> list[Span]:
    spans = token_spans(sentence, segmenter)
    return [span for span in spans if is_word(sentence[span.start : span.stop])]


def words_of(sentence: str, segmenter: str) -> list[str]:
    """For counting: ten times as fast as `word_spans`, and the same but for stray marks."""
    if segmenter == "whitespace":
        return list(filter(is_word, sentence.split()))
    return list(unicode_words(sentence))


def tokens_of(sentence: str, segmenter: str) -> list[str]:
    """The words and the punctuation marks."""
    if segmenter == "whitespace":
        return sentence.split()
    return " ".join(split_word_bounds(sentence)).split()


def has_unspaced_script(text: str) -> bool:
    return bool(_UNSPACED.search(text))


def unspaced_share(sentences: list[str]) -> float:
    text = "".join(sentences[:: max(1, len(sentences) // 2000)])
    return len(_UNSPACED.findall(text)) / max(1, len(text))


def seeded_rank(seed: int, *names: object) -> int:
    """A random 63-bit number that depends on its arguments alone, and so on no order."""
    key = "\0".join(map(str, (seed, *names))).encode()
    return int.from_bytes(hashlib.blake2b(key, digest_size=8).digest()) >> 1

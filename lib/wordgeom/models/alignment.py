"""Which pieces of the intact sentence belong to which word."""

import sys
from bisect import bisect_left, bisect_right
from collections import Counter
from functools import cache
from itertools import takewhile
from typing import Any

from wordgeom.errors import WordgeomError, flag
from wordgeom.models.backend import Encoded
from wordgeom.text.words import Span, word_spans

_SENTENCES_AT_ONCE = 2000


def loses_capitals(tokenizer: Any) -> bool:
    """Whether it lower-cases text though its vocabulary is cased, as a bare vocab.txt does."""
    normalizer = tokenizer.backend_tokenizer.normalizer
    if normalizer is None or not normalizer.normalize_str("A").islower():
        return False
    pieces = tokenizer.backend_tokenizer.get_vocab(with_added_tokens=False)
    return any(
        tokenizer.convert_tokens_to_string([piece]) == piece  # a byte only looks like a capital
        for piece in pieces
        if len(piece) > 1 and piece.isalpha() and piece.lower() != piece
    )


class Aligner:
    def __init__(
        self, tokenizer: Any, max_length: int, causal: bool, start_token: bool, counts: Counter[str]
    ) -> None:
        self.tokenizer, self.max_length, self.counts = tokenizer, max_length, counts
        self.causal, self.start_token = causal, start_token
        self.unknown = tokenizer.unk_token_id
        self.control = set(tokenizer.all_special_ids) - {self.unknown}
        self.is_blank = cache(self._is_blank)

    def encode(self, sentences: list[str], segmenter: str) -> list[Encoded]:
        encoded = []
        for first in range(0, len(sentences), _SENTENCES_AT_ONCE):
            texts = sentences[first : first + _SENTENCES_AT_ONCE]
            found = self.tokenizer(
                texts,
                return_offsets_mapping=True,
                return_special_tokens_mask=True,
                split_special_tokens=True,  # "[SEP]" in a user's text is text
                verbose=False,
            )
            rows = found["input_ids"], found["offset_mapping"], found["special_tokens_mask"]
            for text, ids, offsets, added in zip(texts, *rows, strict=True):
                encoded.append(
                    self._sentence(text, word_spans(text, segmenter), ids, offsets, added)
                )
        return encoded

    def _sentence(
        self, text: str, words: list[Span], ids: list[int], offsets: list[Span], added: list[int]
    ) -> Encoded:
        start = len(list(takewhile(bool, added)))
        stop = len(ids) - len(list(takewhile(bool, reversed(added[start:]))))
        opening, body, closing = self._opening(ids[:start]), ids[start:stop], ids[stop:]
        spans = self._align(words, body, offsets[start:stop])
        self.counts["words_without_a_piece"] += len(words) - len(spans)

        room = self.max_length - len(opening) - len(closing)
        if len(body) > room:
            fitting = {word: span for word, span in spans.items() if span.stop <= room}
            self.counts["words_beyond_the_length_limit"] += len(spans) - len(fitting)
            self.counts["sentences_cut"] += 1
            spans = fitting
            body = body[: max((span.stop for span in spans.values()), default=0)]

        self.counts["pieces"] += len(body)
        self.counts["unknown_pieces"] += body.count(self.unknown)
        self.counts["sentences_with_a_control_token"] += not self.control.isdisjoint(body)
        return Encoded(
            text,
            (*opening, *body, *closing),
            [sys.intern(text[word.start : word.stop]) for word in spans],
            [Span(span.start + len(opening), span.stop + len(opening)) for span in spans.values()],
            [word.start for word in spans],
        )

    def _align(self, words: list[Span], ids: list[int], offsets: list[Span]) -> dict[Span, Span]:
        """From a word's characters to the pieces that share one of them."""
        starts, stops = [word.start for word in words], [word.stop for word in words]
        spans: dict[Span, Span] = {}
        for position, (piece, (start, stop)) in enumerate(zip(ids, offsets, strict=True)):
            if start == stop or self.is_blank(piece):
                continue
            for word in words[bisect_right(stops, start) : bisect_left(starts, stop)]:
                spans[word] = Span(spans[word].start if word in spans else position, position + 1)
        return spans

    def _is_blank(self, piece: int) -> bool:
        """Offsets cannot tell: a bare "▁" claims the next word's first character."""
        token = self.tokenizer.convert_ids_to_tokens(piece)
        if piece == self.unknown:
            return False
        return not token.strip("▁") or not self.tokenizer.convert_tokens_to_string([token]).strip()

    def _opening(self, added: list[int]) -> list[int]:
        if not self.start_token:
            return []
        if added or not self.causal:
            return added
        for token in (self.tokenizer.bos_token_id, self.tokenizer.eos_token_id):
            if token is not None:
                return [token]
        raise WordgeomError(
            f"the tokenizer has no BOS or EOS to start with; add {flag('start_token', 'none')}"
        )

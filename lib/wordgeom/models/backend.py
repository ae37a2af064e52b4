"""What the library asks of a model: to cut sentences into pieces, and to give their states."""

import sys
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Protocol, runtime_checkable

import torch
from torch import Tensor

from wordgeom.options import Options
from wordgeom.text.annotated import Tags, Word, columns_of
from wordgeom.text.words import Span

Ids = tuple[int, ...]
DECODER, BILM = "decoder", "bidirectional LSTM"  # the other kinds of model are encoders


class Encoded(NamedTuple):
    """One sentence as a model reads it.

    `ids` are its pieces, special ones included. For each of its `words`, `spans` gives the start
    and stop of the positions in `ids` that make the word's vector, and `starts` gives the word's
    first character in `text`. A text beyond the model's limit is read in parts, and `cuts` gives
    the position in `ids` at which each part after the first starts. `ends` and `tags` are for
    words that are not spelt as in `text`, or that have columns.
    """

    text: str
    ids: Ids
    words: list[str]
    spans: list[Span]
    starts: Sequence[int] = ()
    cuts: tuple[int, ...] = ()
    ends: Sequence[int] = ()
    tags: Sequence[Tags] = ()

    def columns(self) -> list[Tags]:
        """Give each word's tags, together with its sentence's columns."""
        shared = columns_of(self.text)
        return [{**shared, **tags} for tags in self.tags] or [shared] * len(self.words)

    def part_spans(self) -> list[Span]:
        """Return the start and stop of each part in `ids`."""
        return [Span(*ends) for ends in pairwise((0, *self.cuts, len(self.ids)))]


def encoded_words(
    text: str, ids: Ids, words: Sequence[Word], spans: list[Span], cuts: tuple[int, ...] = ()
) -> Encoded:
    """Make a sentence of these words. A plain one gets no `ends` or `tags`, to save memory."""
    forms, starts = [sys.intern(word.form) for word in words], [word.start for word in words]
    is_spelt_out = all(word.stop - word.start == len(word.form) for word in words)
    ends = [] if is_spelt_out else [word.stop for word in words]
    tags = [word.tags for word in words] if any(word.tags for word in words) else []
    return Encoded(text, ids, forms, spans, starts, cuts, ends, tags)


@runtime_checkable
class Backend(Protocol):
    """A model as the library runs it. Transformers, plain functions and ELMo each implement this.

    `load_model` takes any object that does. The layers are numbered 0 to `depth`, and a vector has
    `width` dimensions. `kind` is "encoder", "decoder" or the like. `network` holds the weights,
    which lie on `device`. `tokenizer` may be None.
    """

    kind: str
    depth: int
    width: int
    device: torch.device
    network: torch.nn.Module
    tokenizer: Any

    def encode(self, sentences: list[str], options: Options, counts: Counter[str]) -> list[Encoded]:
        """Align words with pieces, and add the number of those to `counts["pieces"]`.

        `options` has the call's options as attributes, such as `words` and `start_token`.
        """

    def piece_names(self, ids: Sequence[int]) -> list[str]:
        """Spell these pieces for a reader."""

    def hidden_states(self, batch: list[Ids], last: int | None = None) -> Sequence[Tensor]:
        """Return (sentences, positions, width) for each layer, padded on the right.

        A sentence's vectors are those that it has when read alone. The layers above `last` may be
        left out.
        """

"""What the pass over a corpus needs from a model."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from wordgeom.data.words import Span

DECODER, BILM = "decoder", "bidirectional LSTM"  # the other kinds of model are encoders


class Encoded(NamedTuple):
    """One sentence as a model reads it."""

    text: str
    ids: tuple[int, ...]
    words: list[str]
    spans: list[Span]  # for each word, the positions in `ids` that make its vector


class Model(Protocol):
    kind: str
    depth: int  # the layers are numbered 0 to depth
    width: int
    device: torch.device
    network: torch.nn.Module

    def encode(
        self, sentences: list[str], segmenter: str, start_token: bool, counts: Counter[str]
    ) -> list[Encoded]:
        """Align words with pieces, and add to `counts` what was read and what was lost."""

    def piece_names(self, ids: Sequence[int]) -> list[str]: ...

    def hidden_states(
        self, batch: list[tuple[int, ...]], last: int | None = None
    ) -> Sequence[Tensor]:
        """For each layer, (sentences, positions, width), padded on the right.

        The model may leave out the layers above `last`.
        """

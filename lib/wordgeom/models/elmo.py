"""ELMo as a model to measure."""

import json
import sys
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from wordgeom.data.downloads import obtain
from wordgeom.data.words import Span, is_word, token_spans
from wordgeom.errors import WordgeomError
from wordgeom.models.bilm import BEGIN_SENTENCE, END_SENTENCE, BiLm, spelt
from wordgeom.models.elmo_weights import read_weights
from wordgeom.models.interface import BILM, Encoded
from wordgeom.models.sources import Source, elmo_weights_in


class Elmo:
    """Every sentence starts from a zero state, so that no vector depends on the batch."""

    kind = BILM

    def __init__(self, network: BiLm, characters_per_token: int) -> None:
        self.bilm, self._spell = network, partial(spelt, length=characters_per_token)
        self.network: torch.nn.Module = network
        self.depth, self.width = network.depth, network.width
        self.device = next(network.parameters()).device
        # ELMo has no vocabulary, so ids are given to tokens as they are met.
        self._ids: dict[str, int] = {}
        self._names = ["<S>", "</S>"]
        self._spellings = [self._spell([BEGIN_SENTENCE]), self._spell([END_SENTENCE])]

    def encode(
        self, sentences: list[str], segmenter: str, start_token: bool, counts: Counter[str]
    ) -> list[Encoded]:
        encoded = []
        for text in sentences:
            tokens = [sys.intern(text[start:stop]) for start, stop in token_spans(text, segmenter)]
            ids = self.token_ids(tokens)[0 if start_token else 1 :]
            words = {i: token for i, token in enumerate(tokens, int(start_token)) if is_word(token)}
            encoded.append(
                Encoded(text, ids, list(words.values()), [Span(i, i + 1) for i in words])
            )
            counts["pieces"] += len(tokens)
        return encoded

    def token_ids(self, tokens: list[str]) -> tuple[int, ...]:
        """Between the two sentence marks."""
        for token in tokens:
            if token not in self._ids:
                self._ids[token] = len(self._names)
                self._names.append(token)
                self._spellings.append(self._spell(token.encode()))
        return (0, *(self._ids[token] for token in tokens), 1)

    def piece_names(self, ids: Sequence[int]) -> list[str]:
        return [self._names[i] for i in ids]

    def embed(self, batch: list[tuple[int, ...]]) -> tuple[Tensor, Tensor]:
        """The character encoder's vectors, padded on the right, and each sentence's length."""
        longest = max(map(len, batch))
        ids = torch.tensor([[*row, *[0] * (longest - len(row))] for row in batch])
        distinct, place = ids.unique(return_inverse=True)
        characters = torch.tensor([self._spellings[i] for i in distinct.tolist()])
        vectors = self.bilm.characters(characters.to(self.device))[place.to(self.device)]
        return vectors, torch.tensor([len(row) for row in batch], device=self.device)

    @torch.inference_mode()
    def hidden_states(
        self, batch: list[tuple[int, ...]], last: int | None = None
    ) -> Sequence[Tensor]:
        layers: list[Tensor] = self.bilm(*self.embed(batch))[0]
        return layers


def load_elmo(source: Source, device: torch.device, dtype: torch.dtype) -> Elmo:
    if source.local:
        folder = Path(source.location)
        settings, weights = sorted(folder.glob("*options*.json")), elmo_weights_in(folder)
        if len(settings) != 1 or len(weights) != 1:
            raise WordgeomError(f"{folder} must hold one *options.json and one *weights.hdf5")
    else:
        settings, weights = [obtain("elmo/options.json")], [obtain("elmo/weights.hdf5")]
    options = json.loads(settings[0].read_text(encoding="utf-8-sig"))
    try:
        network = BiLm(options)
        read_weights(weights[0], network)
    except (KeyError, RuntimeError) as error:
        raise WordgeomError(
            f"{weights[0].name} and {settings[0].name} are not a matching pair of ELMo files"
        ) from error
    characters = options["char_cnn"]["max_characters_per_token"]
    return Elmo(network.to(device, dtype).eval(), characters)

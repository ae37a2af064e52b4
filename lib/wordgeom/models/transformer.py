"""Any Hugging Face text model, with nothing specific to one architecture."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from wordgeom.errors import WordgeomError
from wordgeom.models.alignment import Aligner
from wordgeom.models.early_stop import find_blocks, inputs_of
from wordgeom.models.interface import DECODER, Encoded

_NO_LIMIT = 10**9  # tokenizers that do not know their limit claim 1e30


class Transformer:
    def __init__(
        self, network: Any, tokenizer: Any, has_decoder: bool, device: torch.device
    ) -> None:
        """`device` takes the input and the word vectors. The weights may be spread over others."""
        self.network, self.tokenizer, self.device = network, tokenizer, device
        self.vocabulary_size = network.get_input_embeddings().weight.shape[0]
        self._padding = tokenizer.pad_token_id or 0
        if self._padding >= self.vocabulary_size:
            self._padding = 0
        network.config.use_cache = False

        special = set(tokenizer.all_special_ids)
        a, b, c, d = [i for i in range(self.vocabulary_size)[:5000] if i not in special][-4:]
        probe: list[tuple[int, ...]] = [(a, b, c), (a, b, d)]
        states = self.hidden_states(probe)
        self.depth, self.width = len(states) - 1, max(state.shape[-1] for state in states)
        # No config flag marks a causal model: it is one if its last token changes no earlier state.
        one, other = states[-1][:, :-1].float()
        self.causal = bool((one - other).norm() <= 1e-5 * one.norm())
        encoder = "encoder of an encoder-decoder" if has_decoder else "encoder"
        self.kind = DECODER if self.causal else encoder
        self.max_length = self._max_length()
        self._blocks = find_blocks(network, lambda: self.hidden_states(probe), states)

    def encode(
        self, sentences: list[str], segmenter: str, start_token: bool, counts: Counter[str]
    ) -> list[Encoded]:
        aligner = Aligner(self.tokenizer, self.max_length, self.causal, start_token, counts)
        encoded = aligner.encode(sentences, segmenter)
        highest = max((max(sentence.ids, default=0) for sentence in encoded), default=0)
        if highest >= self.vocabulary_size:
            raise WordgeomError(
                f"the tokenizer does not belong to this model: it gives the id {highest}, "
                f"and the model has {self.vocabulary_size} embeddings"
            )
        return encoded

    def piece_names(self, ids: Sequence[int]) -> list[str]:
        return list(self.tokenizer.convert_ids_to_tokens(list(ids)))

    @torch.inference_mode()
    def hidden_states(
        self, batch: list[tuple[int, ...]], last: int | None = None
    ) -> Sequence[Tensor]:
        if last is not None and last < len(self._blocks):
            return inputs_of(self._blocks[: last + 1], lambda: self.hidden_states(batch))
        longest = max(map(len, batch))
        ids = torch.tensor([[*row, *[self._padding] * (longest - len(row))] for row in batch])
        mask = torch.arange(longest) < torch.tensor([len(row) for row in batch])[:, None]
        states: Sequence[Tensor] = self.network(
            input_ids=ids.to(self.device),
            attention_mask=mask.long().to(self.device),
            output_hidden_states=True,
        ).hidden_states
        if any(state.shape[0] != len(batch) or state.shape[1] < longest for state in states):
            raise WordgeomError("this model does not keep one vector for each piece in each layer")
        return states

    def _max_length(self) -> int:
        positions = getattr(self.network.config, "max_position_embeddings", None) or _NO_LIMIT
        for name, module in self.network.named_modules():
            # RoBERTa numbers its positions from just after the padding index.
            padding = getattr(module, "padding_idx", None)
            if name.endswith("position_embeddings") and padding is not None:
                positions -= padding + 1
        limits = (positions, self.tokenizer.model_max_length, _NO_LIMIT)
        return int(min(limit for limit in limits if limit > 0))

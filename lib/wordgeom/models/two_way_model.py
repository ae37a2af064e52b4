"""ELMo's network as a language model for the shared trainer."""

import string
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from wordgeom.data.training_text import END, TrainingText
from wordgeom.models.bilm import BEGIN_SENTENCE, END_SENTENCE, BiLm, spelt
from wordgeom.models.language_models import LanguageModel


class TwoWayModel(LanguageModel):
    """As in ELMo, the two directions share the character encoder and the softmax."""

    directions = 2
    spellings: Tensor

    def __init__(self, text: TrainingText, options: dict[str, Any]) -> None:
        super().__init__(torch.from_numpy(text.counts), options["lstm"]["projection_dim"])
        self.network, self.cells = BiLm(options), options["lstm"]["dim"]
        for name, weights in self.network.named_parameters():
            if weights.dim() > 1 and "embedding" not in name:  # torch's own start fades with depth
                torch.nn.init.kaiming_normal_(weights, nonlinearity="linear")
        length = options["char_cnn"]["max_characters_per_token"]
        spellings = [spelt(token.encode(), length) for token in text.tokens]
        spellings[END] = spelt([BEGIN_SENTENCE], length)
        self.register_buffer("spellings", torch.tensor(spellings), persistent=False)

    def embed(self, ids: Tensor) -> Tensor:
        distinct, place = ids.unique(return_inverse=True)
        return functional.embedding(place, self.network.characters(self.spellings[distinct]))

    def first_state(self, streams: int) -> Tensor:
        """For each LSTM and each of its streams, the unprojected output and then the cell."""
        return self.outputs.new_zeros(len(self.network.lstms), streams // 2, 2 * self.cells)

    def forward(self, vectors: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        tops, states = list(vectors.chunk(2, dim=1)), []
        for index, lstm in enumerate(self.network.lstms):
            way, layer = divmod(index, self.network.depth)
            top, last = _fused(lstm, tops[way], state[index])
            tops[way] = top + tops[way] if layer and self.network.skip else top
            states.append(last)
        return torch.cat(tops, dim=1), torch.stack(states)

    @torch.no_grad()
    def for_any_text(self) -> BiLm:
        """The training text has no capitals and one mark, so those characters borrow vectors."""
        network = deepcopy(self.network)
        table = network.characters.embedding.weight
        table[list(string.ascii_uppercase.encode())] = table[list(string.ascii_lowercase.encode())]
        table[END_SENTENCE] = table[BEGIN_SENTENCE]
        return network


def _fused(lstm: Any, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
    """Without clipping, the projection folds into the weights of torch's own, quicker LSTM."""

    def reordered(rows: Tensor, added_to_forget: int = 0) -> Tensor:
        admit, candidate, forget, emit = rows.chunk(4)
        return torch.cat([admit, forget + added_to_forget, candidate, emit])

    recurrent = lstm.from_state.weight @ lstm.projection.weight
    bias = reordered(lstm.from_input.bias, 1)
    weights = [
        reordered(lstm.from_input.weight),
        reordered(recurrent),
        bias,
        torch.zeros_like(bias),
    ]
    outputs, *last = torch.lstm(
        x.contiguous(),
        [part.contiguous() for part in state[None].chunk(2, dim=2)],
        weights,
        has_biases=True,
        num_layers=1,
        dropout=0.0,
        train=torch.is_grad_enabled(),
        bidirectional=False,
        batch_first=False,
    )
    return lstm.projection(outputs), torch.cat(last, dim=2)[0]

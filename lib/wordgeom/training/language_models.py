"""Mikolov's recurrent language model and Bengio's feed-forward one.

Each turns word vectors into hidden vectors. The buffers are tables with a row for each word, which
the trainer updates sparsely.
"""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn


class LanguageModel(nn.Module):
    directions = 1  # with 2, the second half of the streams is the first half backwards
    outputs: Tensor
    output_bias: Tensor

    def __init__(self, counts: Tensor, dim: int) -> None:
        super().__init__()
        self.register_buffer("outputs", torch.zeros(len(counts), dim))
        # It starts as the unigram model.
        self.register_buffer("output_bias", ((counts + 1) / (counts + 1).sum()).log().float())

    def embed(self, ids: Tensor) -> Tensor:
        """The words' vectors. If they are a leaf of the graph, they are rows of `inputs`."""
        raise NotImplementedError

    def first_state(self, streams: int) -> Tensor:
        raise NotImplementedError

    def forward(self, vectors: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """(steps, streams, dim) to hidden vectors of that shape, and the state to go on from."""
        raise NotImplementedError

    def with_history(self, ids: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """The words whose vectors `forward` needs, and the state to give it."""
        return ids, state

    def log_probabilities(self, hidden: Tensor) -> Tensor:
        return nn.functional.linear(hidden, self.outputs, self.output_bias).log_softmax(dim=-1)


class WordTableModel(LanguageModel):
    inputs: Tensor  # the word vectors

    def __init__(self, counts: Tensor, dim: int) -> None:
        super().__init__(counts, dim)
        self.register_buffer("inputs", 0.01 * torch.randn(len(counts), dim))

    def embed(self, ids: Tensor) -> Tensor:
        return nn.functional.embedding(ids, self.inputs).requires_grad_()


class _Recurrence(torch.autograd.Function):
    """Its gradient is written out, so that W's is one large product and not one for each step."""

    @staticmethod
    def forward(context: Any, vectors: Tensor, state: Tensor, weights: Tensor) -> Tensor:
        states = torch.cat([state[None], vectors])
        for before, now in pairwise(states):
            now.addmm_(before, weights.T).sigmoid_().sub_(0.5)
        context.save_for_backward(states, weights)
        return states[1:]

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, Tensor]:
        states, weights = context.saved_tensors
        errors, quarter = torch.empty_like(gradient), gradient.new_full((), 0.25)
        for step in reversed(range(len(errors))):
            error, state = gradient[step], states[step + 1]
            if step + 1 < len(errors):
                error = torch.addmm(error, errors[step + 1], weights)
            slope = torch.addcmul(quarter, state, state, value=-1)  # the sigmoid's
            torch.mul(error, slope, out=errors[step])
        return errors, None, errors.flatten(0, 1).T @ states[:-1].flatten(0, 1)


class RNNLM(WordTableModel):
    """s(t) = sigmoid(U w(t) + W s(t-1)) and y(t) = softmax(V s(t)).

    The state is kept as s - 1/2. That only adds a bias to each equation, and it learns faster.
    """

    def __init__(self, counts: Tensor, dim: int) -> None:
        super().__init__(counts, dim)
        self.recurrent = nn.Parameter(torch.randn(dim, dim) / dim**0.5)

    def first_state(self, streams: int) -> Tensor:
        return self.inputs.new_zeros(streams, self.inputs.shape[1])

    def forward(self, vectors: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        states = _Recurrence.apply(vectors, state, self.recurrent)
        return states, states[-1]


class NNLM(WordTableModel):
    """y = softmax(b + U tanh(d + H x)), where x joins the vectors of the last `window` words."""

    def __init__(self, counts: Tensor, dim: int, window: int) -> None:
        super().__init__(counts, dim)
        self.window, self.hidden = window, nn.Linear(window * dim, dim)

    def first_state(self, streams: int) -> Tensor:
        return self.inputs.new_zeros(self.window - 1, streams, dtype=torch.long)

    def with_history(self, ids: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        joined = torch.cat([state, ids])
        return joined, joined[len(ids) :]

    def forward(self, vectors: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        steps = len(vectors) - self.window + 1
        x = torch.cat([vectors[first : first + steps] for first in range(self.window)], dim=-1)
        return torch.tanh(self.hidden(x)), state

"""Mikolov's recurrent language model and Bengio's feed-forward one.

Each turns word vectors into hidden vectors. The buffers are tables with a row for each word, which
the trainer updates sparsely.
"""

from typing import Any

import torch
from torch import Tensor, nn


class LanguageModel(nn.Module):
    directions = 1  # with 2, the second half of the streams is the first half backwards
    products = torch.float32  # of the large products; the weights are always float32
    outputs: Tensor
    output_bias: Tensor

    def __init__(self, counts: Tensor, dim: int) -> None:
        super().__init__()
        self.register_buffer("outputs", torch.zeros(len(counts), dim))
        # It starts as the unigram model.
        self.register_buffer("output_bias", ((counts + 1) / (counts + 1).sum()).log().float())

    def embed(self, ids: Tensor) -> Tensor:
        """Look up the words' vectors.

        If they are a leaf of the graph, they are rows of `inputs`.
        """
        raise NotImplementedError

    def first_state(self, streams: int) -> Tensor:
        raise NotImplementedError

    def forward(self, vectors: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Turn (steps, streams, dim) into hidden vectors of that shape, and the next state."""
        raise NotImplementedError

    def with_history(self, ids: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Give the words whose vectors `forward` needs, and the state to give it."""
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


def product(a: Tensor, b: Tensor, dtype: torch.dtype, plus: Tensor | None = None) -> Tensor:
    """Compute a @ b in `dtype`.

    If `plus` is given, the product is added to it in place.
    """
    if dtype == torch.bfloat16:
        found = a.bfloat16() @ b.bfloat16()
        return found.float() if plus is None else plus.add_(found)
    if plus is None:
        return a @ b
    return plus.addmm_(a, b) if a.dim() == 2 else plus.baddbmm_(a, b)


class _Recurrence(torch.autograd.Function):
    """Its gradient is written out, so that W's is one large product and not one for each step."""

    @staticmethod
    def forward(context: Any, vectors: Tensor, state: Tensor, weights: Tensor) -> Tensor:
        sigmoids, states = (
            torch.empty_like(vectors),
            state.new_empty(len(vectors) + 1, *state.shape),
        )
        states[0] = state
        for step, now in enumerate(sigmoids):
            product(states[step], weights.T, weights.dtype, plus=now.copy_(vectors[step]))
            torch.sub(now.sigmoid_(), 0.5, out=states[step + 1])
        context.save_for_backward(sigmoids, states, weights)
        return states[1:]

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, Tensor]:
        sigmoids, states, weights = context.saved_tensors
        errors, dtype = torch.empty_like(gradient), weights.dtype
        for step in reversed(range(len(errors))):
            error = errors[step].copy_(gradient[step])
            if step + 1 < len(errors):
                product(errors[step + 1], weights, dtype, plus=error)
            torch.ops.aten.sigmoid_backward(error, sigmoids[step], grad_input=error)
        return errors, None, product(errors.flatten(0, 1).T, states[:-1].flatten(0, 1), dtype)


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
        states = _Recurrence.apply(vectors, state, self.recurrent.to(self.products))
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

"""The one trainer of the language models, on any device.

The text is cut into streams that are read side by side, a few steps at a time. The softmax is
estimated from a few sampled words, so a step touches only some rows of the two large tables.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from wordgeom.data.training_text import END, TrainingText
from wordgeom.data.words import seeded_rank
from wordgeom.models.language_models import LanguageModel

STREAMS, STEPS, SAMPLES = 256, 8, 256
DENSE_RATE = 0.002
_FEWEST_UPDATES = 200  # a short text gets fewer streams, so that an epoch has this many
_PERPLEXITY_STREAMS, _PERPLEXITY_TOKENS = 32, 20_000


class Trainer:
    """Row-wise Adagrad for the tables, and Adam for the rest."""

    def __init__(
        self, model: LanguageModel, text: TrainingText, epochs: int, rate: float, seed: int
    ) -> None:
        self.model, self.rate, self.seed = model, rate, seed
        self.device = model.inputs.device
        streams = max(1, min(STREAMS, len(text.shuffled) // (STEPS * _FEWEST_UPDATES)))
        self.text = side_by_side(text.shuffled, streams)
        self.updates_per_epoch = -(-self.text.shape[1] // STEPS)
        self.updates, self.done, self.tokens_seen = epochs * self.updates_per_epoch, 0, 0
        self.state = model.first_state(streams)

        weights = torch.from_numpy(text.counts + 1.0) ** 0.75
        self.cumulative = (weights / weights.sum()).cumsum(dim=0)
        self.log_expected = (SAMPLES * weights / weights.sum()).log().float().to(self.device)
        self.squares = {name: table.new_zeros(len(table)) for name, table in model.named_buffers()}
        self.adam = torch.optim.Adam(
            model.parameters(), DENSE_RATE, fused=self.device.type != "mps"
        )

    def update(self) -> Tensor:
        """One step. It returns the sampled loss for each token, and leaves it on the device."""
        first = self.done % self.updates_per_epoch * STEPS
        if not first:
            self.state = self.model.first_state(len(self.text))
        given, targets = inputs_and_targets(self.text, first, STEPS, self.device)
        given, state = self.model.with_history(given, self.state)

        vectors = functional.embedding(given, self.model.inputs).requires_grad_()
        hidden, state = self.model(vectors, state)
        loss, hidden_gradient = self._learn_outputs(
            hidden.detach().flatten(0, 1), targets.flatten()
        )
        hidden.backward(hidden_gradient.view_as(hidden))
        assert vectors.grad is not None
        self._adagrad("inputs", *_summed_by_word(given.flatten(), vectors.grad.flatten(0, 1)))
        self.adam.step()
        self.adam.zero_grad()

        self.state = state.detach()
        self.done += 1
        self.tokens_seen += targets.numel()
        return loss

    def _learn_outputs(self, hidden: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """The mean loss, and the summed loss's gradient for `hidden`.

        Each target competes with the same sampled words. The gradients are written out because
        autograd would copy each large tensor once more.
        """
        sampled, copies = self._sampled().unique(return_counts=True)
        words, n = torch.cat([targets, sampled]), len(targets)
        rows = self.model.outputs.index_select(0, words)
        bias = self.model.output_bias[words] - self.log_expected[words]
        own = (hidden * rows[:n]).sum(dim=1) + bias[:n]
        rivals = torch.addmm(bias[n:] + copies.log(), hidden, rows[n:].T)
        # A target that was also sampled is no rival of itself.
        column = torch.searchsorted(sampled, targets).clamp(max=len(sampled) - 1)[:, None]
        clash = sampled[column] == targets[:, None]
        rivals.scatter_(1, column, rivals.gather(1, column).masked_fill(clash, -torch.inf))
        top = torch.maximum(own, rivals.amax(dim=1))
        own, rivals = (own - top).exp(), rivals.sub_(top[:, None]).exp_()
        total = own + rivals.sum(dim=1)
        own, rivals = own / total, rivals.div_(total[:, None])
        loss, errors = -own.log().mean(), (own - 1)[:, None]

        hidden_gradient = rows[:n].mul_(errors).addmm_(rivals, rows[n:])
        gradient = torch.empty_like(rows)
        torch.mul(hidden, errors, out=gradient[:n])
        torch.mm(rivals.T, hidden, out=gradient[n:])
        self._adagrad("outputs", *_summed_by_word(words, gradient))
        of_bias = torch.cat([errors, rivals.sum(dim=0)[:, None]])
        self._adagrad("output_bias", *_summed_by_word(words, of_bias))
        return loss, hidden_gradient

    def _sampled(self) -> Tensor:
        """Seeded by the step, so that a resumed run and every device draw the same words."""
        chance = torch.Generator().manual_seed(seeded_rank(self.seed, self.done))
        uniform = torch.rand(SAMPLES, generator=chance, dtype=torch.float64)
        return torch.searchsorted(self.cumulative[:-1], uniform).to(self.device)

    def _adagrad(self, name: str, rows: Tensor, gradient: Tensor) -> None:
        table, squares = self.model.get_buffer(name), self.squares[name]
        table = table.view(len(table), -1)
        squares.index_add_(0, rows, gradient.norm(dim=1).square() / gradient.shape[1])
        steps = -self.rate / (squares[rows].sqrt() + 1e-8)
        table.index_copy_(0, rows, table.index_select(0, rows).addcmul_(gradient, steps[:, None]))

    def tensors(self) -> dict[str, Tensor]:
        """All that a run needs to go on from here."""
        moments = {
            f"adam.{index}.{name}": value
            for index, state in self.adam.state_dict()["state"].items()
            for name, value in state.items()
        }
        return {
            **{f"model.{name}": value for name, value in self.model.state_dict().items()},
            **{f"squares.{name}": value for name, value in self.squares.items()},
            **moments,
            "state": self.state.contiguous(),
            "progress": torch.tensor([self.done, self.tokens_seen]),
        }

    def restore(self, tensors: dict[str, Tensor]) -> None:
        def under(prefix: str) -> dict[str, Tensor]:
            return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}

        self.model.load_state_dict(under("model."))
        self.squares = {name: value.to(self.device) for name, value in under("squares.").items()}
        moments = {i: under(f"adam.{i}.") for i, _ in enumerate(self.model.parameters())}
        self.adam.load_state_dict({**self.adam.state_dict(), "state": moments})
        self.state = tensors["state"].to(self.device)
        self.done, self.tokens_seen = tensors["progress"].tolist()


def _summed_by_word(words: Tensor, gradients: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct words, and the sum of each one's rows. `index_add_` is far slower on a CPU."""
    ordered, order = words.sort(stable=True)
    distinct, counts = ordered.unique_consecutive(return_counts=True)
    return distinct, functional.embedding_bag(
        order, gradients, counts.cumsum(0) - counts, mode="sum"
    )


def side_by_side(tokens: np.ndarray, streams: int) -> np.ndarray:
    """(streams, length), without a copy. Fewer than `streams` tokens are left over."""
    return tokens[: len(tokens) // streams * streams].reshape(streams, -1)


def inputs_and_targets(
    text: np.ndarray, first: int, steps: int, device: torch.device
) -> tuple[Tensor, Tensor]:
    """Both (steps, streams). A stream's first word is predicted as if a paragraph had ended."""
    ids = torch.from_numpy(text[:, max(0, first - 1) : first + steps].T.astype(np.int64, order="C"))
    ids = (ids if first else functional.pad(ids, (0, 0, 1, 0), value=END)).to(device)
    return ids[:-1], ids[1:]


@torch.no_grad()
def perplexity(model: LanguageModel, tokens: np.ndarray) -> float:
    """Under the full softmax, on the first tokens. NaN if there are none."""
    tokens = tokens[:_PERPLEXITY_TOKENS]
    if not len(tokens):
        return torch.nan
    text = side_by_side(tokens, max(1, min(_PERPLEXITY_STREAMS, len(tokens) // 500)))
    state, total = model.first_state(len(text)), 0.0
    for first in range(0, text.shape[1], STEPS):
        given, targets = inputs_and_targets(text, first, STEPS, model.inputs.device)
        given, state = model.with_history(given, state)
        hidden, state = model(model.inputs[given], state)
        total -= float(model.log_probabilities(hidden).gather(2, targets[..., None]).sum())
    return float(torch.tensor(total / text.size, dtype=torch.float64).exp())

"""ELMo's network: a character CNN under two stacks of projected LSTMs, one in each direction."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

BEGIN_SENTENCE, END_SENTENCE, BEGIN_WORD, END_WORD, PADDING = range(256, 261)

State = tuple[Tensor, Tensor]  # an LSTM's output and its cell


def spelt(characters: Sequence[int], length: int) -> list[int]:
    """A token's bytes between the marks of a word, cut or padded to `length` in all."""
    marked = [BEGIN_WORD, *characters[: length - 2], END_WORD]
    return marked + [PADDING] * (length - len(marked))


class CharacterEncoder(nn.Module):
    def __init__(self, options: dict[str, Any], width: int) -> None:
        super().__init__()
        size, features = options["embedding"]["dim"], sum(n for _, n in options["filters"])
        self.embedding = nn.Embedding(PADDING + 1, size)
        self.convolutions = nn.ModuleList(
            nn.Conv1d(size, n, span) for span, n in options["filters"]
        )
        self.activation = {"relu": torch.relu, "tanh": torch.tanh}[options["activation"]]
        highways = range(options["n_highway"])
        self.carries = nn.ModuleList(nn.Linear(features, features) for _ in highways)
        self.transforms = nn.ModuleList(nn.Linear(features, features) for _ in highways)
        self.projection = nn.Linear(features, width)

    def forward(self, characters: Tensor) -> Tensor:
        """(tokens, characters) to (tokens, width)"""
        # A CPU compiles a kernel for each shape, so the rows are rounded up. And it is far
        # quicker on an image of height 1 with its channels last than on a sequence.
        padded = functional.pad(characters, (0, 0, 0, -len(characters) % 64))
        image = self.embedding(padded).detach().mT[:, :, None]
        maxima = [self._strongest(conv, padded, image) for conv in self.convolutions]
        x = self.activation(torch.cat(maxima, dim=1))
        for carry, transform in zip(self.carries, self.transforms, strict=True):
            gate = carry(x).sigmoid()
            x = gate * transform(x).relu() + (1 - gate) * x
        projected: Tensor = self.projection(x)
        return projected[: len(characters)]

    def _strongest(self, conv: Any, characters: Tensor, image: Tensor) -> Tensor:
        """Each filter's best match. It is scored again alone, so that gradients skip the rest."""
        found = functional.conv2d(image, conv.weight.detach()[:, :, None])
        _, place = functional.adaptive_max_pool2d(found, 1, return_indices=True)
        windows = characters.unfold(1, conv.weight.shape[2], 1)
        best = windows.gather(1, place.flatten(2).expand(-1, -1, windows.shape[2]))
        scores = torch.einsum("ce,fes->cfs", self.embedding.weight, conv.weight)
        strongest: Tensor = scores.gather(0, best).sum(dim=2) + conv.bias
        return strongest


class ClippedLstm(nn.Module):
    """torch's own LSTM can project its output, but cannot clip it."""

    def __init__(self, options: dict[str, Any]) -> None:
        super().__init__()
        self.width, self.cells = options["projection_dim"], options["dim"]
        self.cell_clip = options["cell_clip"] or torch.inf
        self.output_clip = options["proj_clip"] or torch.inf
        self.from_input = nn.Linear(self.width, 4 * self.cells)
        self.from_state = nn.Linear(self.width, 4 * self.cells, bias=False)
        self.projection = nn.Linear(self.cells, self.width, bias=False)

    def forward(self, x: Tensor, lengths: Tensor, state: State | None) -> tuple[Tensor, State]:
        output, cell = state or (x.new_zeros(len(x), self.width), x.new_zeros(len(x), self.cells))
        outputs = []
        for step, driven in enumerate(self.from_input(x).unbind(dim=1)):
            new_output, new_cell = self.step(driven, output, cell)
            running = (step < lengths)[:, None]
            output, cell = new_output.where(running, output), new_cell.where(running, cell)
            outputs.append(output)
        return torch.stack(outputs, dim=1), (output, cell)

    def step(self, driven: Tensor, output: Tensor, cell: Tensor) -> State:
        """`driven` is the input's part of the gates."""
        gates = torch.addmm(driven, output, self.from_state.weight.T)
        admit, candidate, forget, emit = gates.chunk(4, dim=-1)
        cell = torch.addcmul(admit.sigmoid() * candidate.tanh(), (forget + 1).sigmoid(), cell)
        cell = functional.hardtanh(cell, -self.cell_clip, self.cell_clip)
        output = self.projection(emit.sigmoid() * cell.tanh())
        return functional.hardtanh(output, -self.output_clip, self.output_clip), cell


class BiLm(nn.Module):
    def __init__(self, options: dict[str, Any]) -> None:
        """`options` is the content of AllenNLP's options.json."""
        super().__init__()
        lstm = options["lstm"]
        self.depth, self.width = lstm["n_layers"], 2 * lstm["projection_dim"]
        self.skip = lstm["use_skip_connections"]
        self.characters = CharacterEncoder(options["char_cnn"], lstm["projection_dim"])
        # The forward stack, then the backward one.
        self.lstms = nn.ModuleList(ClippedLstm(lstm) for _ in range(2 * self.depth))

    def forward(
        self, tokens: Tensor, lengths: Tensor, states: list[State] | None = None
    ) -> tuple[list[Tensor], list[State]]:
        """From the character encoder's (sentences, positions, width / 2) to all layers."""
        steps = torch.arange(tokens.shape[1], device=tokens.device)
        mirrored = torch.where(steps < lengths[:, None], lengths[:, None] - 1 - steps, steps)

        def reverse(x: Tensor) -> Tensor:
            return x.gather(1, mirrored[..., None].expand_as(x))

        stacks, final = [[tokens], [reverse(tokens)]], []
        for index, lstm in enumerate(self.lstms):
            stack = stacks[index // self.depth]
            output, state = lstm(stack[-1], lengths, states[index] if states else None)
            stack.append(output + stack[-1] if self.skip and len(stack) > 1 else output)
            final.append(state)
        layers = [
            torch.cat([ahead, reverse(back)], -1) for ahead, back in zip(*stacks, strict=True)
        ]
        return layers, final

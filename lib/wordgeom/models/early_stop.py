"""Running a transformer only as far as the layer that is wanted.

Hidden state k is the input of block k. Lowering `num_hidden_layers` would not do: the model's
closing norm would then be applied to it.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module, ModuleList


class _FarEnoughError(Exception):
    pass


def inputs_of(blocks: Sequence[Module], forward: Callable[[], object]) -> list[Tensor]:
    """What each block is given in `forward`, which ends before the last of them runs."""
    inputs: list[Tensor] = []

    def record(_: Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        inputs.append(args[0] if args else kwargs.get("hidden_states", torch.empty(0)))
        if len(inputs) == len(blocks):
            raise _FarEnoughError

    with ExitStack() as hooks, suppress(_FarEnoughError):
        for block in blocks:
            hooks.enter_context(block.register_forward_pre_hook(record, with_kwargs=True))
        forward()
    return inputs


def find_blocks(
    network: Module, forward: Callable[[], object], states: Sequence[Tensor]
) -> list[Module]:
    """The blocks whose inputs are `states`. Without any, the model has to run whole."""
    for module in network.modules():
        if isinstance(module, ModuleList) and len(module) == len(states) - 1:
            inputs = inputs_of(list(module), forward)
            if len(inputs) == len(module) and all(map(_same, inputs, states)):
                return list(module)
    return []


def _same(given: object, state: Tensor) -> bool:
    return isinstance(given, Tensor) and torch.equal(given.to(state.device), state)

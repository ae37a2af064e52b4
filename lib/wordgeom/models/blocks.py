"""Finding a transformer's stack of blocks, by what goes into them and what comes out."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module, ModuleList

Forward = Callable[[], object]


class _FarEnoughError(Exception):
    """Stops a model at the layer that is wanted, since hidden state k is the input of block k.

    Lowering `num_hidden_layers` would not do: the closing norm would then be applied to it.
    """


@contextmanager
def recording(blocks: Sequence[Module], stop: bool = False) -> Iterator[list[Tensor]]:
    """Record what each block is given. `stop` ends the pass before the last of them runs."""
    inputs: list[Tensor] = []

    def record(_: Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        inputs.append(args[0] if args else kwargs.get("hidden_states", torch.empty(0)))
        if stop and len(inputs) == len(blocks):
            raise _FarEnoughError

    with ExitStack() as hooks, suppress(_FarEnoughError):
        for block in blocks:
            hooks.enter_context(block.register_forward_pre_hook(record, with_kwargs=True))
        yield inputs


def inputs_of(blocks: Sequence[Module], forward: Forward) -> list[Tensor]:
    with recording(blocks, stop=True) as inputs:
        forward()
    return inputs


def find_blocks(network: Module, forward: Forward, states: Sequence[Tensor]) -> list[Module]:
    """Find the blocks whose inputs are `states`. Without any, the model has to run whole."""
    for blocks in _stacks(network):
        if len(blocks) == len(states) - 1:
            inputs = inputs_of(blocks, forward)
            if len(inputs) == len(blocks) and all(map(_same, inputs, states)):
                return blocks
    return []


def is_first_input(network: Module, forward: Forward, state: Tensor) -> bool:
    """Tell whether `state` is what some stack of blocks starts from."""
    with recording([blocks[0] for blocks in _stacks(network)]) as inputs:
        forward()
    return any(_same(given, state) for given in inputs)


def blocks_giving(network: Module, forward: Forward, states: Sequence[Tensor]) -> list[Module]:
    """Find the blocks whose outputs are `states`, in a model that omits its embedding output."""
    for blocks in _stacks(network):
        if len(states) - len(blocks) in (0, 1):
            # A model may rescale between its blocks.
            after_first = [_output_of(blocks[0], forward), *inputs_of(blocks[:2], forward)[1:]]
            if any(_same(found, states[0]) for found in after_first):
                return blocks
    return []


def _output_of(block: Module, forward: Forward) -> object:
    outputs: list[object] = [None]
    with block.register_forward_hook(lambda _, __, output: outputs.append(output)):
        forward()
    last = outputs[-1]
    return last[0] if isinstance(last, tuple) else last


def _stacks(network: Module) -> list[list[Module]]:
    lists = (list(module) for module in network.modules() if isinstance(module, ModuleList))
    return [blocks for blocks in lists if blocks and all(isinstance(b, Module) for b in blocks)]


def _same(given: object, state: Tensor) -> bool:
    """Tell whether a block was given this state, perhaps with further padding."""
    if not isinstance(given, Tensor) or given.ndim != 3:
        return False
    return torch.equal(given[:, : state.shape[1]].to(state.device), state)

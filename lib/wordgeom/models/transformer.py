"""Any Hugging Face text model, with nothing specific to one architecture."""

import inspect
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from copy import copy
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module, ModuleList

from wordgeom.errors import WordgeomError
from wordgeom.models.alignment import Aligner
from wordgeom.models.devices import same_random_state
from wordgeom.models.sources import DECODER, Encoded

ENCODER_OF_BOTH = "encoder of an encoder-decoder"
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
        self._flags = {"output_hidden_states": True, "return_dict": True}
        if _takes(network, "use_cache") and hasattr(network.config, "use_cache"):
            self._flags["use_cache"] = False

        special = set(tokenizer.all_special_ids)
        a, b, c, d = [i for i in range(self.vocabulary_size)[:5000] if i not in special][-4:]
        probe: list[tuple[int, ...]] = [(a, b, c), (a, b, d)]
        states = self.hidden_states(probe)
        self.depth, self.width = len(states) - 1, max(state.shape[-1] for state in states)
        # No config flag marks a causal model: it is one if its last token changes no earlier state.
        one, other = states[-1][:, :-1].float()
        self.causal = bool((one - other).norm() <= 1e-5 * one.norm())
        encoder = ENCODER_OF_BOTH if has_decoder else "encoder"
        self.kind = DECODER if self.causal else encoder
        self.max_length = self._max_length()
        with self._evaluating():
            self._blocks = find_blocks(network, lambda: self._forward(probe), states)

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

    def hidden_states(
        self, batch: list[tuple[int, ...]], last: int | None = None
    ) -> Sequence[Tensor]:
        with self._evaluating():
            if last is not None and last < len(self._blocks):
                return inputs_of(self._blocks[: last + 1], lambda: self._forward(batch))
            return self._forward(batch)

    def _evaluating(self) -> AbstractContextManager[object]:
        return torch.inference_mode()

    def _forward(self, batch: list[tuple[int, ...]]) -> Sequence[Tensor]:
        longest = max(map(len, batch))
        ids = torch.tensor([[*row, *[self._padding] * (longest - len(row))] for row in batch])
        mask = torch.arange(longest) < torch.tensor([len(row) for row in batch])[:, None]
        states: Sequence[Tensor] = self.network(
            input_ids=ids.to(self.device),
            attention_mask=mask.long().to(self.device),
            **self._flags,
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


class CallersTransformer(Transformer):
    """One that the caller holds. Each forward pass leaves it exactly as it was."""

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        """Every module works on copies of its flags, hooks and buffers, which are then dropped.

        Calling `eval()` would not do: transformers also installs hooks, and some models change
        their own buffers or submodules as they run.
        """
        originals = {module: dict(vars(module)) for module in self.network.modules()}
        # A tensor that inference mode left in some cache could never be trained with.
        with torch.no_grad(), torch.compiler.set_stance("force_eager"), same_random_state():
            try:
                for module, attributes in originals.items():
                    copies = {
                        k: copy(v) for k, v in attributes.items() if isinstance(v, dict | set)
                    }
                    vars(module).update(copies, training=False)
                yield
            finally:
                for module, attributes in originals.items():
                    vars(module).clear()
                    vars(module).update(attributes)


def _takes(network: Module, argument: str) -> bool:
    parameters = inspect.signature(network.forward).parameters.values()
    return any(p.name == argument or p.kind is p.VAR_KEYWORD for p in parameters)


class _FarEnoughError(Exception):
    """Stops a model at the layer that is wanted, since hidden state k is the input of block k.

    Lowering `num_hidden_layers` would not do: the closing norm would then be applied to it.
    """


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

"""Any Hugging Face text model. What differs between architectures is found by running it."""

import inspect
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property, partial
from itertools import cycle, islice
from typing import Any, Literal

import torch
from torch import Tensor
from torch.nn import Module

from wordgeom.errors import WordgeomError, first_line
from wordgeom.models.alignment import Aligner, loses_capitals
from wordgeom.models.blocks import blocks_giving, find_blocks, inputs_of, is_first_input, recording
from wordgeom.models.devices import is_out_of_memory
from wordgeom.models.restoring import name_outputs, restored, tensors_written
from wordgeom.models.sources import DECODER, Encoded

Ids = tuple[int, ...]
Batching = Literal["padded", "by length", "one at a time"]

ENCODER_OF_BOTH = "encoder of an encoder-decoder"
_NO_LIMIT = 10**9  # tokenizers that do not know their limit claim 1e30
_PROBE_LENGTH = 12
# In relative norm: between batches of one shape, and of two. Pythia's rounding nears 1e-4.
_SAME, _ALIKE = 1e-4, 5e-4


class Transformer:
    def __init__(
        self, network: Any, tokenizer: Any, has_decoder: bool, device: torch.device
    ) -> None:
        """`device` takes the input and the word vectors. The weights may be spread over others."""
        self.network, self.tokenizer, self.device = network, tokenizer, device
        self.vocabulary_size = _vocabulary_size(network)
        self.max_length = self._max_length()
        self._padding = tokenizer.pad_token_id or 0
        if self._padding >= self.vocabulary_size:
            self._padding = 0
        self._flags = {"output_hidden_states": True, "return_dict": True}
        if _takes(network, "use_cache") and hasattr(_text_config(network), "use_cache"):
            self._flags["use_cache"] = False
        self._blocks: list[Module] = []  # their inputs are the states, all but the last
        self._lacks_state_0 = False

        special = set(tokenizer.all_special_ids)
        a, b, c, d = [i for i in range(self.vocabulary_size)[:5000] if i not in special][-4:]
        self._probe = (a, b, c)
        try:
            self._prepare()
            with self._evaluating():
                states = self._forward([self._probe])
        except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
            if is_out_of_memory(error):
                raise
            cause = f"it needs {error}" if isinstance(error, KeyError) else first_line(error)
            name = type(network).__name__
            raise WordgeomError(f"{name} does not run on text alone: {cause}") from error
        self._require_pieces_first(states[0], d)
        self._alone: Sequence[Tensor] = [state[:, : len(self._probe)] for state in states]
        self._find_layers(d)
        self.depth, self.width = len(self._alone) - 1, max(s.shape[-1] for s in self._alone)
        self._padded_up_to = min(_PROBE_LENGTH, self.max_length)
        self.batching = self._find_batching(d)

        states = self.hidden_states([(a, b, c), (a, b, d)])
        # No config flag marks a causal model: it is one if its last token changes no earlier state.
        one, other = states[-1][:, :2].float()
        self.causal = bool((one - other).norm() <= 1e-5 * one.norm())
        encoder = ENCODER_OF_BOTH if has_decoder else "encoder"
        self.kind = DECODER if self.causal else encoder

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
        if self.loses_capitals:
            counts["sentences_lower_cased"] += len(sentences)
        return encoded

    @cached_property
    def loses_capitals(self) -> bool:
        return loses_capitals(self.tokenizer)

    def piece_names(self, ids: Sequence[int]) -> list[str]:
        return list(self.tokenizer.convert_ids_to_tokens(list(ids)))

    def hidden_states(self, batch: list[Ids], last: int | None = None) -> Sequence[Tensor]:
        lengths = set(map(len, batch))
        longest = max(lengths)
        if self.batching == "padded" and len(lengths) > 1 and longest > self._padded_up_to:
            # Some models change their attention or their positions beyond a certain length.
            if not self._like_alone(self._read([self._probe], last, longest)):
                self.batching = "by length"
            self._padded_up_to = longest
        groups: dict[int, list[int]] = {}
        for row, ids in enumerate(batch):
            group = {"padded": 0, "by length": len(ids), "one at a time": row}[self.batching]
            groups.setdefault(group, []).append(row)
        if len(groups) == 1:
            return self._read(batch, last)
        whole: list[Tensor] = []
        for rows in groups.values():
            states = self._read([batch[row] for row in rows], last)
            whole = whole or [s.new_zeros(len(batch), longest, s.shape[-1]) for s in states]
            for layer, state in zip(whole, states, strict=True):
                layer[rows, : state.shape[1]] = state
        return whole

    def _require_pieces_first(self, state: Tensor, other: int) -> None:
        """A model may add positions of its own, and position i still has to be piece i."""
        if state.shape[1] > len(self._probe):
            with self._evaluating():
                changed = self._forward([(other, *self._probe[1:])])[0]
            if changed[0, 0].equal(state[0, 0]) and not changed.equal(state):
                raise WordgeomError("this model puts vectors of its own before those of the text")

    def _find_layers(self, other: int) -> None:
        """State 0 has to be the embedding output."""
        forward = partial(self._forward, [self._probe])
        with self._evaluating():
            self._blocks = find_blocks(self.network, forward, self._alone)
        if self._blocks:
            return
        first, changed = self._alone[0], self._read([(other, *self._probe[1:])])[0]
        if not _gap(first[:, 1:], changed[:, 1:]) > _SAME:
            return
        with self._evaluating():
            self._blocks = blocks_giving(self.network, forward, self._alone)
            # An embedding may itself look at a piece's neighbours, as MobileBERT's does.
            if not (self._blocks or is_first_input(self.network, forward, first)):
                raise WordgeomError("this model does not give its embedding output, for layer 0")
        self._lacks_state_0 = bool(self._blocks)
        self._alone = self._read([self._probe])

    def _find_batching(self, other: int) -> Batching:
        """The fastest way to read that gives each sentence the vectors that it has alone."""
        a, b, c = self._probe

        def unmoved(length: int) -> bool:
            # Batches of one shape round alike, so this sees a small effect in half precision too.
            found = []
            for pieces, filler in ((c, other, a), self._padding), ((b,), other):
                neighbour = tuple(islice(cycle(pieces), length))
                states = self._read([neighbour, self._probe], filler=filler)
                found.append([state[1:, :3] for state in states])
            return self._like_alone(found[0]) and not max(map(_gap, *found)) > _SAME

        if unmoved(self._padded_up_to):
            return "padded"
        if unmoved(len(self._probe)):
            return "by length"
        if not self._like_alone(self._read([self._probe])):
            raise WordgeomError("this model gives other vectors each time that it reads a sentence")
        return "one at a time"

    def _like_alone(self, states: Sequence[Tensor]) -> bool:
        """Whether the probe's states are those that it has alone, but for rounding."""
        weights = (weight for weight in self.network.parameters() if weight.is_floating_point())
        rounding = 8 * max(torch.finfo(t.dtype).eps for t in (next(weights), *states))
        gaps = map(_gap, (state[:, :3] for state in states), self._alone)
        return not max(gaps) > max(_ALIKE, rounding)

    def _prepare(self) -> None:
        parts = list(self.network.modules())
        for module in parts:
            name_outputs(module)

        def rehearse() -> None:
            self._forward([self._probe])
            # BigBird, for one, swaps its attention for good when it meets a short sentence.
            self._rebuilds = parts != list(self.network.modules())

        self._written = tensors_written(self.network, rehearse)

    def _evaluating(self) -> AbstractContextManager[object]:
        return restored(self.network, self._written) if self._rebuilds else torch.inference_mode()

    def _read(
        self, batch: list[Ids], last: int | None = None, length: int = 0, filler: int | None = None
    ) -> Sequence[Tensor]:
        """One pass, with the rows padded to the longest or to `length`."""
        length = length or max(map(len, batch))
        forward = partial(self._forward, batch, length, filler)
        with self._evaluating():
            if last is not None and last < len(self._blocks):
                states = inputs_of(self._blocks[: last + 1], forward)
            elif self._lacks_state_0:
                with recording(self._blocks) as states:
                    states.append(forward()[-1])
            else:
                states = list(forward())
        # Some models pad further, to a multiple of their window.
        return [state[:, :length] for state in states]

    def _forward(
        self, batch: list[Ids], length: int = 0, filler: int | None = None
    ) -> Sequence[Tensor]:
        length = length or max(map(len, batch))
        padding = self._padding if filler is None else filler
        ids = torch.tensor([[*row, *[padding] * (length - len(row))] for row in batch])
        mask = torch.arange(length) < torch.tensor([len(row) for row in batch])[:, None]
        output = self.network(
            input_ids=ids.to(self.device),
            attention_mask=mask.long().to(self.device),
            **self._flags,
        )
        # A state may come paired with that of extra positions, which belong to no piece.
        given = getattr(output, "hidden_states", None) or ()
        states = [state[0] if isinstance(state, tuple) else state for state in given]
        if not states:
            raise WordgeomError("this model does not give the vectors of its layers")
        for state in states:
            shape = tuple(getattr(state, "shape", ()))
            if len(shape) != 3 or shape[0] != len(batch) or shape[1] < length:
                raise WordgeomError(
                    "this model does not keep one vector for each piece in each layer"
                )
        return states

    def _max_length(self) -> int:
        config = _text_config(self.network)
        positions = getattr(config, "max_position_embeddings", None) or _NO_LIMIT
        for name, module in self.network.named_modules():
            # RoBERTa numbers its positions from just after the padding index.
            padding = getattr(module, "padding_idx", None)
            if name.endswith("position_embeddings") and padding is not None:
                positions -= padding + 1
        limits = (positions, self.tokenizer.model_max_length, _NO_LIMIT)
        return int(min(limit for limit in limits if limit > 0))


class CallersTransformer(Transformer):
    """One that the caller holds. Each forward pass leaves it exactly as it was."""

    def _prepare(self) -> None:
        with torch.compiler.set_stance("force_eager"):
            self._written = tensors_written(self.network, partial(self._forward, [self._probe]))

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        with torch.compiler.set_stance("force_eager"), restored(self.network, self._written):
            yield


def _gap(one: Tensor, other: Tensor) -> float:
    """The mean over positions, since one with a huge norm would hide the rest.

    It is NaN for a state that is not finite, which the pass over the corpus then names.
    """
    one, other = one.float(), other.float()
    return float(((one - other).norm(dim=-1) / other.norm(dim=-1).clamp(min=1e-30)).mean())


def _text_config(network: Any) -> Any:
    config = getattr(network, "config", None)
    return getattr(config, "text_config", None) or config


def _vocabulary_size(network: Any) -> int:
    with suppress(AttributeError, NotImplementedError):
        return int(network.get_input_embeddings().weight.shape[0])
    tables = (m.num_embeddings for m in network.children() if isinstance(m, torch.nn.Embedding))
    if size := getattr(_text_config(network), "vocab_size", None) or next(tables, None):
        return int(size)
    raise WordgeomError(f"{type(network).__name__} has no vocabulary of pieces")


def _takes(network: Module, argument: str) -> bool:
    parameters = inspect.signature(network.forward).parameters.values()
    return any(p.name == argument or p.kind is p.VAR_KEYWORD for p in parameters)

"""The one pass of a model over a corpus: batches of word vectors, longest sentences first."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from wordgeom.errors import WordgeomError, first_line, notify
from wordgeom.models.devices import is_out_of_memory, tuned_cpu
from wordgeom.models.sources import Encoded, Runner

Ids = tuple[int, ...]


class Batch(NamedTuple):
    sentences: list[int]  # indices into the corpus
    vectors: Tensor  # (words, layers, width) in float32, sentence after sentence
    norms: Tensor  # (words, layers)


def default_batch_tokens(device: torch.device) -> int:
    return 16384 if device.type == "cuda" else 2048


def process_of_each(sentences: Sequence[Encoded], processes: int) -> NDArray[np.int64]:
    """For each sentence, the process that reads it. All get nearly the same lengths."""
    order = _in_order({sentence.ids for sentence in sentences})
    turn = {ids: place % processes for place, ids in enumerate(order)}
    return np.array([turn[sentence.ids] for sentence in sentences])


def word_vectors(
    model: Runner,
    sentences: Sequence[Encoded],
    layers: list[int],
    batch_tokens: int | None = None,
    label: str | None = None,
    only: Sequence[int] | None = None,
) -> Iterator[Batch]:
    """Sentences with the same ids share one row of the forward pass. `label` shows progress."""
    readers: dict[Ids, list[int]] = {}
    for index in range(len(sentences)) if only is None else only:
        readers.setdefault(sentences[index].ids, []).append(index)
    queue = _in_order(readers)
    budget, done = batch_tokens or default_batch_tokens(model.device), 0
    with tqdm(
        total=sum(map(len, queue)),
        desc=label,
        unit=" pieces",
        unit_scale=True,
        mininterval=0.5 if sys.stderr.isatty() else 15,
        disable=label is None,
    ) as progress:
        while done < len(queue):
            rows = queue[done : done + max(1, budget // len(queue[done]))]
            try:
                batch = _run(model, rows, readers, sentences, layers)
            except (RuntimeError, IndexError, ValueError) as error:
                if not is_out_of_memory(error):
                    raise WordgeomError(
                        f"the model fails on {len(rows[0]):,} pieces: {first_line(error)}"
                    ) from error
                budget = _halved(rows)
                continue
            _require_directions(batch, sentences, layers)
            yield batch
            done += len(rows)
            progress.update(sum(map(len, rows)))


@tuned_cpu()
def all_word_vectors(
    model: Runner,
    sentences: Sequence[Encoded],
    layers: list[int],
    label: str | None = None,
    batch_tokens: int | None = None,
) -> Tensor:
    """(words, layers, width) in the corpus's order, for a corpus small enough to hold."""
    starts = [0, *accumulate(len(sentence.spans) for sentence in sentences)]
    vectors = torch.empty(starts[-1], len(layers), model.width)
    for batch in word_vectors(model, sentences, layers, batch_tokens, label):
        places = [place for i in batch.sentences for place in range(starts[i], starts[i + 1])]
        vectors[places] = batch.vectors.cpu()
    return vectors


def _in_order(rows: Iterable[Ids]) -> list[Ids]:
    """The longest go first, so that a run that cannot fit fails at once."""
    return sorted(rows, key=lambda ids: (-len(ids), ids))


def _halved(rows: list[Ids]) -> int:
    if len(rows) == 1:
        raise WordgeomError(
            f"the device is out of memory on one sentence of {len(rows[0]):,} pieces; "
            "try --split-sentences, --dtype bfloat16 or --device cpu"
        )
    budget = len(rows) // 2 * len(rows[0])
    notify(f"out of device memory; halving the batch to {budget:,} pieces")
    return budget


def _run(
    model: Runner,
    rows: list[Ids],
    readers: dict[Ids, list[int]],
    sentences: Sequence[Encoded],
    layers: list[int],
) -> Batch:
    states = model.hidden_states(rows, layers[-1])
    positions: list[int] = []
    offsets: list[int] = []
    for row, ids in enumerate(rows):
        base = row * len(rows[0])
        for index in readers[ids]:
            for start, stop in sentences[index].spans:
                offsets.append(len(positions))
                positions.extend(range(base + start, base + stop))
    pieces, starts = (torch.tensor(v, device=model.device) for v in (positions, offsets))
    vectors = torch.empty(len(offsets), len(layers), model.width, device=model.device)
    for column, layer in enumerate(layers):
        flat = states[layer][:, : len(rows[0])].flatten(0, 1).to(model.device, torch.float32)
        means = functional.embedding_bag(pieces, flat, starts, mode="mean")
        # A narrower layer is padded with zeros, which changes no cosine and no singular value.
        vectors[:, column, : flat.shape[-1]], vectors[:, column, flat.shape[-1] :] = means, 0
    indices = [index for ids in rows for index in readers[ids]]
    return Batch(indices, vectors, torch.linalg.vector_norm(vectors, dim=-1))


def _require_directions(batch: Batch, sentences: Sequence[Encoded], layers: list[int]) -> None:
    unusable = ~(batch.norms.isfinite() & (batch.norms > 0))
    if not unusable.any():
        return
    column, row = unusable.T.nonzero()[0].tolist()
    owners = [(sentences[i].text, word) for i in batch.sentences for word in sentences[i].words]
    text, word = owners[row]
    if batch.norms[row, column] == 0:
        fault, advice = "a zero vector", "It has no cosine; leave that layer out with --layers."
    else:
        fault, advice = "a non-finite vector", "Check the weights, and use --dtype float32."
    raise WordgeomError(
        f"layer {layers[column]} gives {fault} for {word!r} in {text[:80]!r}.\n{advice}"
    )

"""The one pass of a model over a corpus: batches of word vectors, longest sentences first."""

import sys
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from wordgeom.devices import default_batch_tokens, is_out_of_memory
from wordgeom.errors import WordgeomError, first_line, flag, notify
from wordgeom.metrics.tensors import Indices
from wordgeom.models.backend import Backend, Encoded, Ids
from wordgeom.text.occurrences import Occurrences
from wordgeom.word_vectors import VectorStream


def stream_from_model(
    model: Backend,
    sentences: Sequence[Encoded],
    layers: list[int],
    batch_tokens: int | None = None,
    label: str | None = None,
    table: Occurrences | None = None,
) -> VectorStream:
    """Prepare a pass, which runs when its batches are asked for. `label` shows progress."""
    if table is None:
        table = Occurrences([s.text for s in sentences], [s.words for s in sentences], {})
    budget = batch_tokens or default_batch_tokens(model.device, model.depth + 1, model.width)
    read = partial(_batches, model, sentences, layers, budget, label)
    return VectorStream(table, layers, model.width, model.device, read)


def _batches(
    model: Backend,
    sentences: Sequence[Encoded],
    layers: list[int],
    budget: int,
    label: str | None,
    wanted: Indices,
) -> Iterator[tuple[Indices, Tensor]]:
    readers: dict[Ids, list[int]] = {}  # sentences with the same ids share a row of the pass
    for index in wanted.tolist():
        readers.setdefault(sentences[index].ids, []).append(index)
    # The longest go first, so that a run that cannot fit fails at once.
    queue, done = sorted(readers, key=lambda ids: (-len(ids), ids)), 0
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
            by_row = [[sentences[index] for index in readers[ids]] for ids in rows]
            try:
                vectors = _word_vectors(model, by_row, layers)
            except (RuntimeError, IndexError, ValueError) as error:
                if not is_out_of_memory(error):
                    raise WordgeomError(
                        f"the model fails on {len(rows[0]):,} pieces: {first_line(error)}"
                    ) from error
                budget = _halved(rows)
                continue
            yield np.array([index for ids in rows for index in readers[ids]]), vectors
            done += len(rows)
            progress.update(sum(map(len, rows)))


def _halved(rows: list[Ids]) -> int:
    if len(rows) == 1:
        raise WordgeomError(
            f"the device is out of memory on one sentence of {len(rows[0]):,} pieces; try "
            f"{flag('split_sentences', True)}, {flag('dtype', 'bfloat16')} or "
            f"{flag('device', 'cpu')}"
        )
    budget = len(rows) // 2 * len(rows[0])
    notify(f"out of device memory; halving the batch to {budget:,} pieces")
    return budget


def _word_vectors(model: Backend, by_row: list[list[Encoded]], layers: list[int]) -> Tensor:
    """Run one batch, and average each word's pieces into (words, layers, width)."""
    rows = [alike[0].ids for alike in by_row]
    states, length = model.hidden_states(rows, layers[-1]), len(rows[0])
    spans = chain.from_iterable(s.spans for alike in by_row for s in alike)
    starts, stops = np.fromiter(chain.from_iterable(spans), np.int64).reshape(-1, 2).T
    row = np.arange(len(rows)).repeat([sum(len(s.spans) for s in alike) for alike in by_row])
    sizes = stops - starts
    offsets = sizes.cumsum() - sizes
    positions = np.arange(sizes.sum()) + (row * length + starts - offsets).repeat(sizes)
    pieces, firsts = (torch.as_tensor(v, device=model.device) for v in (positions, offsets))
    vectors = torch.empty(len(sizes), len(layers), model.width, device=model.device)
    for column, layer in enumerate(layers):
        flat = states[layer][:, :length].detach().flatten(0, 1).to(model.device, torch.float32)
        means = functional.embedding_bag(pieces, flat, firsts, mode="mean")
        # A narrower layer is padded with zeros, which changes no cosine and no singular value.
        vectors[:, column, : flat.shape[-1]], vectors[:, column, flat.shape[-1] :] = means, 0
    return vectors

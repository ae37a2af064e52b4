"""Word vectors from any way of feeding GPT-2, for the two chapters that try several."""

from collections.abc import Callable, Iterable, Sequence

import pandas as pd
import torch
from torch.nn.utils.rnn import pad_sequence

import wordgeom as wg

# Cuts a text into tokens, each with the ids that it is fed as. A token of None is no word.
Feed = Callable[[str], Iterable[tuple[str | None, Sequence[int]]]]


@torch.no_grad()
def embed_as_fed(
    model: wg.Model,
    texts: list[str],
    feed: Feed | None,
    layers: Sequence[int],
    pooling: str = "mean",
) -> wg.WordVectors:
    """Feed a decoder any ids for each text, and give each token's mean or first vector.

    Without `feed`, it reads the intact sentences.
    """
    if feed is None:
        return wg.embed(model, texts, layers=layers, pooling=pooling)
    fed, device = [list(feed(text)) for text in texts], model.network.device
    occurrences = [
        (n, word) for n, tokens in enumerate(fed) for word, _ in tokens if word is not None
    ]
    table = pd.DataFrame(occurrences, columns=["sentence", "word"])
    rows = table.groupby("sentence").indices
    ids = {n: torch.tensor([piece for _, pieces in fed[n] for piece in pieces]) for n in rows}
    vectors = torch.empty(len(table), len(layers), model.width)
    by_length = sorted(ids, key=lambda n: len(ids[n]))
    for batch in (by_length[first : first + 64] for first in range(0, len(ids), 64)):
        # A decoder never looks ahead, so padding on the right changes nothing.
        padded = pad_sequence([ids[n] for n in batch], batch_first=True).to(device)
        states = model.network(padded, output_hidden_states=True).hidden_states
        chosen = torch.stack([states[layer] for layer in layers], dim=2).cpu()
        for n, own in zip(batch, chosen, strict=True):
            parts = own[: len(ids[n])].split([len(pieces) for _, pieces in fed[n]])
            words = [
                part for part, (word, _) in zip(parts, fed[n], strict=True) if word is not None
            ]
            pooled = [part[0] if pooling == "first" else part.mean(dim=0) for part in words]
            vectors[rows[n]] = torch.stack(pooled)
    return wg.WordVectors(vectors, table, list(layers), texts)

"""Figures 1 to 4 from one pass: the table of layers and the table of words."""

from itertools import groupby

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from wordgeom.geometry.sampling import Plan
from wordgeom.metrics import intervals
from wordgeom.metrics.fast_variance import (
    variance_of_groups,
    variance_of_padded,
    variance_of_vectors,
)
from wordgeom.metrics.tensors import as_float64, sentence_means, squared_norm, summing_device, unit
from wordgeom.models.devices import tuned_cpu
from wordgeom.models.forward_pass import Batch, process_of_each, word_vectors
from wordgeom.models.processes import SINGLE_PROCESS, ProcessGroup
from wordgeom.models.reading import Indices, Reading
from wordgeom.models.sources import Runner
from wordgeom.models.word_rows import RowsOnDevice, WordRows, row_numbers, word_rows

VARIANTS = ("mev", "mev_centred", "mev_released")
HEADLINE = ["layer", "random_cosine", "self_sim", "intra_sim", "mev", "mev_baseline"]


@tuned_cpu()
def measure_geometry(
    model: Runner,
    reading: Reading,
    plan: Plan,
    batch_tokens: int | None,
    label: str | None,
    processes: ProcessGroup = SINGLE_PROCESS,
) -> dict[str, pd.DataFrame]:
    shape, readers = (
        (len(reading.layers), model.width),
        process_of_each(reading.sentences, processes.size),
    )
    own = np.flatnonzero(readers == processes.rank).tolist()
    sums = CosineSums(plan, *shape, model.device)
    with word_rows(
        plan.kept, readers.repeat(np.diff(plan.starts)), shape, model.device, processes
    ) as rows:
        kept = KeptVectors(plan, rows, model.device)
        for batch in word_vectors(
            model, reading.sentences, reading.layers, batch_tokens, label, own
        ):
            sums.add(batch)
            kept.add(batch)
        processes.add_up(*sums.totals())
        shares = kept.word_shares()
    per_word = {"self_sim": sums.self_similarity(), **dict(zip(VARIANTS, shares, strict=True))}
    return {
        "layers": _layer_table(reading.layers, sums, per_word, *kept.baseline_shares()),
        "words": _word_table(reading, plan, per_word),
    }


class CosineSums:
    """Running float64 sums from which the three cosine measures follow exactly."""

    def __init__(self, plan: Plan, layers: int, width: int, device: torch.device) -> None:
        self.plan, self.device = plan, summing_device(device)
        self.lengths = np.diff(plan.starts)
        blocks = int(plan.block.max()) + 1
        self.word_totals = self._zeros(len(plan.words), layers, width)
        self.word_squares = self._zeros(len(plan.words), layers)
        self.block_totals = self._zeros(blocks, layers, width)
        self.block_squares = self._zeros(blocks, layers)
        self.intra = self._zeros(len(self.lengths), layers)
        self.norms = torch.zeros(len(plan.word_at), layers, device=self.device)

    def add(self, batch: Batch) -> None:
        vectors, norms = batch.vectors.to(self.device), batch.norms.to(self.device)
        units = vectors / norms[..., None]
        places, count = self.plan.places(batch.sentences), len(batch.sentences)
        self.norms[self._index(places)] = norms

        owner = self._index(np.repeat(np.arange(count), self.lengths[batch.sentences]))
        means = as_float64(sentence_means(units, owner, count))
        centres = as_float64(sentence_means(vectors, owner, count))
        self.intra[self._index(np.array(batch.sentences))] = (means * unit(centres)).sum(dim=-1)
        block = self._index(self.plan.block[batch.sentences])
        self.block_totals.index_add_(0, block, means)
        self.block_squares.index_add_(0, block, squared_norm(means))

        word = self.plan.word_at[places]
        rows = np.flatnonzero(word >= 0)
        for first in range(0, len(rows), 256):  # small float64 copies stay in the CPU's cache
            some = rows[first : first + 256]
            contexts = as_float64(units.index_select(0, self._index(some)))
            self.word_totals.index_add_(0, self._index(word[some]), contexts)
            self.word_squares.index_add_(0, self._index(word[some]), squared_norm(contexts))

    def totals(self) -> list[Tensor]:
        """All that `add` changes. Those of several shares of a corpus add up to the whole's."""
        of_words = [self.word_totals, self.word_squares]
        return [*of_words, self.block_totals, self.block_squares, self.intra, self.norms]

    def self_similarity(self) -> Tensor:
        """(words, layers)"""
        n = np.bincount(self.plan.word_at[self.plan.word_at >= 0])
        return _mean_over_pairs(self.word_totals, self.word_squares, self._index(n)[:, None])

    def intra_similarity(self) -> Tensor:
        """(sentences of two or more words, layers)"""
        return self.intra[self._index(np.flatnonzero(self.lengths > 1))]

    def random_similarity(self) -> Tensor:
        """(layers,)"""
        total, squares = self.block_totals.sum(dim=0), self.block_squares.sum(dim=0)
        return _mean_over_pairs(total, squares, len(self.lengths))

    def random_similarity_by_block(self) -> Tensor:
        """(blocks, layers)"""
        n = self._index(np.bincount(self.plan.block))[:, None]
        return _mean_over_pairs(self.block_totals, self.block_squares, n)

    def norm_ratio(self) -> Tensor:
        """(layers,): the longest word vector over the median one."""
        return self.norms.amax(dim=0) / self.norms.median(dim=0).values

    def _zeros(self, *shape: int) -> Tensor:
        return torch.zeros(shape, dtype=torch.float64, device=self.device)

    def _index(self, indices: Indices) -> Tensor:
        return torch.as_tensor(indices, device=self.device)


class KeptVectors:
    """What MEV needs: each word's vectors, and the random words of the baseline.

    Shares come as (3, ...): the paper's MEV, the centred one and the released one.
    """

    def __init__(self, plan: Plan, rows: WordRows, device: torch.device) -> None:
        self.plan, self.rows, self.processes, self.device = (
            plan,
            rows,
            rows.processes,
            summing_device(device),
        )
        self.baseline_row_at = row_numbers(plan.baseline, len(plan.word_at))
        self.baseline = RowsOnDevice(len(plan.baseline), rows.layers, rows.width, self.device)

    def add(self, batch: Batch) -> None:
        places = self.plan.places(batch.sentences)
        self.rows.add(places, batch.vectors)
        self.baseline.write(self.baseline_row_at[places], batch.vectors)

    def word_shares(self) -> Tensor:
        """(3, words, layers), NaN for a word that the scratch budget left out."""
        shares = self._zeros()
        # Padding is waste on a CPU. On a GPU it spares a round of launches for each common word.
        for words, layers, vectors, n in self.rows.by_word(padded=self.device.type != "cpu"):
            if n[0] == n[-1]:
                found = variance_of_vectors(vectors)
            else:
                found = variance_of_padded(vectors, torch.tensor(n, device=self.device)[:, None])
            shares[:, words, layers] = torch.stack(list(found))
        return self._of_all_processes(shares)

    def baseline_shares(self) -> tuple[Tensor, Tensor]:
        """(3, layers) for all the random words, and (3, words, layers) at each word's own n."""
        self.processes.add_up(self.baseline.table)
        # In float64, since the first of these may be a huge vector that most groups do not hold.
        vectors, most = as_float64(self.baseline.table).transpose(0, 1), len(self.plan.baseline)
        gram, matched, kept = vectors @ vectors.mT, self._zeros(), self.plan.kept
        whole = torch.stack(list(variance_of_groups(gram, most)))
        sizes = [(n, list(words)) for n, words in groupby(kept, lambda word: len(kept[word]))]
        for n, words in sizes[self.processes.rank :: self.processes.size]:
            found = torch.stack(list(variance_of_groups(gram, n))) if n < most else whole
            matched[:, words] = found[:, None]
        return whole, self._of_all_processes(matched)

    def _zeros(self) -> Tensor:
        shape = 3, len(self.plan.words), self.rows.layers
        return torch.zeros(shape, dtype=torch.float64, device=self.device)

    def _of_all_processes(self, shares: Tensor) -> Tensor:
        self.processes.add_up(shares)
        shares[:, [i for i in range(shares.shape[1]) if i not in self.plan.kept]] = torch.nan
        return shares


def _word_table(reading: Reading, plan: Plan, per_word: dict[str, Tensor]) -> pd.DataFrame:
    depth = len(reading.layers)
    return pd.DataFrame(
        {
            "word": [word for word in plan.words for _ in range(depth)],
            "layer": np.tile(reading.layers, len(plan.words)),
            "contexts": np.repeat([len(reading.contexts[word]) for word in plan.words], depth),
            **{name: values.cpu().numpy().ravel() for name, values in per_word.items()},
        }
    )


def _cosine_columns(sums: CosineSums) -> dict[str, np.ndarray]:
    random = sums.random_similarity().cpu().numpy()
    _, random_margin = _mean_and_margin(sums.random_similarity_by_block())
    columns = _with_interval("random_cosine", random, random_margin)
    measures = {"self_sim": sums.self_similarity(), "intra_sim": sums.intra_similarity()}
    for name, values in measures.items():
        mean, margin = _mean_and_margin(values)
        columns |= _with_interval(name, mean, margin)
        columns |= _with_interval(
            f"{name}_adjusted", mean - random, np.hypot(margin, random_margin)
        )
    return columns


def _with_interval(name: str, value: np.ndarray, margin: np.ndarray) -> dict[str, np.ndarray]:
    return {name: value, f"{name}_low": value - margin, f"{name}_high": value + margin}


def _layer_table(
    layers: list[int],
    sums: CosineSums,
    per_word: dict[str, Tensor],
    baselines: Tensor,
    matched: Tensor,
) -> pd.DataFrame:
    columns = {"layer": np.array(layers), **_cosine_columns(sums)}
    for name, baseline, at_own_n in zip(VARIANTS, baselines.cpu().numpy(), matched, strict=True):
        mean, margin = _mean_and_margin(per_word[name])
        columns |= _with_interval(name, mean, margin)
        columns[f"{name}_baseline"] = baseline
        columns |= _with_interval(f"{name}_adjusted", mean - baseline, margin)
        excess = _mean_and_margin(per_word[name] - at_own_n)
        columns[f"{name}_matched_baseline"] = mean - excess[0]
        columns |= _with_interval(f"{name}_matched_adjusted", *excess)
    columns["norm_ratio"] = sums.norm_ratio().double().cpu().numpy()
    adjusted = ["self_sim_adjusted", "intra_sim_adjusted", "mev_adjusted"]
    return pd.DataFrame(columns)[list(dict.fromkeys([*HEADLINE, *adjusted, *columns]))]


def _mean_and_margin(samples: Tensor) -> tuple[np.ndarray, np.ndarray]:
    mean, margin = intervals.mean_and_margin(samples)
    return mean.numpy(), margin.numpy()


def _mean_over_pairs(total: Tensor, squares: Tensor, n: Tensor | int) -> Tensor:
    """The mean dot product of two different vectors out of n.

    `total` is their sum, and `squares` the sum of their squared norms.
    """
    pairs = torch.as_tensor(n * n - n, dtype=total.dtype, device=total.device)
    return (squared_norm(total) - squares) / pairs.where(pairs > 0, torch.nan)

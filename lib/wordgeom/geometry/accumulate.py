"""One pass over a stream of word vectors, which feeds every measure. It knows of no model."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from wordgeom.devices import is_out_of_memory, measuring
from wordgeom.errors import WordgeomError, flag
from wordgeom.geometry.baselines import Baseline, Missed, measure_baselines, missed_by_the_draws
from wordgeom.geometry.sampling import Plan
from wordgeom.kept_vectors import KeptVectors, keeping
from wordgeom.metrics.accumulator import Accumulator, Batch, Layout
from wordgeom.metrics.isotropy import NormRatio, mean_and_deviation
from wordgeom.metrics.measures import STANDARDISED, Measure, Values
from wordgeom.metrics.similarity import RandomWordSimilarity
from wordgeom.metrics.tensors import Indices, summing_device
from wordgeom.processes import SINGLE_PROCESS, ProcessGroup
from wordgeom.word_vectors import VectorStream

_ROWS_AT_ONCE = 1024


@dataclass
class Measured:
    """Every column item by item, with the layers last. Two models' can be paired by item."""

    measures: Sequence[Measure]
    block: Indices  # of each sentence that has values, which takes two words
    draw_of_word: Indices
    values: dict[str, Tensor] = field(default_factory=dict)
    baselines: dict[str, Baseline] = field(default_factory=dict)
    missed: Missed = field(default_factory=lambda: Missed(Tensor(), Tensor()))
    random_by_block: Tensor = field(default_factory=Tensor)
    sample: Tensor = field(default_factory=Tensor)  # (n, layers, width), if it was asked for
    scratch_bytes: int = 0


def layout_of(stream: VectorStream, plan: Plan) -> Layout:
    sizes = len(stream.table), len(stream.table.contexts)
    device = summing_device(stream.device)
    return Layout(*sizes, plan.block, len(stream.layers), stream.width, device)


def accumulate(
    stream: VectorStream,
    plan: Plan,
    measures: Sequence[Measure],
    processes: ProcessGroup = SINGLE_PROCESS,
    sample_size: int = 0,
) -> Measured:
    """Compute the measures. Each process reads a share of the sentences, and all get the result."""
    try:
        with ExitStack() as scratch:
            return _Pass(stream, plan, measures, processes, scratch).run(sample_size)
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise WordgeomError(
            f"the sums for {len(stream.table.contexts):,} words do not fit in memory; choose fewer "
            f"{flag('layers')}, a higher {flag('min_contexts')} or a lower {flag('batch_tokens')}"
        ) from error


class _Pass:
    def __init__(
        self,
        stream: VectorStream,
        plan: Plan,
        measures: Sequence[Measure],
        processes: ProcessGroup,
        scratch: ExitStack,
    ) -> None:
        self.stream, self.plan, self.processes, self.scratch = stream, plan, processes, scratch
        self.layout, self.lengths = layout_of(stream, plan), np.diff(stream.table.starts)
        self.found = Measured(measures, plan.block[self.lengths > 1], plan.draw_of_word)
        # Dealt out by length, so that every process has as much to read.
        self.reader = np.empty_like(self.lengths)
        self.reader[np.argsort(self.lengths, kind="stable")] = range(len(self.lengths))
        self.reader %= processes.size
        self.share = np.flatnonzero(self.reader == processes.rank)

    def run(self, sample_size: int) -> Measured:
        plan, everything = self.plan, np.arange(self.layout.occurrences)
        standardised = [m for m in self.found.measures if m in STANDARDISED]
        first = [m for m in self.found.measures if m not in STANDARDISED]
        sums = self._accumulators(first)
        if standardised and plan.fits_on_disk(len(everything) - len(plan.word_rows)):
            words = sample = self._keep(everything, on_disk=True)
        else:
            words = self._keep(plan.word_rows, on_disk=True)
            sample = self._keep(plan.sample, on_disk=plan.fits_on_disk(len(plan.sample)))
        self._feed(self.stream.batches(self.share), sums, {words, sample})
        random = cast(RandomWordSimilarity, sums["random_cosine"])
        self.found.random_by_block = random.by_block().cpu()
        norms = cast(NormRatio, sums["norm_ratio"]).norms.cpu()
        self.found.missed = missed_by_the_draws(norms, random.compute().cpu(), self.lengths, plan)
        del sums  # the totals by word are large

        for measure in (m for m in first if not isinstance(m.kernel, type)):
            if measure.per == "word":
                self._of_each_word(measure, words)
            else:
                self._of_the_sample(measure, sample)
        if standardised:
            again = self._read_back(words) if words is sample else self.stream.batches(self.share)
            self._feed(self._z_scored(again, sample), self._accumulators(standardised), [])
        if sample_size:
            rows = plan.sample[:sample_size]
            self.found.sample = torch.empty(len(rows), self.layout.layers, self.layout.width)
            for start in range(0, len(rows), _ROWS_AT_ONCE):
                some = slice(start, start + _ROWS_AT_ONCE)
                self.found.sample[some] = sample.read(rows[some])
        return self.found

    def _accumulators(self, measures: Sequence[Measure]) -> dict[str, Accumulator]:
        """Start each measure that is an accumulator, under the name of its column."""
        kinds: dict[str, Any] = {name: m.kernel for m in measures for name in m.labels}
        return {name: kind(self.layout) for name, kind in kinds.items() if isinstance(kind, type)}

    def _keep(self, rows: Indices, on_disk: bool) -> KeptVectors:
        self.found.scratch_bytes += on_disk * len(rows) * 4 * self.layout.layers * self.layout.width
        holder = self.reader.repeat(self.lengths)
        room = keeping(rows, self.layout, on_disk, holder, self.processes)
        return self.scratch.enter_context(room)

    @measuring()
    def _feed(
        self, batches: Iterable[Batch], sums: dict[str, Accumulator], kept: Iterable[KeptVectors]
    ) -> None:
        for batch in batches:
            for update in [one.update for one in sums.values()] + [one.update for one in kept]:
                update(batch)
        per = {name: m.per for m in self.found.measures for name in m.labels}
        for name, accumulator in sums.items():
            self.processes.add_up(*accumulator.states())
            values = accumulator.compute().cpu()
            self.found.values[name] = (
                values[torch.as_tensor(self.lengths > 1)] if per[name] == "sentence" else values
            )

    @measuring()
    def _of_each_word(self, measure: Measure, kept: KeptVectors) -> None:
        """Apply a function to each word's contexts. A word that was not kept gets NaN."""
        words, groups = list(self.plan.kept), list(self.plan.kept.values())
        columns, shape = len(measure.labels), (self.layout.words, self.layout.layers)
        values = torch.full((*shape, columns), torch.nan, dtype=torch.float64)
        kernel, padded = _stacked(measure.kernel), measure.takes_padding
        values[words] = kept.apply(kernel, groups, columns, padded, measure.needs_all_layers)
        self.found.values |= zip(measure.labels, values.unbind(dim=-1), strict=True)
        if measure.baseline:
            found = measure_baselines(_stacked(measure.baseline), columns, kept, self.plan)
            self.found.baselines |= zip(measure.labels, found, strict=True)

    @measuring()
    def _of_the_sample(self, measure: Measure, kept: KeptVectors) -> None:
        rows = [self.plan.unrepeated if measure.unrepeated else self.plan.sample]
        kernel = _stacked(measure.kernel)
        (values,) = kept.apply(kernel, rows, len(measure.labels), False, measure.needs_all_layers)
        self.found.values |= zip(measure.labels, values.unbind(dim=-1), strict=True)

    def _read_back(self, kept: KeptVectors) -> Iterator[Batch]:
        table = self.stream.table
        parts = 1 + self.lengths[self.share].sum() // _ROWS_AT_ONCE
        for rows in filter(len, map(table.rows_of, np.array_split(self.share, parts))):
            yield Batch(kept.read(rows), rows, table.word_at[rows], table.sentence_at[rows])

    def _z_scored(self, batches: Iterable[Batch], sample: KeptVectors) -> Iterator[Batch]:
        """Scale each dimension by the sample's mean and deviation, which are known only now."""

        def moments(vectors: Tensor) -> Tensor:
            return torch.cat(mean_and_deviation(vectors), dim=-1)

        (found,) = sample.apply(moments, [self.plan.sample], 2 * self.layout.width)
        mean, deviation = found.float().to(self.layout.device).chunk(2, dim=-1)
        return (replace(b, vectors=(b.vectors - mean).div_(deviation)) for b in batches)


def _stacked(kernel: Callable[..., Values | Any]) -> Callable[..., Tensor]:
    """Make a kernel give one tensor, with its columns on the last axis."""

    def stacked(*arguments: Any) -> Tensor:
        values = kernel(*arguments)
        return torch.stack(list(values) if isinstance(values, tuple) else [values], dim=-1)

    return stacked

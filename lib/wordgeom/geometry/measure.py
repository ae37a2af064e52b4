"""`measure`: from a model and a corpus to a result, through the cache."""

import time
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Literal, overload

import torch

from wordgeom.errors import WordgeomError, notify
from wordgeom.geometry.layers import measure_geometry
from wordgeom.geometry.preview import Preview, preview, require_memory
from wordgeom.geometry.sampling import Plan, make_plan
from wordgeom.models.devices import is_out_of_memory
from wordgeom.models.job import Job
from wordgeom.models.loading import open_model
from wordgeom.models.processes import SINGLE_PROCESS, ProcessGroup, process_group
from wordgeom.models.reading import Reading, encode_corpus
from wordgeom.models.sources import ModelLike, Runner
from wordgeom.options import Options
from wordgeom.paths import cache_folder, user_path
from wordgeom.results import Result, provenance
from wordgeom.store import export, require_exportable, stored, stored_under
from wordgeom.text.corpora import CorpusLike


@overload
def measure(
    model: ModelLike,
    corpus: CorpusLike = ...,
    out: str | Path | None = ...,
    *,
    check: Literal[False] = ...,
    distributed: bool = ...,
    **options: Any,
) -> Result: ...
@overload
def measure(
    model: ModelLike,
    corpus: CorpusLike = ...,
    out: str | Path | None = ...,
    *,
    check: Literal[True],
    distributed: bool = ...,
    **options: Any,
) -> Preview: ...
def measure(
    model: ModelLike,
    corpus: CorpusLike = "sts",
    out: str | Path | None = None,
    *,
    check: bool = False,
    distributed: bool = False,
    **options: Any,
) -> Result | Preview:
    """Measure random-word similarity, SelfSim, IntraSim and MEV in each layer of a model.

    With `out`, the `Result` is also written to that folder. With `check`, nothing is measured: the
    report says how the model reads the corpus and what the run would cost. With `distributed`,
    the processes that torchrun started share the run: all must call this, and the first writes.
    """
    chosen = Options.of(options)
    if check:
        return preview(Job.of(model, corpus, chosen))
    sharing = process_group(chosen) if distributed else nullcontext((SINGLE_PROCESS, chosen))
    with sharing as (processes, chosen):
        folder = user_path(out) if out is not None and processes.is_first else None
        if folder:
            require_exportable(folder, ["layers", "words"])
        result = Measurement.of(model, corpus, chosen).cached(processes)
    if folder:
        export(result, folder)
    return result


class Measurement(Job):
    def prepare(self) -> tuple[Runner, Reading, Plan]:
        model = open_model(self.source, self.options)
        reading = encode_corpus(model, self.source, self.corpus, self.options)
        require_memory(model, reading, self.options)
        plan = make_plan(reading, model.width, self.options)
        if len(plan.kept) < len(plan.words):
            reading.warnings.append(
                f"MEV uses a seeded sample of {len(plan.kept):,} of the {len(plan.words):,} words, "
                f"to stay within --scratch-gb {self.options.scratch_gb:g}."
            )
        return model, reading, plan

    def run(self, processes: ProcessGroup = SINGLE_PROCESS) -> Result:
        started = time.perf_counter()
        model, reading, plan = self.prepare()
        for warning in reading.warnings if processes.is_first else []:
            notify(f"{self.source.name}: {warning}")
        label, budget = self.label if processes.is_first else None, self.options.batch_tokens
        try:
            tables = measure_geometry(model, reading, plan, budget, label, processes)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            raise WordgeomError(
                f"the sums for {len(plan.words):,} words do not fit in memory; choose fewer "
                "--layers, a higher --min-contexts or a lower --batch-tokens"
            ) from error
        run = {
            **self.record(model),
            "counts": {**reading.counts, "words_with_mev": len(plan.kept)},
            "warnings": reading.warnings,
            "device": str(model.device),
            "processes": processes.size,
            "threads": torch.get_num_threads(),
            "seconds": round(time.perf_counter() - started, 1),
            "scratch_bytes": plan.scratch_bytes,
            **provenance(),
        }
        return Result(tables, run)

    def cached(self, processes: ProcessGroup = SINGLE_PROCESS) -> Result:
        """Run, unless the same weights have already been measured on the same sentences.

        Only the first process reads and writes the cache.
        """
        if len(set(processes.gathered(self.key))) > 1:
            raise WordgeomError("the processes were given different models, corpora or options")
        if self.source.in_memory:
            return self.run(processes)
        folder, first = cache_folder("geometry") / self.key, processes.is_first
        found = processes.gathered(stored_under(folder, self.key) if first else None)[0]
        for warning in found.run["warnings"] if found and first else []:
            notify(f"{self.source.name}: {warning}")
        if found is None and processes.size == 1:
            found = stored(folder, self.key, self.run)
        elif found is None:
            made = self.run(processes)
            found = stored(folder, self.key, lambda: made) if first else made
        return Result(found.tables, self.under_these_names(found.run))

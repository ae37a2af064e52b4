"""One static vector for each word, from its contextual vectors."""

import json
import time
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from wordgeom.data.corpora import check_size
from wordgeom.data.vectors import Vectors
from wordgeom.errors import WordgeomError, notify
from wordgeom.metrics.postprocessing import centre, remove_top_components, z_score
from wordgeom.metrics.precision import as_float64
from wordgeom.metrics.variance import first_singular_vector
from wordgeom.models.cpu_tuning import tuned_cpu
from wordgeom.models.interface import Model
from wordgeom.models.loading import load_model
from wordgeom.paths import cache_folder
from wordgeom.studies import word_rows
from wordgeom.studies.corpus_pass import word_vectors
from wordgeom.studies.job import Job
from wordgeom.studies.reading import Reading, read_corpus
from wordgeom.studies.sampling import places_of, sentence_starts
from wordgeom.studies.selection import Selection
from wordgeom.studies.store import clear_abandoned_drafts, key_of, locked, replacing

METHODS: dict[str, Callable[[Tensor], Tensor]] = {
    "svd": first_singular_vector,
    "mean": lambda vectors: as_float64(vectors).mean(dim=0),
}


class Summary(NamedTuple):
    """How a word's vectors become one: by which method, and from how many of its contexts."""

    method: str = "svd"
    contexts: int | None = None

    def __str__(self) -> str:
        return f"{self.method}-{self.contexts or 'all'}"


SVD = Summary()


@dataclass(frozen=True)
class Distilled:
    run: dict[str, Any]  # holds the words, the layers and what the pass cost
    tensors: dict[str, Tensor]  # summary -> (words, layers, width)

    def vectors(self, layer: int, summary: Summary = SVD) -> Vectors:
        matrix = self.tensors[str(summary)][:, self.run["layers"].index(layer)]
        return Vectors(self.run["words"], matrix.contiguous().numpy())


def distilled(job: Job, selection: Selection, summaries: Sequence[Summary] = (SVD,)) -> Distilled:
    """From the cache if it is there. The released protocol takes every word and context."""
    names = sorted(map(str, summaries))
    folder = cache_folder("distilled") / key_of(
        {"job": job.key, "summaries": names, **asdict(selection)}
    )
    clear_abandoned_drafts(folder.parent)
    with locked(folder):
        try:
            run = json.loads((folder / "run.json").read_text(encoding="utf-8"))
            found = Distilled(run, load_file(folder / "vectors.safetensors"))
        except (OSError, ValueError, SafetensorError):
            found = _run(job, selection, summaries)
            with replacing(folder) as draft:
                save_file(found.tensors, draft / "vectors.safetensors")
                (draft / "run.json").write_text(json.dumps(found.run), encoding="utf-8")
    for warning in found.run["warnings"]:
        notify(f"{job.source.name}: {warning}")
    return found


def postprocessed(vectors: Vectors, scaling: str, remove_top: int = 0) -> Vectors:
    matrix = torch.from_numpy(vectors.matrix)
    if scaling == "none" and not remove_top:
        return vectors
    if remove_top >= min(len(matrix) - 1, matrix.shape[1]):
        raise WordgeomError(
            f"nothing would be left of {len(matrix):,} words in {matrix.shape[1]} dimensions "
            f"after centring and --remove-top {remove_top}"
        )
    matrix = z_score(matrix) if scaling == "zscore" else centre(matrix)
    if remove_top:
        matrix = remove_top_components(matrix, remove_top)
    return vectors.with_matrix(matrix.numpy())


def _run(job: Job, selection: Selection, summaries: Sequence[Summary]) -> Distilled:
    started = time.perf_counter()
    corpus, contexts_in = job.corpus, None
    if job.options.protocol == "standard":
        words, corpus = selection.choose(corpus, job.options)
        contexts_in = partial(selection.places, words)
    advice = "Lower --contexts, --max-words or --max-sentences."
    check_size(f"the part of {corpus.name} that the words need", corpus.sentences, advice)
    model = load_model(job.source, job.options)
    reading = read_corpus(model, job.source, corpus, job.options, contexts_in)
    _fit_scratch(reading, model.width, job.options.scratch_gb)
    tensors = _summarise(job, model, reading, summaries)
    run = {
        "words": list(reading.contexts),
        "contexts": [len(places) for places in reading.contexts.values()],
        "layers": reading.layers,
        "kind": model.kind,
        "depth": model.depth,
        "counts": reading.counts,
        "warnings": reading.warnings,
        "device": str(model.device),
        "seconds": round(time.perf_counter() - started, 1),
    }
    return Distilled(run, tensors)


def _fit_scratch(reading: Reading, width: int, gigabytes: float) -> None:
    """Takes contexts away from the commonest words, as a lower --contexts would."""
    counts = np.array([len(places) for places in reading.contexts.values()])
    room = int(gigabytes * 1e9) // (4 * len(reading.layers) * width)
    most = bisect_right(range(1, counts.max() + 1), room, key=lambda n: counts.clip(max=n).sum())
    if not most:
        raise WordgeomError(f"--scratch-gb {gigabytes:g} is too small for one context of each word")
    if most < counts.max():
        for places in reading.contexts.values():
            del places[most:]
        reading.warnings.append(
            f"A word has at most {most:,} contexts, to stay within --scratch-gb {gigabytes:g}."
        )


@tuned_cpu()
def _summarise(
    job: Job, model: Model, reading: Reading, summaries: Sequence[Summary]
) -> dict[str, Tensor]:
    kept = dict(sorted(enumerate(reading.contexts.values()), key=lambda item: len(item[1])))
    shape = len(reading.layers), model.width
    starts, label = sentence_starts(reading), f"{job.source.name} on {job.corpus.name}"
    with word_rows.word_rows(kept, np.zeros(starts[-1], np.int64), shape, model.device) as rows:
        sentences, budget = reading.sentences, job.options.batch_tokens
        for batch in word_vectors(model, sentences, reading.layers, budget, label):
            rows.add(places_of(batch.sentences, starts), batch.vectors)
        tensors = {str(summary): torch.empty(len(kept), *shape) for summary in summaries}
        for words, layers, vectors, _ in rows.by_word():
            for summary in summaries:
                static = METHODS[summary.method](vectors[: summary.contexts])
                tensors[str(summary)][words, layers] = static.float().cpu()
    return tensors

"""The runs that a reader's parameters ask for, and the book's curves to draw beside them."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from wordgeom.book.model_names import STAND_INS
from wordgeom.book.settings import Parameters
from wordgeom.book.shelf import QUICK_SENTENCES, geometry_path, stored_results
from wordgeom.options import Options
from wordgeom.studies.job import Job
from wordgeom.studies.released import BERT, GPT2
from wordgeom.studies.results import Result, read_result


def reader_jobs(parameters: Parameters) -> list[Job]:
    """A corpus or options without a model mean the paper's two models."""
    if not parameters.has_own_run:
        return []
    options, models = Options.of(parameters.options), parameters.models
    if parameters.quick:
        options = replace(options, max_sentences=options.max_sentences or QUICK_SENTENCES)
    if not models:
        models = [STAND_INS[model] if parameters.quick else model for model in (BERT, GPT2)]
    first = Job.of(models[0], parameters.corpus, options)
    return [first, *map(first.with_model, models[1:])]


def reader_results(parameters: Parameters) -> list[Result]:
    return [_from_the_book(job) or job.cached() for job in reader_jobs(parameters)]


def labels_of(names: list[str]) -> list[str]:
    """Two folders may end in the same name."""
    short = [Path(name).name for name in names]
    seen: Counter[str] = Counter()
    labels = []
    for name in short:
        seen[name] += 1
        labels.append(f"{name} ({seen[name]})" if short.count(name) > 1 else name)
    return labels


def reference_corpus(parameters: Parameters) -> str:
    """The reader's corpus if the book has measured it, else the paper's."""
    paths = (geometry_path(model, parameters.corpus, "standard") for model in (BERT, GPT2))
    measured = parameters.corpus.isidentifier() and all(
        (stored_results() / p).is_dir() for p in paths
    )
    return parameters.corpus if measured else "sts"


def _from_the_book(job: Job) -> Result | None:
    folder = stored_results() / geometry_path(
        job.source.name, job.corpus.name, job.options.protocol
    )
    if folder.is_dir() and (result := read_result(folder)).run["key"] == job.key:
        return result
    return None

"""The probes that a reader's parameters ask for."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pandas as pd

from wordgeom.book.model_names import STAND_INS, UNCASED_BERT
from wordgeom.book.reader_runs import labels_of
from wordgeom.book.settings import Parameters
from wordgeom.data.downloads import sha256_of
from wordgeom.data.probing_tasks import Task
from wordgeom.data.reconstructed_tasks import FULL, QUICK, SMALL, Size, reconstructed_tasks
from wordgeom.data.senteval import read_senteval, senteval_files
from wordgeom.models.sources import Source, resolve
from wordgeom.options import Options
from wordgeom.paths import cache_folder
from wordgeom.studies.probing import PROBING_VERSION, probe
from wordgeom.studies.results import Result
from wordgeom.studies.store import key_of, stored

_QUICK_SENTENCES = 100


def your_size(parameters: Parameters) -> Size:
    """The tasks bring their own sentences, so another corpus only says that less will do."""
    if parameters.quick:
        return QUICK
    return (
        FULL
        if parameters.corpus == "sts" and not parameters.options.get("max_sentences")
        else SMALL
    )


def your_probes(parameters: Parameters) -> dict[str, Result]:
    """By label. SentEval's files without a model mean the paper's model."""
    limit = {"max_sentences": _QUICK_SENTENCES} if parameters.quick else {}
    options, models = Options.of(limit | parameters.options), parameters.models
    if parameters.senteval and not models:
        models = [STAND_INS[UNCASED_BERT] if parameters.quick else UNCASED_BERT]
    sources = [resolve(model, options.revision) for model in models]
    jobs = list(_jobs(parameters, options))
    results = (_joined([_cached(source, options, *job) for job in jobs]) for source in sources)
    return dict(zip(labels_of([source.name for source in sources]), results, strict=True))


def _jobs(
    parameters: Parameters, options: Options
) -> Iterator[tuple[Any, Callable[[], list[Task]]]]:
    """What names some tasks, and what gives them. SentEval's are large, so each runs alone."""
    if not parameters.senteval:
        size = your_size(parameters)
        yield size, partial(reconstructed_tasks, size)
        return
    for name, path in senteval_files(parameters.senteval).items():
        task = read_senteval(name, path, options)
        yield [name, sha256_of(path), options.max_sentences, options.encoding], [task].copy


def _cached(source: Source, options: Options, name: Any, tasks: Callable[[], list[Task]]) -> Result:
    inputs = {"version": PROBING_VERSION, "model": source.revision, "tasks": name}
    key = key_of(inputs | options.group("method"))
    return stored(cache_folder("probes") / key, key, lambda: probe(source, tasks(), options))


def _joined(results: list[Result]) -> Result:
    names = results[0].tables
    tables = {name: pd.concat(result.tables[name] for result in results) for name in names}
    return Result(tables, results[0].run)

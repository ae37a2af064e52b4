"""`wordgeom.evaluate`: any vectors on any benchmarks, as one table."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from wordgeom.data.benchmark_files import read_benchmark
from wordgeom.data.benchmarks import Analogies, Benchmark, Categories, Relations
from wordgeom.data.downloads import DataUnavailableError
from wordgeom.data.named_benchmarks import NAMED_BENCHMARKS
from wordgeom.data.vector_files import locate, read_vectors
from wordgeom.data.vector_rows import Wanted
from wordgeom.data.vectors import Vectors
from wordgeom.errors import WordgeomError, notify
from wordgeom.metrics.bootstrap import interval
from wordgeom.models.cpu_tuning import tuned_cpu
from wordgeom.models.devices import choose_device
from wordgeom.option_set import suggestion
from wordgeom.paths import user_path
from wordgeom.static_options import Policy
from wordgeom.studies import released_scoring
from wordgeom.studies.lexicon import Lexicon, on_shared_vocabulary, spellings
from wordgeom.studies.scoring import score

Names = str | Path | Sequence[str | Path]

_RELEVANT = {
    Analogies: ("analogy", "question_words", "candidates"),
    Relations: ("relations",),
    Categories: ("clustering",),
}


def evaluate(
    vectors: Names,
    benchmarks: Names | None = None,
    *,
    shared: bool = False,
    by_category: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """Score one or more files of static vectors. The table has a row for each score.

    `benchmarks` are names or files; by default, all the named ones that can be had. `shared`
    keeps only the words that every file has. `options` are the flags of `wordgeom evaluate`,
    spelt with underscores.
    """
    policy = Policy.of(options)
    choose_device(policy.device)
    sources = _listed(vectors, "vectors")
    for source in sources:
        locate(source)
    loaded = load_benchmarks(_listed(benchmarks, "benchmarks") if benchmarks else None, policy)
    wanted = wanted_for(loaded, policy)
    sets = {str(s): read_vectors(s, wanted, policy.encoding, policy.allow_pickle) for s in sources}
    return score_table(sets, loaded, policy, shared, by_category).drop(columns="draws")


def load_benchmarks(names: Iterable[str | Path] | None, policy: Policy) -> list[Benchmark]:
    """One that was asked for must be had. Of the default ones, any may be left out."""
    if names is not None:
        given = {str(name): _load(name, policy) for name in names}
        uses = Counter(found.name for found in given.values())  # files may share a name
        return [b if uses[b.name] == 1 else replace(b, name=path) for path, b in given.items()]
    loaded, missing = [], {}
    for name in NAMED_BENCHMARKS:
        try:
            loaded.append(_load(name, policy))
        except DataUnavailableError as error:
            missing[name] = str(error)
    if missing:
        notify(f"left out {', '.join(missing)}. For example, {next(iter(missing.values()))}")
    return loaded


def wanted_for(benchmarks: list[Benchmark], policy: Policy) -> Wanted:
    if policy.protocol == "released":
        vocabulary = released_scoring.author_vocabulary()
        return Wanted(0, lambda word: word.lower() in vocabulary)
    asked, stored = spellings(policy.case)
    needed = {asked(word) for benchmark in benchmarks for word in benchmark.words()}
    searching = policy.unknown == "mean" or any(isinstance(b, Analogies) for b in benchmarks)
    return Wanted(policy.candidates if searching else 0, lambda word: stored(word) in needed)


@tuned_cpu()
def score_table(
    sets: dict[str, Vectors],
    benchmarks: Sequence[Benchmark],
    policy: Policy,
    shared: bool = False,
    by_category: bool = False,
) -> pd.DataFrame:
    """`draws` holds the score in each resample, for comparing sets on the same items."""
    protocol = policy.protocol
    if protocol == "released":
        vocabulary = released_scoring.author_vocabulary()
        sets = {name: vectors.in_lower_case(vocabulary) for name, vectors in sets.items()}
        policy = released_scoring.spelt_out(policy)
    if shared:
        sets = on_shared_vocabulary(sets, policy.case)
    rows = []
    for name, vectors in sets.items():
        lexicon = Lexicon(vectors, policy.case, choose_device(policy.device))
        for benchmark in benchmarks:
            relevant = ("unknown", "case", *_RELEVANT.get(type(benchmark), ()))
            terms = [protocol, *(f"{option}={getattr(policy, option)}" for option in relevant)]
            described = " ".join(terms + ["shared"] * shared)
            for found in score(lexicon, benchmark, policy, by_category):
                low, high = interval(found.draws)
                row = {"vectors": name, "benchmark": benchmark.name, **vars(found)}
                row |= {"low": low, "high": high, "policy": described}
                rows.append(row | {"draws": found.draws.numpy()})
    return pd.DataFrame(rows)


def _load(name: str | Path, policy: Policy) -> Benchmark:
    released = policy.protocol == "released"
    if isinstance(name, str) and name in NAMED_BENCHMARKS:
        found = released_scoring.named(name) if released else NAMED_BENCHMARKS[name]()
    elif (path := user_path(name)).is_file():
        found = read_benchmark(path, policy.encoding, policy.score_column)
    else:
        hint = suggestion(str(name).lower(), list(NAMED_BENCHMARKS))
        raise WordgeomError(f"{name} is neither a file nor a benchmark's name{hint}")
    return released_scoring.cleaned(found) if released else found


def _listed(names: Names, what: str) -> list[str | Path]:
    listed: list[Any] = list(names) if isinstance(names, list | tuple) else [names]
    if not listed or not all(isinstance(name, str | os.PathLike) for name in listed):
        raise WordgeomError(f"{what} takes one or more names or paths, not {names!r:.60}")
    return list(dict.fromkeys(listed))

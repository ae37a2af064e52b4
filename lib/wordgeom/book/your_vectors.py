"""The static vectors that a reader's parameters ask for: their files, and their models' layers."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import pandas as pd

from wordgeom.book.page import show_text
from wordgeom.book.reader_runs import labels_of, reader_jobs
from wordgeom.book.settings import Parameters
from wordgeom.book.static_scores import NINE, scores_of
from wordgeom.data.benchmarks import Benchmark
from wordgeom.data.downloads import DataUnavailableError
from wordgeom.data.vector_files import read_vectors
from wordgeom.data.vector_rows import Wanted
from wordgeom.data.vectors import Vectors
from wordgeom.options import Options
from wordgeom.static_options import Policy
from wordgeom.studies.distillation import distilled
from wordgeom.studies.evaluation import load_benchmarks, wanted_for
from wordgeom.studies.selection import Selection

YOUR_COLUMNS = ["vectors", "part"]


def your_policy(parameters: Parameters, protocol: str = "standard") -> Policy:
    return Policy(protocol=protocol, device=Options.of(parameters.options).device)


def available(policy: Policy) -> list[Benchmark]:
    """Those of the nine that can be had. The page says which cannot."""
    found = []
    for name in NINE:
        with suppress(DataUnavailableError):
            found += load_benchmarks([name], policy)
    if missing := [NINE[name] for name in NINE if name not in {b.name for b in found}]:
        show_text(f"Left out, because they cannot be downloaded: {', '.join(missing)}.")
    return found


def your_files(parameters: Parameters, wanted: Wanted) -> Iterator[tuple[str, Vectors]]:
    options = Options.of(parameters.options)
    for label, source in zip(labels_of(parameters.vectors), parameters.vectors, strict=True):
        yield label, read_vectors(source, wanted, options.encoding, options.allow_pickle)


def cut_down(parameters: Parameters, words: Iterable[str]) -> dict[str, Vectors]:
    """Each file's vectors for these lower-case words."""
    kept = set(words)
    files = your_files(parameters, Wanted(0, lambda word: word.lower() in kept))
    return {label: vectors.in_lower_case(kept) for label, vectors in files}


def file_scores(
    parameters: Parameters, benchmarks: list[Benchmark], book_words: set[str]
) -> pd.DataFrame:
    """Each file on all its words, on STS's alone, and as a row of Table 1."""
    policy, paper = your_policy(parameters), your_policy(parameters, "released")
    needed, folded = wanted_for(benchmarks, policy), set(map(str.lower, book_words))
    try:
        table_1 = load_benchmarks([b.name for b in benchmarks], paper)
        in_table_1 = wanted_for(table_1, paper).also
    except DataUnavailableError:
        show_text("The paper's list of words cannot be downloaded, so Table 1 gets no new row.")
        table_1, in_table_1 = [], needed.also
    wanted = Wanted(needed.first, lambda w: needed.also(w) or in_table_1(w) or w.lower() in folded)
    tables = []
    for label, vectors in your_files(parameters, wanted):
        few = vectors.in_lower_case(folded)
        sets = {(label, "all its words"): vectors, (label, "STS's words"): few}
        tables.append(scores_of(sets, YOUR_COLUMNS, benchmarks, policy))
        if table_1:
            row = {(label, "Table 1's terms"): vectors}
            tables.append(scores_of(row, YOUR_COLUMNS, table_1, paper))
    return pd.concat(tables, ignore_index=True)


def model_scores(parameters: Parameters, benchmarks: list[Benchmark]) -> pd.DataFrame:
    """Every layer of each model, distilled on the reader's corpus."""
    jobs, tables = reader_jobs(parameters), []
    for label, job in zip(labels_of([job.source.name for job in jobs]), jobs, strict=True):
        found = distilled(job, Selection())
        for warning in found.run["warnings"]:
            show_text(f"Warning for {label}: {warning}")
        for layer in found.run["layers"]:
            key = label, job.corpus.name, layer, layer / found.run["depth"]
            labels = ["model", "corpus", "layer", "depth"]
            sets = {key: found.vectors(layer)}
            tables.append(scores_of(sets, labels, benchmarks, your_policy(parameters)))
    return pd.concat(tables, ignore_index=True)

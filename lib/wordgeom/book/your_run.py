"""The "Your run" sections: what a reader's parameters ask for. All their text is generated."""

import io
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import nullcontext, redirect_stderr, suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from wordgeom.book import draw
from wordgeom.book.answer_sheets import msr_answers
from wordgeom.book.chapters import QUICK_SENTENCES, chapter
from wordgeom.book.claims import Claim, finding_cell
from wordgeom.book.ethayarajh import applies_to, word_ranks
from wordgeom.book.model_names import STAND_INS, UNCASED_BERT
from wordgeom.book.page import files_folder, links, show_figure, show_table, show_text
from wordgeom.book.parameters import Parameters
from wordgeom.book.static_scores import TABLE_1, labelled, tuning_words
from wordgeom.book.stored_results import geometry_path, stored_results
from wordgeom.geometry.measure import Measurement
from wordgeom.models.reading import BERT, GPT2
from wordgeom.models.sources import resolve
from wordgeom.options import NOT_FOR_PROBES, Options, Policy
from wordgeom.plot import plot_layers
from wordgeom.probing.probe import probe
from wordgeom.results import Result, read_result, write_result
from wordgeom.static.benchmarks import Benchmark, msr
from wordgeom.static.distil import Selection, distilled, distilling_alongside
from wordgeom.static.evaluate import evaluate, load_benchmarks, wanted_for
from wordgeom.static.vector_files import read_wanted
from wordgeom.static.vectors import Vectors, in_lower_case
from wordgeom.static.word2vec_format import WantedRows
from wordgeom.text.downloads import DataUnavailableError

__all__ = [
    "answers",
    "benchmarks",
    "file_scores",
    "geometry",
    "model_scores",
    "probe_size",
    "probes",
    "tuning_vectors",
]

_QUICK_PROBE_SENTENCES = 100


def _jobs(parameters: Parameters) -> list[Measurement]:
    """A corpus or options without a model mean the paper's two models."""
    if not parameters.has_own_run:
        return []
    options, models = Options.of(parameters.options), parameters.models
    if parameters.quick:
        options = replace(options, max_sentences=options.max_sentences or QUICK_SENTENCES)
    if not models:
        models = [STAND_INS[model] if parameters.quick else model for model in (BERT, GPT2)]
    first = Measurement.of(models[0], parameters.corpus, options)
    return [first, *map(first.with_model, models[1:])]


def reader_results(parameters: Parameters, distil: bool = False) -> list[Result]:
    """With `distil`, the same pass also leaves each layer's static vectors in the cache."""
    jobs = [
        replace(job, alongside=distilling_alongside if distil else None)
        for job in _jobs(parameters)
    ]
    return [_from_the_book(job) or job.cached() for job in jobs]


def _labels_of(names: list[str]) -> list[str]:
    """Two folders may end in the same name."""
    short = [Path(name).name for name in names]
    seen: Counter[str] = Counter()
    labels = []
    for name in short:
        seen[name] += 1
        labels.append(f"{name} ({seen[name]})" if short.count(name) > 1 else name)
    return labels


def _reference_corpus(parameters: Parameters) -> str:
    """The reader's corpus if the book has measured it, else the paper's."""
    paths = (geometry_path(model, parameters.corpus, "standard") for model in (BERT, GPT2))
    measured = parameters.corpus.isidentifier() and all(
        (stored_results() / p).is_dir() for p in paths
    )
    return parameters.corpus if measured else "sts"


def _from_the_book(job: Measurement) -> Result | None:
    folder = stored_results() / geometry_path(
        job.source.name, job.corpus.name, job.options.protocol
    )
    if folder.is_dir() and (result := read_result(folder)).run["key"] == job.key:
        return result
    return None


class YourRun:
    def __init__(self, results: list[Result], references: list[Result]) -> None:
        self.runs = dict(zip(_labels_of(list(map(draw.model_of, results))), results, strict=True))
        measured = {result.run["key"] for result in results}
        self.references = [result for result in references if result.run["key"] not in measured]

    def __bool__(self) -> bool:
        return bool(self.runs)

    def describe(self) -> None:
        rows = []
        for number, (label, result) in enumerate(self.runs.items(), 1):
            run = result.run
            row = {
                "model": label,
                "measured part": run["model"]["kind"],
                "corpus": run["corpus"]["name"],
                "sentences": run["counts"]["sentences"],
                "words": run["counts"]["words"],
            }
            if folder := files_folder():
                (folder / f"run-{number}").mkdir(exist_ok=True)
                write_result(result, folder / f"run-{number}")
                files = [f"run-{number}/{name}" for name in ("layers.csv", "words.csv", "run.json")]
                row["download"] = links(files, lambda file: file.name)
            rows.append(row)
        show_table(pd.DataFrame(rows, dtype=object).infer_objects())
        for label, result in self.runs.items():
            for warning in result.run["warnings"]:
                show_text(f"Warning for {label}: {warning}")

    def show_figure(self, columns: dict[str, str], name: str) -> None:
        """A panel for each measure, given as column: label."""
        everything = [*self.runs.values(), *self.references]
        relative = len({result.run["model"]["depth"] for result in everything}) > 1
        across = min(2, len(columns))
        down = -(-len(columns) // across)
        height = 2.6 * down + 0.3 + 0.2 * len(everything)
        figure, grid = draw.panels(down, across, height, squeeze=False)
        legends = {id(result): _legend(label, result) for label, result in self.runs.items()}
        for axes, (column, title) in zip(grid.flat, columns.items(), strict=True):
            for index, result in enumerate(self.runs.values()):
                label, colour, marker = draw.reader_look(legends[id(result)], index)
                style = draw.style(result, label=label, color=colour, marker=marker, zorder=3)
                plot_layers(result, column, ax=axes, relative_depth=relative, **style)
            for result in self.references:
                style = draw.style(
                    result, label=_legend(draw.label_of(result), result), linewidth=1.2
                )
                plot_layers(result, column, ax=axes, relative_depth=relative, **style)
            draw.include(axes, 0, 0.05)
            draw.zero_line(axes)
            axes.set_ylabel(title)
        draw.one_legend(figure, columns=1)
        show_figure(figure, name, draw.plotted_data(figure, legends))

    def layers(self, columns: dict[str, str]) -> pd.DataFrame:
        tables = [result.layers.assign(model=label) for label, result in self.runs.items()]
        return pd.concat(tables)[["model", "layer", *columns]].rename(columns=columns)

    def extreme_words(self, count: int = 10) -> pd.DataFrame:
        rows = []
        for label, result in self.runs.items():
            words = word_ranks(result.words)["word"].tolist()
            shown = max(1, min(count, len(words) // 2))
            rows.append([label, ", ".join(words[:shown]), ", ".join(words[::-1][:shown])])
        return pd.DataFrame(rows, columns=["model", "least self-similar", "most self-similar"])

    def check(self, claims: list[Claim]) -> None:
        if not chapter.is_full:
            show_text("A quick build checks no claim.")
            return
        rows = [
            [f"{claim.number}. {claim.statement}", label, finding_cell(claim.test(result))]
            for claim in claims
            for label, result in self.runs.items()
            if applies_to(claim, result)
        ]
        show_table(
            pd.DataFrame(rows, columns=["the paper's claim", "model", "in your run"], dtype=object)
        )


def _legend(label: str, result: Result) -> str:
    text = draw.shortened(f"{label} on {result.run['corpus']['name']}", 70)
    return f"{text} (measured, {draw.source_of(result)})"


def geometry() -> YourRun:
    """The reader's models on their corpus. It is false when the parameters ask for none."""
    # A build has measured these already, and given their notices.
    with redirect_stderr(io.StringIO()) if files_folder() else nullcontext():
        results = reader_results(chapter.parameters)
    corpus = _reference_corpus(chapter.parameters)
    return YourRun(results, [chapter.measure(m, corpus) for m in (BERT, GPT2) if results])


def probe_size() -> str:
    """The tasks bring their own sentences, so another corpus only says that less will do."""
    given = chapter.parameters
    whole = given.corpus == "sts" and not given.options.get("max_sentences")
    return "tiny" if given.quick else "full" if whole else "small"


def probes() -> dict[str, Result]:
    """By label. SentEval's files without a model mean the paper's model."""
    given = chapter.parameters
    options = {name: value for name, value in given.options.items() if name not in NOT_FOR_PROBES}
    if not given.senteval:
        options.pop("max_sentences", None)
    elif given.quick:
        options.setdefault("max_sentences", _QUICK_PROBE_SENTENCES)
    papers = [chapter.model(UNCASED_BERT)] if given.senteval and not given.models else []
    models = [*given.models, *papers]
    sources = [resolve(model, options.get("revision")) for model in models]
    options |= {"revision": None, "senteval": given.senteval, "size": probe_size()}
    results = (probe(source, detailed=True, **options) for source in sources)
    return dict(zip(_labels_of([source.name for source in sources]), results, strict=True))


def benchmarks() -> list[Benchmark]:
    """Those of Table 1 that can be had. The page says which cannot."""
    found = []
    for name in TABLE_1:
        with suppress(DataUnavailableError):
            found += load_benchmarks([name], Policy())
    if missing := [title for name, title in TABLE_1.items() if name not in {b.name for b in found}]:
        show_text(f"Left out, because they cannot be downloaded: {', '.join(missing)}.")
    return found


def answers() -> pd.DataFrame:
    """Each file's answers to the MSR questions, with its label in the column `model`."""
    policy = Policy(device=_device())
    files = _files(wanted_for([msr()], policy))
    return pd.concat(msr_answers(found, policy).assign(model=label) for label, found in files)


def tuning_vectors() -> dict[str, Vectors]:
    """Each file's vectors for the tuning words."""
    kept = set(tuning_words())
    files = _files(WantedRows(0, lambda word: word.lower() in kept))
    return {label: in_lower_case(vectors, kept) for label, vectors in files}


def file_scores(tests: list[Benchmark], book_words: Iterable[str]) -> pd.DataFrame:
    """Each file on all its words, on the book's alone, and as a row of Table 1."""
    paper, names = Policy(protocol="released"), [benchmark.name for benchmark in tests]
    needed, folded = wanted_for(tests, Policy()), set(map(str.lower, book_words))
    try:
        in_table_1 = wanted_for(load_benchmarks(names, paper), paper).also
    except DataUnavailableError:
        show_text("The paper's list of words cannot be downloaded, so Table 1 gets no new row.")
        names, in_table_1 = [], needed.also
    wanted = WantedRows(
        needed.first, lambda w: needed.also(w) or in_table_1(w) or w.lower() in folded
    )
    tables = []
    for label, vectors in _files(wanted):
        few = in_lower_case(vectors, folded)
        sets = {(label, "all its words"): vectors, (label, "STS's words"): few}
        tables.append(evaluate(sets, tests, device=_device()))
        if names:
            row = {(label, "Table 1's terms"): vectors}
            tables.append(evaluate(row, names, protocol="released", device=_device()))
    return labelled(pd.concat(tables), ["vectors", "part"])


def model_scores(tests: list[Benchmark]) -> pd.DataFrame:
    """Every layer of each model, distilled on the reader's corpus, with its draws."""
    jobs, tables = _jobs(chapter.parameters), []
    for label, job in zip(_labels_of([job.source.name for job in jobs]), jobs, strict=True):
        found = distilled(job, Selection())
        run = next(iter(found.values())).run
        for warning in run["warnings"]:
            show_text(f"Warning for {label}: {warning}")
        depth = run["model"]["depth"]
        sets = {(label, job.corpus.name, n, n / depth): vectors for n, vectors in found.items()}
        tables.append(evaluate(sets, tests, draws=True, device=_device()))
    return labelled(pd.concat(tables), ["model", "corpus", "layer", "depth"])


def _device() -> str:
    return Options.of(chapter.parameters.options).device


def _files(wanted: WantedRows) -> Iterator[tuple[str, Vectors]]:
    sources, options = chapter.parameters.vectors, Options.of(chapter.parameters.options)
    for label, source in zip(_labels_of(sources), sources, strict=True):
        yield label, read_wanted(source, wanted, options.encoding, options.allow_pickle)

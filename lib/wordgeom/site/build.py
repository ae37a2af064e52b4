"""`wordgeom.build`: execute every chapter, render the site, and only then replace the old one."""

import os
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from wordgeom.book.chapters import Chapter
from wordgeom.book.parameters import CHECKING, FILES, MEASURE_INTO, MEASURED, QUICK, Parameters
from wordgeom.book.stored_results import stored_results
from wordgeom.errors import WordgeomError, flag, notify, suggestion
from wordgeom.models.sources import resolve
from wordgeom.options import Options
from wordgeom.options.declaring import takes_options
from wordgeom.probing.tasks import senteval_files
from wordgeom.site.notebooks import (
    QUICK_OPTIONS,
    chapters_using,
    listed,
    notice_of_use,
    papers_models,
    prepared,
    with_notice,
)
from wordgeom.site.prose import require_true_numbers
from wordgeom.site.render import FRONT, REPORT, Stage, chapters, notebook_of
from wordgeom.site.runner import Job, execute, execute_all
from wordgeom.static.vector_files import locate
from wordgeom.storage.paths import book_sources, cache_folder, require_writable, user_path
from wordgeom.storage.results import read_result
from wordgeom.storage.store import key_of, locked, replacing

_MARKER = ".wordgeom-site"
_MOST_AT_ONCE = 2  # chapters; each may hold a model or a reader's vectors


@takes_options(Options)
def build(
    out: str | Path = "_build/html",
    *,
    models: str | Path | Sequence[str | Path] = (),
    vectors: str | Path | Sequence[str | Path] = (),
    corpus: str | Path = "sts",
    senteval: str | Path | None = None,
    quick: bool = False,
    recompute: bool | str = False,
    only: str | Sequence[str] = (),
    **options: Any,
) -> Path:
    """Execute the notebooks, and build the book's site.

    Parameters
    ----------
    out : str or Path
        The site's folder. An earlier site there is replaced only if the build succeeds.
    models : str, Path or a list of them
        Your own models. The site then starts with a report on them, and they appear in the
        chapters' figures.
    vectors : str, Path or a list of them
        Your own files of static vectors, for the chapters that score vectors.
    corpus : str or Path
        The text that the models read. The chapters that count or train read it too.
    senteval : str or Path, optional
        A folder of SentEval's files, on which your models are then probed.
    quick : bool
        Compute everything, with small models on a little text.
    recompute : bool or str
        Measure every chapter again, or the one that is named, and report the differences from
        the stored results.
    only : str or a list of them
        The chapters to build, or "report". The site then holds no others.

    Returns
    -------
    Path
        The site's folder, which holds `index.html`.

    Examples
    --------
    A build takes minutes, but a mistake shows at once.

    >>> import wordgeom as wg
    >>> try:
    ...     wg.build(only="self_similarty")
    ... except wg.WordgeomError as error:
    ...     print(error)
    there is no chapter 'self_similarty'; did you mean 'self_similarity'?
    """
    site = user_path(out).resolve()
    chosen = Options.of(options)
    options = {name: getattr(chosen, name) for name in options}
    parameters = Parameters.of(
        models, None if corpus == "sts" else corpus, options, vectors, senteval
    )
    if quick and recompute:
        raise WordgeomError(
            f"{flag('quick', True)} already computes everything; leave out {flag('recompute')}"
        )
    measured = chosen_chapters(recompute)
    wanted = [only] if isinstance(only, str) else list(only)
    built = _chapters_to_build(wanted, parameters)
    runs_models = any("models" in listed(notebook_of(name)) for name in built)
    if parameters.has_own_run and runs_models and not parameters.models:
        parameters = replace(parameters, models=papers_models(quick))
    if isinstance(recompute, str) and recompute not in built:
        raise WordgeomError(
            f"{flag('recompute', recompute)} needs that chapter; add it to {flag('only')}"
        )
    _require_replaceable(site, parameters)
    for source in parameters.vectors:
        locate(source)
    if parameters.senteval:
        senteval_files(parameters.senteval)
    with ExitStack() as stack:
        stack.enter_context(locked(site))
        # First, so that a mistake shows at once.
        for model in parameters.models:
            resolve(model, chosen.revision)
        if REPORT in built:
            _measure_ahead(parameters, quick)
        draft = stack.enter_context(replacing(site))
        work = draft / ".work"
        # Recomputing takes hours, so its results outlive a failed build for the next one to use.
        resumable = cache_folder("recompute") / key_of({"site": str(site)})
        results = resumable if recompute else work / "results"
        stage = Stage(work / "sources", quick, [name for name in built if wanted])
        at_once = 1 if recompute else min(_MOST_AT_ONCE, os.cpu_count() or 1)
        # The prose describes the stored results, and no other run.
        checking = not (parameters.given or quick or recompute)
        switches = {MEASURED: REPORT in built, QUICK: quick, CHECKING: checking}
        common = {FILES: str(stage.files)} | {k: "1" if on else "" for k, on in switches.items()}
        if at_once > 1:  # threads that spin while they wait would take the other chapter's core
            common["OMP_WAIT_POLICY"] = "passive"
        # On its own, the report reads a shorter corpus than the chapters do.
        given = {REPORT: replace(parameters, corpus=parameters.corpus or "sts")}
        jobs = [
            Job(
                name,
                *prepared(notebook_of(name), given.get(name, parameters), quick),
                common | {MEASURE_INTO: str(results) if name in measured else ""},
            )
            for name in built
        ]
        # A result that is measured again records its process's peak memory, so it gets its own.
        executed = execute_all(jobs, at_once, reuse_kernels=not recompute)
        for name, notebook in zip(built, executed, strict=True):
            if checking:
                require_true_numbers(name, notebook)
            stage.add_notebook(name, with_notice(notebook, _notice(name, built, parameters)))
        if recompute:
            changes = differences(results, stored_results())
            stage.add_page("recomputed", report(changes))
            shutil.copytree(results, draft / "recomputed")
            print(changes.to_string(index=False))
        notify("rendering the site")
        for entry in stage.render(results if recompute else None).iterdir():
            entry.rename(draft / entry.name)
        shutil.rmtree(work)
        (draft / _MARKER).write_text("wordgeom build replaces this whole folder.\n")
        if recompute:
            shutil.rmtree(resumable)
    return site


def _chapters_to_build(wanted: list[str], given: Parameters) -> list[str]:
    for name in wanted:
        if name != REPORT:
            chosen_chapters(name)
    if REPORT in wanted and not given.has_own_run:
        raise WordgeomError("the report is on your own run; give a model or a corpus")
    every = [REPORT, *chapters()] if given.has_own_run else chapters()
    return [name for name in every if name in wanted or not wanted]


def _notice(page: str, built: list[str], given: Parameters) -> str:
    """Say where a reader finds their own runs: on this page, or on which others."""
    if page not in (FRONT, REPORT):
        return notice_of_use(notebook_of(page), given)
    if page == FRONT and REPORT in built:
        return (
            f"**Start with the [report on your model]({REPORT}.ipynb).** "
            "It also lists the chapters that draw your model. This page gives the book's own runs."
        )
    return chapters_using([notebook_of(name) for name in built if name != REPORT], given)


def _measure_ahead(given: Parameters, quick: bool) -> None:
    """Fill the cache with the runs that many notebooks ask for, the reader's first."""
    options = (QUICK_OPTIONS if quick else {}) | given.options
    for model in dict.fromkeys([*given.models, *papers_models(quick)]):
        Chapter(given).measure(model, given.corpus or "sts", **options)


def chosen_chapters(choice: bool | str) -> list[str]:
    if isinstance(choice, bool):
        return chapters() if choice else []
    if choice not in chapters():
        raise WordgeomError(f"there is no chapter {choice!r}{suggestion(choice, chapters())}")
    return [choice]


def _require_replaceable(site: Path, given: Parameters) -> None:
    require_writable(site)
    for name in filter(None, [*given.models, *given.vectors, given.corpus, given.senteval]):
        path = user_path(name).resolve()
        if path.is_relative_to(site) and path.exists():
            raise WordgeomError(
                f"the build replaces {site}, which holds {name}; choose another {flag('out')}"
            )
    if Path.cwd().is_relative_to(site):
        raise WordgeomError(
            f"the build replaces {site}, and you are in it; choose another {flag('out')}"
        )
    if site.is_dir() and any(site.iterdir()) and not (site / _MARKER).exists():
        raise WordgeomError(
            f"{site} holds files that wordgeom did not build; choose a new or empty {flag('out')}"
        )


# These name a row, as does every column of text.
_KEYS = (
    *("layer", "author", "ours", "most_contexts", "remove_top", "question", "tokens", "step"),
    *("power", "learning_rate", "output_rate", "weight_decay", "place", "document", "length"),
)


def differences(fresh: Path, stored: Path) -> pd.DataFrame:
    rows = []
    for marker in sorted(fresh.glob("**/[!.]*/run.json")):
        path = marker.parent.relative_to(fresh)
        old = read_result(stored / path).tables if (stored / path).is_dir() else {}
        for name, table in read_result(marker.parent).tables.items():
            change = _compare(table, old[name]) if name in old else "not among the stored results"
            rows.append([path.as_posix(), name, change])
    return pd.DataFrame(rows, columns=["result", "table", "largest difference"])


def report(table: pd.DataFrame) -> str:
    return "\n".join(
        [
            "# What was measured again",
            "",
            "The chapters that use these results were drawn from the new measurements, which lie",
            "in the site's `recomputed` folder. Each is compared here with the book's stored one.",
            "",
            "| Result | Table | Largest difference |",
            "|---|---|---|",
            *(f"| `{path}` | {name} | {change} |" for path, name, change in table.to_numpy()),
        ]
    )


def _compare(new: pd.DataFrame, old: pd.DataFrame) -> str:
    labels = new.select_dtypes(exclude="number").columns
    keys = [key for key in (*labels, *_KEYS) if key in new and key in old]
    new = new.set_index(keys) if keys else new.reset_index(drop=True)
    old = old.set_index(keys) if keys else old.reset_index(drop=True)
    notes = []
    unmatched = len(new.index.symmetric_difference(old.index))
    if unmatched:
        notes.append(f"{unmatched:,} rows are in only one of the two")
    columns = list(new.columns.symmetric_difference(old.columns))
    if columns:
        notes.append(f"only one has {', '.join(columns)}")
    new, old = new.align(old, join="inner")
    undefined = int((new.isna() != old.isna()).to_numpy().sum())
    if undefined:
        notes.append(f"{undefined:,} values are defined in only one")
    gaps = (new - old).abs().max().dropna()
    if gaps.any():
        notes.insert(0, f"{gaps.max():.2g} in `{gaps.idxmax()}`")
    return "; ".join(notes) or "none"


def measure_missing_results(chapter: str | None) -> None:
    """Measure whatever is missing or out of date in book/results."""
    if not (book_sources() / "pyproject.toml").exists():
        raise WordgeomError("the book's results are written only in a checkout")
    for name in chosen_chapters(chapter or True):
        execute(notebook_of(name), {}, {MEASURE_INTO: str(stored_results())})

"""`wordgeom.build`: execute every chapter, render the site, and only then replace the old one."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from wordgeom.book.differences import differences, report
from wordgeom.book.reader_runs import reader_results
from wordgeom.book.runner import execute_all
from wordgeom.book.settings import FILES, MEASURE_INTO, Parameters
from wordgeom.book.shelf import stored_results
from wordgeom.book.site import Stage, chapters, notebook_of
from wordgeom.data.senteval import senteval_files
from wordgeom.data.vector_files import locate
from wordgeom.errors import WordgeomError, notify
from wordgeom.option_set import suggestion
from wordgeom.paths import cache_folder, require_writable, user_path
from wordgeom.studies.store import key_of, locked, replacing

_MARKER = ".wordgeom-site"
_MOST_AT_ONCE = 2  # chapters; each may hold a model or a reader's vectors


def build(
    out: str | Path = "_build/html",
    *,
    models: str | Path | Sequence[str | Path] = (),
    vectors: str | Path | Sequence[str | Path] = (),
    corpus: str | Path = "sts",
    senteval: str | Path | None = None,
    quick: bool = False,
    recompute: bool | str = False,
    **options: Any,
) -> Path:
    """Build the book into `out`, and return that folder.

    `models`, `corpus` and `options` (those of `measure`) add a "Your run" section to the
    chapters that measure models, and `vectors` to those that score static vectors.
    `senteval` is a folder of SentEval's files, on which the models are then probed.
    `recompute` is True for every chapter, or the name of one.
    """
    site = user_path(out).resolve()
    parameters = Parameters.of(models, corpus, quick, options, vectors, senteval)
    if parameters.quick and recompute:
        raise WordgeomError("--quick already computes everything; leave out --recompute")
    measured = chapters() if parameters.quick else chosen_chapters(recompute)
    _require_replaceable(site)
    for source in parameters.vectors:
        locate(source)
    if parameters.senteval:
        senteval_files(parameters.senteval)
    reader_results(parameters)  # first, so that a mistake shows at once; the notebooks reuse them

    with locked(site), replacing(site) as draft:
        work = draft / ".work"
        # Recomputing takes hours, so its results outlive a failed build for the next one to use.
        resumable = cache_folder("recompute") / key_of({"site": str(site)})
        results = resumable if recompute else work / "results"
        stage = Stage(work / "sources", parameters.quick)
        at_once = 1 if recompute else min(_MOST_AT_ONCE, os.cpu_count() or 1)
        # Threads that spin while they wait would take the cores from the other chapters.
        common = {FILES: str(stage.files)} | ({"OMP_WAIT_POLICY": "passive"} if at_once > 1 else {})
        notebooks = {
            notebook_of(name): common | {MEASURE_INTO: str(results) if name in measured else ""}
            for name in chapters()
        }
        executed = execute_all(notebooks, asdict(parameters), at_once)
        for name, notebook in zip(chapters(), executed, strict=True):
            stage.add_notebook(name, notebook)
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


def chosen_chapters(choice: bool | str) -> list[str]:
    if isinstance(choice, bool):
        return chapters() if choice else []
    if choice not in chapters():
        raise WordgeomError(f"there is no chapter {choice!r}{suggestion(choice, chapters())}")
    return [choice]


def _require_replaceable(site: Path) -> None:
    require_writable(site)
    if Path.cwd().is_relative_to(site):
        raise WordgeomError(f"the build replaces {site}, and you are in it; choose another --out")
    if site.is_dir() and any(site.iterdir()) and not (site / _MARKER).exists():
        raise WordgeomError(
            f"{site} holds files that wordgeom did not build; choose a new or empty --out"
        )

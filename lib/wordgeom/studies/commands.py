"""`wordgeom.measure`."""

import shutil
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Literal, overload

from wordgeom.errors import WordgeomError
from wordgeom.options import Options
from wordgeom.paths import require_writable, user_path
from wordgeom.studies.job import Job
from wordgeom.studies.preview import Preview, preview
from wordgeom.studies.results import Result, write_result
from wordgeom.studies.store import locked
from wordgeom.studies.team import ALONE, joined

_FILES = ("layers.csv", "words.csv", "run.json")  # run.json marks a whole result, so it goes last


@overload
def measure(
    model: str | Path,
    corpus: str | Path = ...,
    out: str | Path | None = ...,
    *,
    check: Literal[False] = ...,
    distributed: bool = ...,
    **options: Any,
) -> Result: ...
@overload
def measure(
    model: str | Path,
    corpus: str | Path = ...,
    out: str | Path | None = ...,
    *,
    check: Literal[True],
    distributed: bool = ...,
    **options: Any,
) -> Preview: ...
def measure(
    model: str | Path,
    corpus: str | Path = "sts",
    out: str | Path | None = None,
    *,
    check: bool = False,
    distributed: bool = False,
    **options: Any,
) -> Result | Preview:
    """Measure random-word similarity, SelfSim, IntraSim and MEV in each layer of a model.

    `options` are the flags of `wordgeom measure`, spelt with underscores. With `out`, the
    result is also written to that folder. With `check`, nothing is measured: the report
    says how the model reads the corpus and what the run would cost. With `distributed`,
    the processes that torchrun started share the run: all must call this, and the first writes.
    """
    chosen = Options.of(options)
    if check:
        return preview(Job.of(model, corpus, chosen))
    with joined(chosen) if distributed else nullcontext((ALONE, chosen)) as (team, chosen):
        folder = user_path(out) if out is not None and team.leads else None
        if folder:
            _require_room(folder)
        result = Job.of(model, corpus, chosen).cached(team)
    if folder:
        _export(result, folder)
    return result


def _require_room(folder: Path) -> None:
    require_writable(folder)
    marker = folder / "run.json"
    ours = (folder / ".draft").is_dir() or (
        marker.is_file() and b'"method_version"' in marker.read_bytes()
    )
    for name in _FILES:
        if (folder / name).exists() and not ours:
            raise WordgeomError(f"{folder / name} is not wordgeom's; choose another --out")


def _export(result: Result, folder: Path) -> None:
    """Other files in the folder stay as they are."""
    draft = folder / ".draft"
    with locked(folder):
        draft.mkdir(parents=True, exist_ok=True)
        try:
            write_result(result, draft)
            (folder / "run.json").unlink(missing_ok=True)
            for name in _FILES:
                (draft / name).replace(folder / name)
        finally:
            shutil.rmtree(draft)

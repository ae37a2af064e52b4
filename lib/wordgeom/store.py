"""Folders that appear whole or not at all, even when a run is killed or two run at once."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from wordgeom.errors import WordgeomError, notify
from wordgeom.paths import cache_folder, require_writable
from wordgeom.results import Result, read_result, write_result


def key_of(parameters: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(parameters, sort_keys=True).encode()).hexdigest()[:32]


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system releases the lock when its holder dies."""
    lock = _lock_of(folder)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        notify(f"waiting for another run that is writing {folder}")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """A draft that takes the place of `folder` if the block succeeds. Hold its lock."""
    draft, previous = (folder.with_name(f".{folder.name}.{end}") for end in ("draft", "previous"))
    if previous.exists() and not folder.exists():  # killed between the two renames below
        previous.rename(folder)
    for leftover in (draft, previous):
        shutil.rmtree(leftover, ignore_errors=True)
    draft.mkdir(parents=True)
    try:
        yield draft
        if folder.exists():
            folder.rename(previous)
        draft.rename(folder)
        shutil.rmtree(previous, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def clear_abandoned_drafts(parent: Path) -> None:
    """A draft whose folder nobody holds locked was left by a killed run."""
    for draft in parent.glob(".*.draft"):
        with suppress(Timeout), _lock_of(parent / draft.stem[1:]).acquire(timeout=0):
            shutil.rmtree(draft, ignore_errors=True)


def stored_under(folder: Path, key: str) -> Result | None:
    """None if it is missing, damaged or made under another key."""
    with suppress(WordgeomError):
        if (found := read_result(folder)).run.get("key") == key:
            return found
    return None


def stored(folder: Path, key: str, compute: Callable[[], Result], compact: bool = False) -> Result:
    """The result in `folder` if it was made under `key`; else computed and put there."""
    clear_abandoned_drafts(folder.parent)
    with locked(folder):
        if found := stored_under(folder, key):
            return found
        result = compute()
        with replacing(folder) as draft:
            write_result(Result(result.tables, {"key": key, **result.run}), draft, compact)
        return read_result(folder)


def _lock_of(folder: Path) -> BaseFileLock:
    return FileLock(cache_folder("locks") / key_of({"folder": str(folder.resolve())}))


def require_exportable(folder: Path, tables: Sequence[str]) -> None:
    """Before a long run: the result's files will take the place of none of the user's."""
    require_writable(folder)
    marker = folder / "run.json"
    ours = (folder / ".draft").is_dir() or (
        marker.is_file() and b'"method_version"' in marker.read_bytes()
    )
    for name in _files_of(tables):
        if (folder / name).exists() and not ours:
            raise WordgeomError(f"{folder / name} is not wordgeom's; choose another --out")


def export(result: Result, folder: Path) -> None:
    """Other files in the folder stay as they are."""
    draft = folder / ".draft"
    with locked(folder):
        draft.mkdir(parents=True, exist_ok=True)
        try:
            write_result(result, draft)
            (folder / "run.json").unlink(missing_ok=True)
            for name in _files_of(result.tables):
                (draft / name).replace(folder / name)
        finally:
            shutil.rmtree(draft)


def _files_of(tables: Iterable[str]) -> list[str]:
    """run.json marks a whole result, so it goes last."""
    return [*(f"{name}.csv" for name in tables), "run.json"]

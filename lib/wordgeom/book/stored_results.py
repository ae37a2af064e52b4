"""The book's own results, and the one rule for them: each is used only while its key holds."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

import wordgeom as wg
from wordgeom.book.files_read import FilesRead
from wordgeom.book.fingerprint import fingerprint
from wordgeom.book.parameters import FILES, MEASURE_INTO, require_known

Tables = Mapping[str, pd.DataFrame] | wg.Result
Dependency = str | wg.Result | Mapping[str, Any]

# The data set of each benchmark or corpus that has another name. None comes with gensim.
_DATA_SETS = {
    **dict.fromkeys(["simlex999", "ws353", "google", "sample"]),
    **dict.fromkeys(["stsb-en", "stsb-de"], "stsb_multi"),
    "stsb-ko": "korsts",
    "simverb": "simverb3500",
    "msr": "msr_analogies",
    "semeval2012": "semeval2012_task2",
}


def stored_results() -> Path:
    return wg.book_sources() / "book" / "results"


def geometry_path(model: str, corpus: str, protocol: str) -> str:
    return f"geometry/{model.rpartition('/')[2]}/{corpus}/{protocol}"


def inputs_of(dependencies: Iterable[Dependency]) -> dict[str, Any]:
    """Describe what a result depends on. Only what is named counts."""
    inputs: dict[str, Any] = {}
    checksums = {found.name: found.checksum[:16] for found in wg.fetch()}
    for item in dependencies:
        if isinstance(item, wg.Result):
            inputs.setdefault("results", []).append(fingerprint(item))
        elif isinstance(item, Mapping):
            inputs |= item
        elif item in wg.METHOD_VERSIONS:
            inputs[item] = wg.METHOD_VERSIONS[item]
        else:
            require_known([item], [*wg.METHOD_VERSIONS, *_DATA_SETS, *checksums], "dependency")
            if name := _DATA_SETS.get(item, item):
                inputs.setdefault("data", {})[name] = checksums[name]
    return inputs


class StoredResults:
    def __init__(self, chapter: str, quick: bool) -> None:
        self.chapter, self.quick = chapter or "NAME", quick
        target = os.environ.get(MEASURE_INTO) or (wg.cache_folder("quick") if quick else None)
        self.measuring = target is not None
        self.root = Path(target) if target else stored_results()

    def get(
        self,
        path: str,
        inputs: dict[str, Any],
        compute: Callable[[], Tables],
        rerun: bool,
        after: Iterable[wg.Result],
    ) -> wg.Result:
        """Read the result of these inputs, or else compute and store it.

        `after` are the results whose runs `compute` has to repeat, unless they are cached.
        """
        key, folder, known = fingerprint(sorted(inputs.items())), self.root / path, None
        if not self.measuring:
            known = wg.read_result(folder) if folder.is_dir() else None  # damage is reported
            if known and _is_current(known, key):
                return known
            folder = wg.cache_folder("experiments") / fingerprint([path, key])
        with suppress(wg.WordgeomError):
            if _is_current(found := wg.read_result(folder), key):
                return found
        if not (self.measuring or rerun):
            self._refuse_unasked_run(path, known, after)
        with FilesRead() as files:
            result = computed(inputs, compute)
        result.run.update(key=key, files_read=files.checksums())
        return _saved(result, folder, path)

    def _refuse_unasked_run(
        self, path: str, known: wg.Result | None, after: Iterable[wg.Result]
    ) -> None:
        """Let a new experiment run, but not in a build, and no edit of a stored one."""
        command = f"`make results CHAPTER={self.chapter}`"
        if known:
            minutes = sum(sum(_seconds(found)) for found in (known, *after)) / 60
            took = "under a minute" if minutes < 1 else f"about {minutes:,.0f} min"
            raise wg.WordgeomError(
                f"book/results/{path} was measured with other code or inputs, so it is not shown. "
                f"Measuring it took {took} on two cores.\nAdd rerun=True to this call to run your "
                f"version into your cache, or store it with {command}."
            )
        if FILES in os.environ:
            raise wg.WordgeomError(f"book/results/{path} is missing; run {command}")

    def borrowed(self, path: str) -> wg.Result:
        measured_again = not self.quick and (self.root / path).is_dir()
        return wg.read_result((self.root if measured_again else stored_results()) / path)


def computed(inputs: dict[str, Any], compute: Callable[[], Tables]) -> wg.Result:
    """Run an experiment, and record its inputs and its time."""
    started = time.perf_counter()
    made = compute()
    tables, run = (made.tables, made.run) if isinstance(made, wg.Result) else (made, {})
    if not isinstance(tables, Mapping) or not all(
        isinstance(table, pd.DataFrame) for table in tables.values()
    ):
        raise wg.WordgeomError("an experiment returns a dictionary of data frames, or a Result")
    seconds = max(round(time.perf_counter() - started, 1), run.get("seconds", 0))
    record = {name: value for name, value in run.items() if name != "key"}
    return wg.Result(dict(tables), record | {"inputs": inputs, "seconds": seconds})


def report_not_stored(path: str, reason: object) -> None:
    print(f"wordgeom: {path} is computed and not stored, because {reason}", file=sys.stderr)


def _is_current(result: wg.Result, key: str) -> bool:
    return result.run.get("key") == key and FilesRead.are_unchanged(result.run.get("files_read"))


def _saved(result: wg.Result, folder: Path, path: str) -> wg.Result:
    try:
        wg.read_result(folder)
    except wg.WordgeomError:  # `save` would keep a damaged table, as one that a user has edited
        for file in filter(Path.is_file, folder.glob("*")):
            file.unlink()
    try:
        result.save(folder, exact=True)
    except wg.WordgeomError as error:  # a finished run is worth more than its copy
        report_not_stored(path, error)
        return result
    return wg.read_result(folder)


def _seconds(result: wg.Result) -> Iterator[float]:
    """Give its own, and those of the training and distilling that it may have found in a cache."""
    yield result.run.get("seconds", 0)
    if "curve" in result.tables:
        yield result.tables["curve"]["seconds"].iloc[-1]
    parts = [result.run.get("distillation", {}), *result.run.get("distillations", {}).values()]
    yield from (part.get("seconds", 0) for part in parts)

"""The book's own results: read when the book is built, measured only when asked."""

import os
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from wordgeom.book.model_names import STAND_INS
from wordgeom.book.settings import MEASURE_INTO
from wordgeom.data.corpora import Corpus, load_corpus, wikipedia
from wordgeom.errors import WordgeomError
from wordgeom.models.sources import Source, resolve
from wordgeom.options import Options
from wordgeom.paths import book_sources, cache_folder
from wordgeom.studies.job import Job
from wordgeom.studies.provenance import provenance
from wordgeom.studies.results import Result, read_result
from wordgeom.studies.store import key_of, stored

QUICK_SENTENCES = 500


def stored_results() -> Path:
    return book_sources() / "book" / "results"


def geometry_path(model: str, corpus: str, protocol: str) -> str:
    return f"geometry/{model.rpartition('/')[2]}/{corpus}/{protocol}"


class Shelf:
    def __init__(self, chapter: str, quick: bool) -> None:
        self.chapter, self.quick = chapter, quick
        target = os.environ.get(MEASURE_INTO) or (cache_folder("quick") if quick else None)
        self.measuring = target is not None
        self.root = Path(target) if target else stored_results()

    def geometry(self, model: str, corpus: str, protocol: str) -> Result:
        path = geometry_path(model, corpus, protocol)
        if not self.measuring:
            return self._read(path)
        job = self.job(model, corpus, Options(protocol=protocol))
        return stored(self.root / path, job.key, job.run, compact=True)

    def source(self, model: str) -> Source:
        if self.quick:
            return replace(resolve(STAND_INS.get(model, model)), stands_in_for=model)
        return resolve(model)

    def job(self, model: str, corpus: str, options: Options) -> Job:
        """In a quick build, the model's stand-in on a sample of the corpus."""
        source = self.source(model)
        if corpus == "wikipedia":
            return Job(source, self._wikipedia, options)
        if self.quick:
            options = replace(options, max_sentences=options.max_sentences or QUICK_SENTENCES)
        return Job(source, load_corpus(corpus, options), options)

    @cached_property
    def _wikipedia(self) -> Corpus:
        if self.quick:
            return Corpus("wikipedia", *wikipedia(parts=1))
        return load_corpus("wikipedia", Options(), any_size=True)

    def stored(
        self,
        path: str,
        inputs: dict[str, Any],
        compute: Callable[[], dict[str, pd.DataFrame] | Result],
    ) -> Result:
        """Any other experiment. It is computed again when its `inputs` change.

        `compute` gives tables, or a result whose `run` has more to record.
        """
        if not self.measuring:
            found = self._read(path)
            if found.run["inputs"] != inputs:
                raise self._unusable(path, "out of date")
            return found

        def run() -> Result:
            started = time.perf_counter()
            made = compute()
            made = made if isinstance(made, Result) else Result(made, {})
            seconds = round(time.perf_counter() - started, 1)
            record = {"inputs": inputs, **made.run, "seconds": seconds, **provenance()}
            return Result(made.tables, record)

        return stored(self.root / path, key_of(inputs), run, compact=True)

    def borrowed(self, path: str) -> Result:
        """Another chapter's full result: as it was just measured again, or as stored."""
        measured_again = not self.quick and (self.root / path).is_dir()
        return read_result((self.root if measured_again else stored_results()) / path)

    def _read(self, path: str) -> Result:
        if not (self.root / path).is_dir():
            raise self._unusable(path, "missing")
        return read_result(self.root / path)

    def _unusable(self, path: str, state: str) -> WordgeomError:
        return WordgeomError(
            f"book/results/{path} is {state}; run `make results CHAPTER={self.chapter}`"
        )

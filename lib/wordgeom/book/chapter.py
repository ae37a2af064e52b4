"""What a notebook starts from: its checked parameters, the book's results and the reader's."""

import io
from collections.abc import Iterable
from contextlib import nullcontext, redirect_stderr
from functools import cached_property
from typing import Any

import pandas as pd
from IPython.core.getipython import get_ipython

from wordgeom.book.model_names import SPACY, SPACY_STAND_IN, STAND_INS
from wordgeom.book.page import files_folder, show_table, show_text
from wordgeom.book.reader_runs import reader_results, reference_corpus
from wordgeom.book.scoreboard import hand_in
from wordgeom.book.settings import Parameters, injected_names, require_known
from wordgeom.book.shelf import Shelf
from wordgeom.book.theme import look_of, use_theme
from wordgeom.book.verdict_tables import Entry
from wordgeom.book.your_run import YourRun
from wordgeom.studies.released import BERT, GPT2
from wordgeom.studies.results import Result


class Chapter:
    def __init__(self, name: str, **parameters: Any) -> None:
        if shell := get_ipython():
            require_known(injected_names(shell.user_ns["In"]), list(parameters))
        self.parameters = Parameters.of(**parameters)
        self.is_full = not self.parameters.quick
        self._shelf = Shelf(name, self.parameters.quick)
        self.stored, self.job, self.source = self._shelf.stored, self._shelf.job, self._shelf.source
        self.borrowed = self._shelf.borrowed
        use_theme()
        if self.parameters.quick:
            show_text("Quick run: small models on a little text, and no verdicts.")

    def geometry(self, model: str, corpus: str = "sts", protocol: str = "standard") -> Result:
        return self._shelf.geometry(model, corpus, protocol)

    def name_of(self, model: str) -> str:
        """The label of what was really measured, which in a quick build is a stand-in."""
        if self.is_full:
            return look_of(model).label
        return SPACY_STAND_IN if model == SPACY else look_of(STAND_INS.get(model, model)).label

    def both_protocols(self, *models: str) -> dict[tuple[str, str], Result]:
        return {
            (model, protocol): self.geometry(model, "sts", protocol)
            for model in models
            for protocol in ("released", "standard")
        }

    @cached_property
    def yours(self) -> YourRun:
        """False when the parameters ask for nothing."""
        # A build has measured these already, and given their notices.
        with redirect_stderr(io.StringIO()) if files_folder() else nullcontext():
            results = reader_results(self.parameters)
        corpus = reference_corpus(self.parameters)
        references = [self.geometry(model, corpus) for model in (BERT, GPT2)] if results else []
        return YourRun(results, references, self.parameters.quick)

    def show_verdicts(self, table: pd.DataFrame, entries: Iterable[Entry] | None = None) -> None:
        """`entries` go to the scoreboard."""
        if not self.is_full:
            show_text("A quick build gives no verdict.")
            return
        show_table(table)
        if entries is not None:
            hand_in(self._shelf.chapter, entries)

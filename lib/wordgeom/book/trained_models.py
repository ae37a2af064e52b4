"""The vectors that the book trains on Wikipedia, and the tables that it stores for each.

Vectors are too large to store, so each model is scored for every chapter as soon as it is trained.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import pandas as pd

from wordgeom.book.chapter import Chapter
from wordgeom.book.static_scores import benchmark_checksum, scores_of
from wordgeom.data.benchmarks import Benchmark
from wordgeom.data.paragraphs import wikipedia_paragraphs
from wordgeom.data.training_text import TrainingText
from wordgeom.data.vectors import Vectors
from wordgeom.models.language_models import LanguageModel
from wordgeom.models.trainer import Trainer
from wordgeom.static_options import Policy
from wordgeom.studies.evaluation import load_benchmarks, score_table
from wordgeom.studies.joining import joined
from wordgeom.studies.linguistic_regularities import msr_answers, semeval_scores
from wordgeom.studies.results import Result
from wordgeom.studies.small_bilm import Shape, bilm_trainer
from wordgeom.studies.training import (
    TRAINING_VERSION,
    Trained,
    new_trainer,
    text_key,
    trained,
    training_text,
    vectors_of,
)
from wordgeom.studies.tuning_sets import tuning_sets_of_inflection
from wordgeom.training_options import LANGUAGE_MODELS, Training


class Model(NamedTuple):
    family: str
    method: str
    dim: int
    seed: int = 0
    parts: tuple["Model", ...] = ()  # the models whose vectors it joins


def _rnn(dim: int, seed: int = 0, *parts: Model) -> Model:
    return Model("RNN", "rnnlm", dim, seed, parts)


MODELS = {
    f"{model.family}-{model.dim}": model
    for model in (
        *(Model("LSA", "lsa", dim) for dim in (80, 320, 640)),
        Model("PPMI-SVD", "ppmi-svd", 80),
        Model("NNLM", "nnlm", 80),
        *(_rnn(80), _rnn(320), _rnn(640, 1)),
        _rnn(1600, 0, _rnn(640, 1), _rnn(640, 2), _rnn(320)),
        Model("CBOW", "cbow", 80),
        Model("skip-gram", "skipgram", 80),
        Model("fastText", "fasttext", 80),
    )
}
BENCHMARKS = ["simlex999", "men", "ws353", "rw", "google", "msr", "semeval2012"]
TUNING_PARTS, TUNING_DIM = 32, 320  # of Wikipedia's 400 files
JOINING = "by size"  # the winner on the tuning sets
FIRST_STEPS = 50
_QUICK_SHRINK = 10


def named(*families: str) -> list[str]:
    return [name for family in families for name, m in MODELS.items() if m.family == family]


def first_losses(method: str, options: Training) -> pd.DataFrame:
    """On one file of Wikipedia. A test repeats these, to show that a result is not stale."""
    text = training_text(wikipedia_paragraphs(parts=1), options)
    return _losses(new_trainer(method, text, options))


def bilm_first_losses(shape: Shape) -> pd.DataFrame:
    text = training_text(wikipedia_paragraphs(parts=1), Training())
    return _losses(bilm_trainer(text, shape, "cpu"))


def _losses(trainer: Trainer) -> pd.DataFrame:
    losses = [float(trainer.update()) for _ in range(FIRST_STEPS)]
    return pd.DataFrame({"step": range(1, FIRST_STEPS + 1), "loss": losses})


class TrainedModels:
    """In a quick build, every model has a tenth of its dimensions and reads one file."""

    def __init__(self, chapter: Chapter) -> None:
        self._chapter, self._shrink = chapter, 1 if chapter.is_full else _QUICK_SHRINK
        self.corpus = wikipedia_paragraphs(None if chapter.is_full else 1)
        self._tuning_corpus = wikipedia_paragraphs(TUNING_PARTS if chapter.is_full else 1)

    def dim(self, name: str) -> int:
        return MODELS[name].dim // self._shrink

    def label(self, name: str) -> str:
        return f"{MODELS[name].family}-{self.dim(name)}"

    def table(self, table: str, names: Iterable[str]) -> pd.DataFrame:
        """`curve`, `scores`, `answers` or `relations`, with the models' names in front."""
        parts = {name: self.result(name).tables[table] for name in names}
        return pd.concat(parts, names=["model"]).reset_index("model").reset_index(drop=True)

    def result(self, name: str) -> Result:
        return self._chapter.stored(
            f"trained/{name}", self.inputs(name), partial(self._report, name)
        )

    def inputs(self, *names: str) -> dict[str, Any]:
        """All that a result made from these models depends on."""
        return {
            "training_version": TRAINING_VERSION,
            "text": text_key(self.corpus, Training()),
            "benchmarks": benchmark_checksum(),
            "models": {name: self._settings(MODELS[name]) for name in names},
        }

    def vectors(self, name: str, joining: str = JOINING) -> Vectors:
        """This trains them, unless the cache has them."""
        parts = [run.vectors for run in self._runs(name)]
        return joined(parts, joining) if MODELS[name].parts else parts[0]

    def tuning(
        self, path: str, method: str, trials: list[dict[str, Any]], final: bool = False
    ) -> pd.DataFrame:
        """Each trial's scores on the tuning sets. Only a final reads all of the text."""
        corpus = self.corpus if final else self._tuning_corpus
        base = self._options(Model("", method, TUNING_DIM))

        def score() -> dict[str, pd.DataFrame]:
            sets, tables = [*tuning_sets_of_inflection()], []
            for trial in trials:
                options = replace(base, **trial)
                found = (
                    self._trained(method, options) if final else trained(method, corpus, options)
                )
                scores = scores_of({(method,): found.vectors}, ["method"], sets, Policy())
                last = found.curve.iloc[-1].filter(["tokens", "perplexity"])
                tables.append(scores.drop(columns="draws").assign(**trial, **last))
            return {"scores": pd.concat(tables)}

        inputs = {"text": text_key(corpus, base), "dim": base.dim, "trials": trials}
        return self._chapter.stored(path, self.inputs() | inputs, score).tables["scores"]

    @cached_property
    def text(self) -> TrainingText:
        return training_text(self.corpus, Training())

    @cached_property
    def _msr(self) -> list[Benchmark]:
        return load_benchmarks(["msr"], Policy())

    def _options(self, model: Model) -> Training:
        return Training(dim=model.dim // self._shrink, seed=model.seed).for_method(model.method)

    def _settings(self, model: Model) -> dict[str, Any]:
        if model.parts:
            return {"parts": list(map(self._settings, model.parts)), "joining": JOINING}
        own = self._options(model).group("training")
        return {k: v for k, v in own.items() if v is not None and k != "device"}

    def _runs(self, name: str) -> list[Trained]:
        parts = MODELS[name].parts or [MODELS[name]]
        return [self._trained(part.method, self._options(part)) for part in parts]

    def _trained(self, method: str, options: Training) -> Trained:
        watch = self._watch if method in LANGUAGE_MODELS else None
        return trained(method, self.corpus, options, watch)

    def _watch(self, model: LanguageModel) -> dict[str, float]:
        sets = {"": vectors_of(model, self.text)}
        scores = score_table(sets, self._msr, Policy(), by_category=True)
        return dict(zip("msr_" + scores["category"], scores["score_all"], strict=True))

    def _report(self, name: str) -> Result:
        model, curves = MODELS[name], [run.curve for run in self._runs(name)]
        vectors, policy = self.vectors(name), Policy()
        benchmarks = load_benchmarks(BENCHMARKS, policy)
        tables = {
            "curve": _total_cost(curves) if model.parts else curves[0],
            "scores": scores_of({(name,): vectors}, ["name"], benchmarks, policy),
            "answers": msr_answers(vectors, policy),
            "relations": semeval_scores(vectors, policy),
        }
        tables["scores"] = tables["scores"].drop(columns=["name", "draws"])
        if model.parts:
            tables["parts"] = pd.concat(
                curve.assign(part=f"{part.family}-{part.dim // self._shrink}, seed {part.seed}")
                for part, curve in zip(model.parts, curves, strict=True)
            )
        elif model.method in LANGUAGE_MODELS:
            tables["first_losses"] = first_losses(model.method, self._options(model))
        return Result(tables, {"words": len(vectors.words)})


def _total_cost(curves: list[pd.DataFrame]) -> pd.DataFrame:
    ends = pd.concat(curve.tail(1) for curve in curves)
    summed = ends[["tokens", "seconds", "cpu_seconds"]].sum()
    return pd.DataFrame([{**summed, **ends[["threads", "peak_gb"]].max()}])

"""Mikolov, Yih and Zweig (2013): scoring the vectors that three chapters train.

Vectors are too large to store, so each model is scored for every chapter as soon as it is trained.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import torch
from matplotlib.axes import Axes
from torch import Tensor

import wordgeom as wg
from wordgeom import Vectors, metrics
from wordgeom.book.answer_sheets import msr_answers, semeval_scores
from wordgeom.book.chapters import chapter
from wordgeom.book.claims import TREND, judge, rank_correlation
from wordgeom.book.looks import look_of

__all__ = [
    "BENCHMARKS",
    "accuracies",
    "answer_sheets",
    "by_size",
    "gap_between",
    "grows_with_size",
    "joined",
    "longest_run",
    "mean_of",
    "msr_answers",
    "published_table",
    "table",
]

BENCHMARKS = ["simlex999", "men", "ws353", "rw", "google", "msr", "semeval2012"]
CATEGORIES = ["adjectives", "nouns", "verbs", "all"]


def published_table(number: int) -> pd.DataFrame:
    return pd.read_csv(wg.book_sources() / f"book/published/mikolov2013_table{number}.csv")


def joined(parts: Sequence[Vectors]) -> Vectors:
    """Lay vectors end to end, so that a cosine is the parts' mean, weighted by their dimensions."""
    units = [part.matrix / np.linalg.norm(part.matrix, axis=1, keepdims=True) for part in parts]
    return Vectors(parts[0].words, np.hstack([unit * unit.shape[1] ** 0.5 for unit in units]))


def answer_sheets(found: Vectors) -> dict[str, pd.DataFrame]:
    """Score the paper's two tests item by item, as `answers` (MSR) and `relations` (SemEval)."""
    return {"answers": msr_answers(found), "relations": semeval_scores(found)}


def longest_run() -> dict[str, float]:
    """Read our best single network's score: seven passes of RNN-640 with 82,000 words.

    `value`, `low` and `high` are shares of all the MSR questions.
    """
    found = chapter.borrowed("recipes/longest").tables
    return mean_of(found["answers"], "right") | {"tokens": found["curve"]["tokens"].iloc[-1]}


def table(table: str, names: Iterable[str]) -> pd.DataFrame:
    """Join the stored `curve`, `scores`, `answers` or `relations` of models such as RNN-80.

    Their names are in the column `model`.
    """
    parts = {name: chapter.borrowed(f"trained/{name}").tables[table] for name in names}
    return pd.concat(parts, names=["model"]).reset_index("model").reset_index(drop=True)


def mean_of(items: pd.DataFrame, column: str) -> dict[str, float]:
    """Average a column, with a 95% interval. Questions with one answer are resampled together."""
    low, high = pd.Series(_draws(items, column)).quantile([0.025, 0.975])
    return {"value": float(items[column].mean()), "low": low, "high": high}


def gap_between(one: pd.DataFrame, other: pd.DataFrame, column: str) -> dict[str, float]:
    """Subtract two tables of the same items in the same order, which are resampled as pairs."""
    return mean_of(one.assign(gap=one[column].to_numpy() - other[column].to_numpy()), "gap")


def grows_with_size(models: Sequence[pd.DataFrame], column: str) -> bool | None:
    """Judge whether the mean rises with size, in each resample of the items that all share."""
    means = [items[column].mean() for items in models]
    draws = torch.stack([_draws(items, column) for items in models], dim=1).numpy()
    _, low, high = rank_correlation(np.array(means), draws)
    return judge(low, high, above=TREND)


def accuracies(answers: pd.DataFrame, column: str = "right", among: str = "") -> pd.DataFrame:
    """Score each model and category. `among` names the column that says which questions count."""
    counted = answers[answers[among] == 1] if among else answers
    both = pd.concat([counted, counted.assign(category="all")])
    found = {
        key: mean_of(part, column) | {"questions": len(part)}
        for key, part in both.groupby(["model", "category"], sort=False)
    }
    every = pd.MultiIndex.from_product(
        [answers["model"].unique(), CATEGORIES], names=["model", "category"]
    )
    columns = ["value", "low", "high", "questions"]
    table = pd.DataFrame([found.get(key, {"questions": 0}) for key in every], every, columns)
    return table.reset_index()


def by_size(axes: Axes, family: str, points: pd.DataFrame, published: pd.Series) -> None:
    """Draw our values against dimensions, and those that were published under names like RNN-80."""
    _, colour, marker = look_of(family)
    axes.plot(
        points["dim"],
        points["value"],
        marker=marker,
        color=colour,
        label=f"{family}, measured here",
    )
    axes.vlines(points["dim"], points["low"], points["high"], color=colour, linewidth=1)
    quoted = published[published.index.str.startswith(f"{family}-")]
    sizes = [int(name.rpartition("-")[2]) for name in quoted.index]
    label = f"{family}, the paper (quoted)"
    axes.plot(sizes, quoted, f"{marker}:", color=colour, label=label, markerfacecolor="none")
    axes.set(xscale="log", xlabel="dimensions")
    ticks = sorted({80, 320, 1600, *points["dim"][:1]})
    axes.set_xticks(ticks, map(str, ticks))
    axes.minorticks_off()


def _draws(items: pd.DataFrame, column: str) -> Tensor:
    items = items.dropna(subset=column)
    groups = torch.tensor(items["target"].tolist()) if "target" in items else None
    return metrics.resampled_means(
        torch.tensor(items[column].tolist(), dtype=torch.float64), 0, groups
    )

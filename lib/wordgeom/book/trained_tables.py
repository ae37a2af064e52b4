"""Summaries of the trained models' tables, which several chapters make."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from wordgeom.book.verdicts import TREND, Finding, judge, rank_correlation
from wordgeom.data.vectors import Vectors
from wordgeom.metrics.bootstrap import interval, resampled_means

CATEGORIES = ["adjectives", "nouns", "verbs", "all"]
INFLECTIONS = "BATS's inflections"


def mean_of(items: pd.DataFrame, column: str) -> dict[str, float]:
    """With a 95% interval. MSR questions that ask for the same word are resampled together."""
    low, high = interval(_draws(items, column))
    return {"value": float(items[column].mean()), "low": low, "high": high}


def gap_between(one: pd.DataFrame, other: pd.DataFrame, column: str) -> dict[str, float]:
    """Both hold the same items in the same order, and are resampled as pairs."""
    return mean_of(one.assign(gap=one[column].to_numpy() - other[column].to_numpy()), "gap")


def is_ahead(gap: dict[str, float], scale: float = 1, decimals: int = 3) -> Finding:
    value, low, high = (f"{scale * gap[end]:+z.{decimals}f}" for end in ("value", "low", "high"))
    return Finding(judge(gap["low"], gap["high"], above=0), f"{value} ({low} to {high})")


def grows_with_size(models: Sequence[pd.DataFrame], column: str) -> Finding:
    """The rank correlation of the mean with size, in each resample of the items that all share."""
    means = [items[column].mean() for items in models]
    draws = torch.stack([_draws(items, column) for items in models], dim=1).numpy()
    rho, low, high = rank_correlation(np.array(means), draws)
    evidence = f"ρ = {rho:+.2f} ({low:+.2f} to {high:+.2f}) over {len(models)} sizes"
    return Finding(judge(low, high, above=TREND), evidence)


def accuracies(answers: pd.DataFrame, column: str = "right", among: str = "") -> pd.DataFrame:
    """By model and category. `among` names the column that says which questions count."""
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


def nearest_to(
    vectors: Vectors, plus: Sequence[str], minus: Sequence[str] = (), count: int = 6
) -> pd.DataFrame:
    """The words nearest to a sum of unit vectors. Those that were summed are not left out."""
    units = vectors.matrix / np.linalg.norm(vectors.matrix, axis=1, keepdims=True)
    added, taken = (units[[vectors.row_of[word] for word in some]] for some in (plus, minus))
    point = added.sum(axis=0) - taken.sum(axis=0)
    cosines = units @ point / np.linalg.norm(point)
    top = np.argsort(-cosines, kind="stable")[:count]
    words = [vectors.words[row] for row in top]
    return pd.DataFrame({"place": range(len(top)), "neighbour": words, "cosine": cosines[top]})


def neighbours(vectors: Vectors, words: Iterable[str], count: int = 6) -> pd.DataFrame:
    lists = {word: nearest_to(vectors, [word], count=count + 1) for word in words}
    return pd.concat(
        near[near["neighbour"] != word][:count].assign(word=word) for word, near in lists.items()
    )


def word_lists(near: pd.DataFrame, across: str, down: str = "word") -> pd.DataFrame:
    """Each cell lists its neighbours in order."""
    lists = near.groupby([down, across], sort=False)["neighbour"].agg(" · ".join)
    return lists.unstack(sort=False).reset_index()


def _draws(items: pd.DataFrame, column: str) -> Tensor:
    items = items.dropna(subset=column)
    groups = torch.tensor(items["target"].tolist()) if "target" in items else None
    return resampled_means(torch.tensor(items[column].tolist(), dtype=torch.float64), 0, groups)

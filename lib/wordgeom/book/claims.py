"""The rules that turn numbers into the scoreboard's answers, as the manual's Method page has them.

A test gives True, False, or None when its interval straddles the threshold.
"""

import html
import warnings
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from wordgeom import Result, WordgeomError
from wordgeom.book.page import Markup, with_minus_signs

__all__ = ["judge", "trend"]

TREND = 0.5  # a curve rises or falls if its rank correlation with depth is beyond this
QUESTIONS = ["Does their number reproduce?", "Does their conclusion hold under our checks?"]
GAP_COLUMNS = ["series", "point", "ours", "theirs", "margin"]


def judge(
    low: ArrayLike, high: ArrayLike, above: float = -np.inf, below: float = np.inf
) -> bool | None:
    """Test whether an interval, or each of several, lies between two bounds."""
    low, high = np.asarray(low), np.asarray(high)
    if np.any((high <= above) | (low >= below)):
        return False
    return True if low.size and np.all((above < low) & (high < below)) else None


def trend(result: Result, column: str, sign: int) -> bool | None:
    """Test whether a column of `layers` rises (+1) or falls (−1) with depth.

    The correlation's interval comes from redrawing each layer within its own interval.
    """
    layers = result.layers.dropna(subset=column)
    values = sign * layers[column].to_numpy()
    error = (layers[f"{column}_high"] - layers[f"{column}_low"]).to_numpy() / 3.92
    if len(values) < 3 or np.isnan(error).any():
        return None
    redrawn = np.random.default_rng(0).normal(values, error, size=(2000, len(values)))
    _, low, high = rank_correlation(values, redrawn)
    return judge(low, high, above=TREND)


def rank_correlation(values: np.ndarray, redrawn: np.ndarray) -> tuple[float, float, float]:
    """Correlate values with their order, and give the interval.

    A row of `redrawn` is the values as chance might have them.
    """
    ranks = stats.rankdata(np.vstack([values, redrawn]), axis=1)
    with warnings.catch_warnings(action="ignore", category=stats.ConstantInputWarning):
        rho = stats.pearsonr(ranks, np.arange(len(values))[None], axis=1).statistic
    rho = np.nan_to_num(rho).round(9)  # equal values are no trend
    low, high = np.percentile(rho[1:], [2.5, 97.5])
    return rho[0], low, high


class Answer(NamedTuple):
    """A word or two, and the sentences behind them."""

    verdict: str
    reason: str


def verdict_of(tests: Iterable[bool | None]) -> str:
    """Sum up the tests of a claim's parts in a word."""
    found = set(tests)
    if found == {True}:
        return "yes"
    if False in found:
        return "partly" if True in found else "no"
    return "inconclusive"


def reproduced(gaps: pd.DataFrame | None, remark: str) -> Answer:
    """Answer whether each series lies within its margins of the paper's values."""
    if gaps is None:
        return Answer("no number to compare", " ".join(remark.split()))
    if gaps.empty or gaps[GAP_COLUMNS].isna().any(axis=None):
        raise WordgeomError(f"each row of gaps needs all of {', '.join(GAP_COLUMNS)}")
    tests, reasons = [], []
    for series, points in gaps.reset_index(drop=True).groupby("series", sort=False):
        gap = (points["ours"] - points["theirs"]).abs()
        worst = (gap / points["margin"]).idxmax()
        margin = points["margin"][worst]
        tests.append(bool(gap[worst] <= margin))
        reasons.append(f"{series}: worst gap {gap[worst]:.3f}, margin {margin:.3f}.")
    return Answer(verdict_of(tests), " ".join([*reasons, *remark.split()]))


def held(tests: Mapping[str, bool | None], reason: str) -> Answer:
    """Answer whether a conclusion holds. Where its parts differ, each is named."""
    each = {part: verdict_of([test]) for part, test in tests.items()}
    parts = [f"{part}: {word}." for part, word in each.items() if len(set(each.values())) > 1]
    return Answer(verdict_of(tests.values()), " ".join([*parts, *reason.split()]))


def answer_cell(answer: Answer) -> Markup:
    kind = {"yes": "holds", "no": "fails"}.get(answer.verdict, "mixed")
    reason = html.escape(with_minus_signs(answer.reason))
    return Markup(
        f'<span class="verdict {kind}">{answer.verdict}</span><br><small>{reason}</small>'
    )

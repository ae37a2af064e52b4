"""The rules that turn numbers into verdicts, as the manual's Method page states them."""

import html
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from wordgeom import Result
from wordgeom.book.page import Markup, with_minus_signs

__all__ = [
    "NEAR",
    "Answer",
    "Claim",
    "Conclusion",
    "Entry",
    "Finding",
    "Outcome",
    "everywhere",
    "exceeds",
    "finding_cell",
    "interval",
    "judge",
    "marked",
    "near",
    "trend",
]

TREND = 0.5  # a curve rises or falls if its rank correlation with depth is beyond this
NEAR = 0.05
NO_VERDICT = "A quick build gives no verdict."
SMALLER_SCALE, TOO_STRICT = "not tested at that scale", "our test is too strict"


class Outcome(IntEnum):
    """Ordered so that the minimum of several outcomes is the outcome of their conjunction."""

    UNTESTABLE = 0
    FAILS = 1
    UNCLEAR = 2
    HOLDS = 3

    def __str__(self) -> str:
        return ("cannot be tested", "does not hold", "inconclusive", "holds")[self]


class Finding(NamedTuple):
    outcome: Outcome
    evidence: str


@dataclass(frozen=True)
class Claim:
    number: str
    statement: str
    models: tuple[str, ...]  # those that the paper makes it about
    test: Callable[[Result], Finding]
    bound_is_ours: bool = True  # and not a number that the paper states


def interval(result: Result, column: str) -> pd.DataFrame:
    """Tabulate `value`, `low` and `high` by layer.

    A quoted value has no interval, and is its own.
    """
    table = result.layers.set_index("layer")
    value = table[column]
    # Too little data for an interval must not pass for certainty.
    low = table.get(f"{column}_low", value).fillna(value - 1)
    high = table.get(f"{column}_high", value).fillna(value + 1)
    return pd.DataFrame({"value": value, "low": low, "high": high}).dropna()


def judge(low: float, high: float, above: float = -np.inf, below: float = np.inf) -> Outcome:
    if above < low and high < below:
        return Outcome.HOLDS
    return Outcome.FAILS if high <= above or low >= below else Outcome.UNCLEAR


def near(ours: float | pd.Series, theirs: float | pd.Series, margin: float | pd.Series) -> Outcome:
    """Judge whether a value, or every value of a curve, is within that number's own margin."""
    largest = float(pd.Series((ours - theirs) / margin).abs().max())
    return judge(largest, largest, below=1)


def judge_each(curve: pd.DataFrame, above: float = -np.inf, below: float = np.inf) -> list[Outcome]:
    return [judge(low, high, above, below) for low, high in curve[["low", "high"]].to_numpy()]


def everywhere(curve: pd.DataFrame, above: float = -np.inf, below: float = np.inf) -> Finding:
    """Judge whether every layer of an `interval` lies between these."""
    if curve.empty:
        return Finding(Outcome.UNTESTABLE, "those layers were not measured")
    least, most = curve["value"].min(), curve["value"].max()
    evidence = f"{least:.3f}" if len(curve) == 1 else f"{least:.3f} to {most:.3f}"
    return Finding(min(judge_each(curve, above, below)), evidence)


def in_most_layers(curve: pd.DataFrame, above: float, below: float) -> Finding:
    outcomes = judge_each(curve, above, below)
    surely, perhaps = outcomes.count(Outcome.HOLDS), outcomes.count(Outcome.UNCLEAR)
    outcome = judge(surely, surely + perhaps, above=len(curve) / 2)
    return Finding(outcome, f"{surely} of {len(curve)} layers")


def trend(curve: pd.DataFrame, sign: int) -> Finding:
    """Judge whether a curve rises or falls with depth.

    The correlation's interval comes from redrawing each layer within its own interval.
    """
    if len(curve) < 3 or curve["value"].nunique() == 1:
        return Finding(Outcome.UNTESTABLE, "needs three layers that differ")
    value, spread = curve["value"].to_numpy(), (curve["high"] - curve["low"]).to_numpy() / 3.92
    redrawn = np.random.default_rng(0).normal(value, spread, size=(2000, len(curve)))
    rho, low, high = rank_correlation(value, redrawn)
    outcome = judge(low, high, above=TREND) if sign > 0 else judge(low, high, below=-TREND)
    return Finding(outcome, f"ρ = {rho:+.2f}")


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


def exceeds(one: pd.Series, others: pd.DataFrame) -> Outcome:
    """Judge whether one row of an `interval` lies above all of some others."""
    if others.empty:
        return Outcome.UNTESTABLE
    return judge(one["low"] - others["high"].max(), one["high"] - others["low"].max(), above=0)


def verdict(standard: Outcome, released: Outcome, paper_misses: bool = False) -> str:
    """Name the verdict on a claim.

    A bound of ours that the paper's own values miss is no evidence against it.
    """
    if standard == Outcome.FAILS and paper_misses:
        return TOO_STRICT
    if standard == Outcome.FAILS and released == Outcome.HOLDS:
        return "holds only under released"
    return str(standard)


class Entry(NamedTuple):
    """A row of the appendix, which lists every test."""

    claim: str
    subject: str  # the model or formula, where a claim has several
    quoted: str
    ours: str
    verdict: str
    released: str = ""

    @classmethod
    def of(cls, claim: str, quoted: str, finding: Finding, subject: str = "") -> "Entry":
        """Make the row of a run on less text or on reconstructed tasks, which cannot refute."""
        decision = SMALLER_SCALE if finding.outcome == Outcome.FAILS else str(finding.outcome)
        return cls(claim, subject, quoted, finding.evidence, decision)


class Answer(NamedTuple):
    """A word or two, and the sentence behind them."""

    verdict: str
    reason: str

    @classmethod
    def of(cls, outcomes: Iterable[Outcome], reason: str, smaller: bool = False) -> "Answer":
        """Sum up the outcomes of a claim's parts.

        `smaller` is for a run on less text or on reconstructed tasks, which cannot refute.
        """
        found = set(outcomes)
        if found == {Outcome.HOLDS}:
            decision = "yes"
        elif smaller:
            decision = SMALLER_SCALE
        elif Outcome.FAILS in found:
            decision = "partly" if Outcome.HOLDS in found else "no"
        else:
            decision = str(Outcome.UNCLEAR)
        return cls(decision, " ".join(reason.split()))


class Conclusion(NamedTuple):
    """A row of the scoreboard. `shown_in` names its figures, or is the `#anchor` of a table."""

    number: int
    claim: str
    shown_in: str
    reproduces: Answer
    holds: Answer


QUESTIONS = ["Does their number reproduce?", "Does their conclusion hold under our checks?"]


def answer_cell(answer: Answer) -> Markup:
    return Markup(f"{badge(answer.verdict)}<br>{small(answer.reason)}")


def finding_cell(finding: Finding) -> Markup:
    evidence = html.escape(with_minus_signs(finding.evidence))
    return Markup(f"{badge(str(finding.outcome))}<br><small>{evidence}</small>")


def marked(finding: Finding | None) -> str:
    if finding is None:
        return ""
    mark = {Outcome.HOLDS: "✓", Outcome.FAILS: "✗"}.get(finding.outcome, "?")
    return f"{mark} {finding.evidence}"


_KINDS = {"holds": "holds", "yes": "holds", "does not hold": "fails", "no": "fails"}


def badge(text: str, kind: str | None = None) -> Markup:
    kind = kind or _KINDS.get(text, "mixed")
    return Markup(f'<span class="verdict {kind}">{html.escape(text)}</span>')


def small(text: str) -> Markup:
    return Markup(f"<small>{html.escape(with_minus_signs(text))}</small>")

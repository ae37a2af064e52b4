"""Jawahar et al. (2019): a probe's accuracy over layers, and the verdicts that follow from it."""

import warnings
from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import stats

from wordgeom.book.claims import Finding, Outcome, judge
from wordgeom.book.draw import GREY
from wordgeom.paths import book_sources
from wordgeom.probing.probe import accuracy_table, profiles
from wordgeom.probing.tasks import KINDS, TASKS

__all__ = [
    "TASKS",
    "THIRDS",
    "Estimate",
    "accuracy_table",
    "agreement",
    "by_kind",
    "draw_table",
    "in_third",
    "peaks_in",
    "profiles",
    "published_table",
    "quoted_profiles",
]

THIRDS = {"surface": "lowest", "syntactic": "middle", "semantic": "highest"}

# A column for each layer. Row 0 is what was measured, and each later row is a resample.
Profile: TypeAlias = pd.DataFrame


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    @classmethod
    def of(cls, samples: Iterable[float]) -> "Estimate":
        """A quoted value has no resamples, and is its own interval."""
        value, *draws = samples
        return cls(value, *np.percentile(draws or [value], [2.5, 97.5]))

    def above_zero(self) -> Finding:
        value, low, high = (f"{100 * end:+z.1f}" for end in self)
        evidence = value if low == high == value else f"{value} ({low} to {high})"
        return Finding(judge(self.low, self.high, above=0), evidence)


def published_table() -> pd.DataFrame:
    """Accuracies from 0 to 1, with a row for each layer and a column for each task."""
    path = book_sources() / "book/published/jawahar2019_table2.csv"
    return pd.read_csv(path, index_col="layer") / 100


def quoted_profiles(table: pd.DataFrame) -> dict[str, Profile]:
    return {task: table[[task]].T.reset_index(drop=True) for task in table}


def by_kind(tasks: Mapping[str, Profile]) -> dict[str, Profile]:
    """The mean over each kind's tasks."""
    groups = {kind: [tasks[t] for t in names if t in tasks] for kind, names in KINDS.items()}
    return {kind: pd.concat(some).groupby(level=0).mean() for kind, some in groups.items() if some}


def in_third(profile: Profile, third: str, depth: int) -> np.ndarray:
    """Which columns lie in it. Layer 0 lies in none."""
    number = np.ceil(3 * profile.columns.to_numpy(dtype=int) / depth)
    return np.asarray(number == 1 + list(THIRDS.values()).index(third))


def peaks_in(profile: Profile, third: str, depth: int) -> Finding:
    """The best layer of that third, less the best of the others, in points of accuracy."""
    profile = profile.drop(columns=0, errors="ignore")
    inside = in_third(profile, third, depth)
    if inside.all() or not inside.any():
        return Finding(Outcome.UNTESTABLE, "needs layers in that third and outside it")
    lead = profile.loc[:, inside].max(axis=1) - profile.loc[:, ~inside].max(axis=1)
    outcome, evidence = Estimate.of(lead).above_zero()
    return Finding(outcome, f"layer {profile.iloc[0].idxmax()}; {evidence}")


def agreement(ours: Profile, published: pd.Series) -> Estimate:
    """Spearman's correlation over the layers that both have."""
    layers = ours.columns.intersection(published.index)
    with warnings.catch_warnings(action="ignore", category=stats.ConstantInputWarning):
        rho = ours[layers].rank(axis=1).corrwith(published[layers].rank(), axis=1)
    return Estimate.of(rho.fillna(0))


def draw_table(axes: Axes, table: pd.DataFrame) -> None:
    """Accuracy by layer and task, as the paper prints it. Each task is shaded on its own scale."""
    shade = ((table - table.min()) / (table.max() - table.min())).fillna(0).to_numpy()
    axes.pcolormesh(shade**2, cmap="Blues", vmin=0, vmax=1.15, edgecolors="white", linewidth=0.5)
    for (row, column), value in np.ndenumerate(100 * table.to_numpy()):
        level = shade[row, column]
        look = {
            "color": "white" if level > 0.8 else "black",
            "weight": "bold" if level == 1 else "normal",
        }
        axes.text(
            column + 0.5, row + 0.45, f"{value:.1f}", look, ha="center", va="center", size=8.5
        )
    axes.set_xticks(np.arange(table.shape[1]) + 0.5, table.columns, size=8.5)
    axes.set_yticks(np.arange(len(table)) + 0.5, table.index)
    for kind in KINDS:
        if own := [place for place, task in enumerate(table) if TASKS[task] == kind]:
            axes.axvline(own[0], color="white", linewidth=5)
            below = float(np.mean(own)) + 0.5, 0
            axes.annotate(
                kind,
                below,
                (0, -29),
                textcoords="offset points",
                ha="center",
                color=GREY,
                style="italic",
            )
    axes.set_ylabel("layer")
    axes.spines[:].set_visible(False)

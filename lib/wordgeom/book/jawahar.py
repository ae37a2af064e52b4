"""Jawahar et al. (2019): their table of accuracies, and their three kinds of task."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import wordgeom as wg
from wordgeom.book.draw import GREY

__all__ = ["KINDS", "by_kind", "draw_table", "published_table", "quoted_profiles"]

KINDS = {
    "surface": ["SentLen", "WC"],
    "syntactic": ["TreeDepth", "TopConst", "BShift"],
    "semantic": ["Tense", "SubjNum", "ObjNum", "SOMO", "CoordInv"],
}

# A column for each layer. Row 0 is what was measured, and each later row is a resample.
Profile: TypeAlias = pd.DataFrame


def published_table() -> pd.DataFrame:
    """Read the accuracies from 0 to 1, with a row for each layer and a column for each task."""
    path = wg.book_sources() / "book/published/jawahar2019_table2.csv"
    return pd.read_csv(path, index_col="layer") / 100


def quoted_profiles(table: pd.DataFrame) -> dict[str, Profile]:
    return {task: table[[task]].T.reset_index(drop=True) for task in table}


def by_kind(tasks: Mapping[str, Profile]) -> dict[str, Profile]:
    """Average over each kind's tasks."""
    groups = {kind: [tasks[t] for t in names if t in tasks] for kind, names in KINDS.items()}
    return {kind: pd.concat(some).groupby(level=0).mean() for kind, some in groups.items() if some}


def draw_table(axes: Axes, table: pd.DataFrame) -> None:
    """Draw accuracy by layer and task, as the paper does. Each task has its own scale of shade."""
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
    for kind, tasks in KINDS.items():
        if own := [place for place, task in enumerate(table) if task in tasks]:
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

"""Generic pieces of the figures of benchmark scores."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from wordgeom.book import draw
from wordgeom.book.page import Markup, with_minus_signs
from wordgeom.book.theme import look_of

METRICS = {"spearman": "Spearman", "accuracy": "accuracy", "purity": "purity", "mean": "score"}


def benchmark_panels(
    titles: Mapping[str, str], scores: pd.DataFrame, xlabel: str, legend_rows: int = 2
) -> tuple[Figure, dict[str, Axes]]:
    """A panel for each benchmark, labelled with its metric."""
    across = 2 if len(titles) == 4 else 3
    down = -(-len(titles) // across)
    height = 1.95 * down + 0.3 + 0.22 * legend_rows
    figure, grid = draw.panels(down, across, height, sharex=True, squeeze=False)
    figure.set_layout_engine("constrained", wspace=0.06, hspace=0.06)
    metrics = scores.groupby("benchmark")["metric"].first()
    for axes, (name, title) in zip(grid.flat, titles.items(), strict=False):
        axes.set(title=title, ylabel=METRICS[metrics[name]])
        axes.xaxis.set_major_locator(MaxNLocator(nbins=6, steps=[1, 2, 5, 10]))
    for axes in grid.flat[len(titles) :]:
        axes.set_visible(False)
    for axes in grid[-1]:
        axes.set_xlabel(xlabel)
    return figure, dict(zip(titles, grid.flat, strict=False))


def score_curves(
    panels: Mapping[str, Axes], scores: pd.DataFrame, x: str, band: bool = True, **style: Any
) -> None:
    for name, rows in scores.groupby("benchmark"):
        panels[name].plot(rows[x], rows["score"], **style)
        if band:
            ends = rows["low"], rows["high"]
            panels[name].fill_between(rows[x], *ends, color=style["color"], alpha=0.13, linewidth=0)


def score_levels(panels: Mapping[str, Axes], scores: pd.DataFrame, **style: Any) -> None:
    """Vectors without layers are a horizontal line, with their interval if they have one."""
    for row in scores.dropna(subset="score").to_dict("records"):
        axes = panels[row["benchmark"]]
        axes.axhline(row["score"], **{"linewidth": 1.3, **style})
        draw.include(axes, row["score"], row["score"])
        if pd.notna(row.get("low")):
            axes.axhspan(row["low"], row["high"], color=style["color"], alpha=0.1, linewidth=0)


def by_size(axes: Axes, family: str, points: pd.DataFrame, published: pd.Series) -> None:
    """Our values against dimensions, and those that were published under names like RNN-80."""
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


def one_legend(figure: Figure, columns: int = 3) -> None:
    lines = (line for axes in figure.axes for line in axes.get_lines())
    named = {line.get_label(): line for line in lines}
    shown = [line for label, line in named.items() if not str(label).startswith("_child")]
    draw.legend_below(figure, shown, columns)


def stacked(above: str, below: str) -> Markup:
    """A table cell of figures, with smaller ones under them."""
    lines = with_minus_signs(above), f"<small>{with_minus_signs(below)}</small>"
    return Markup(f'<div class="stacked">{"<br>".join(lines if above else lines[1:])}</div>')


def with_coverage(
    scores: pd.DataFrame, labels: list[str], titles: Mapping[str, str]
) -> pd.DataFrame:
    """A column for each benchmark, with the number of covered items under each score."""
    table = []
    for key, part in scores.groupby(labels, sort=False):
        cells = {
            row.benchmark: stacked(
                "undefined" if pd.isna(row.score) else f"{row.score:z.2f}", f"{row.covered:,}"
            )
            for row in part.itertuples()
        }
        table.append([", ".join(key), *(cells[name] for name in titles)])
    return pd.DataFrame(table, columns=["vectors", *titles.values()], dtype=object)

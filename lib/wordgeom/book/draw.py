"""The book's look, and the panels that chapters draw in."""

import logging
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import matplotlib
import pandas as pd
import seaborn
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullLocator

from wordgeom.book.looks import look_of

__all__ = [
    "banded",
    "include",
    "label",
    "network",
    "one_legend",
    "panels",
    "percent_ticks",
    "plain_ticks",
    "style",
    "zero_line",
]

GREY = "dimgrey"
_WIDTH = 7.6  # inches: the page's column
# A reader's file or folder may be named in a script that DejaVu lacks.
_FALLBACK_FONTS = (
    "Noto Sans CJK JP",
    "Noto Sans CJK KR",
    "Apple SD Gothic Neo",
    "Arial Unicode MS",
    "Malgun Gothic",
    "Microsoft YaHei",
)


def use_theme() -> None:
    """Set matplotlib to the book's look. No other call changes its settings."""
    installed = set(font_manager.get_font_names())
    seaborn.set_theme(context="paper", style="whitegrid", font_scale=1.1)
    matplotlib.rcParams.update(
        {
            "font.family": ["DejaVu Sans", *(f for f in _FALLBACK_FONTS if f in installed)],
            "text.parse_math": False,  # "$5" in a reader's label is text
            "figure.constrained_layout.use": True,
            "grid.color": "#e8e8e8",
            "axes.edgecolor": "#bbbbbb",
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.titleweight": "bold",
            "legend.frameon": False,
            "savefig.dpi": 200,
            "savefig.pad_inches": 0.02,
            "svg.hashsalt": "wordgeom",
        }
    )
    warnings.filterwarnings("ignore", message="Glyph .* missing from")
    warnings.filterwarnings("ignore", message="IProgress not found")
    logging.getLogger("fontTools").setLevel(logging.ERROR)


def panels(
    rows: int, columns: int, height: float, colours: Iterable[str] = (), **layout: Any
) -> tuple[Figure, Any]:
    """Make a figure as wide as the page, with its axes. `layout` goes to `subplots`.

    `colours` names models or their labels. Each panel's curves then take their colours in turn.
    """
    figure = Figure(figsize=(_WIDTH, height), layout="constrained")
    grid = figure.subplots(rows, columns, **layout)
    if cycle := [look_of(model).colour for model in colours]:
        for axes in figure.axes:
            axes.set_prop_cycle(color=cycle)
    return figure, grid


def label(model: str) -> str:
    """Give a model, or a file of vectors, a short name that no other has."""
    return look_of(model).label


def style(model: str, **changes: Any) -> dict[str, Any]:
    """Give the `label`, `color` and `marker` of a model or its label, for matplotlib's `plot`."""
    name, colour, marker = look_of(model)
    return {"label": name, "color": colour, "marker": marker, "markersize": 3.5} | changes


def banded(axes: Axes, table: pd.DataFrame, x: str, column: str, **style: Any) -> Line2D:
    """Draw a column as a line, with a band between its `_low` and `_high` columns."""
    (line,) = axes.plot(table[x], table[column], **style)
    if f"{column}_low" in table:
        band = table[f"{column}_low"], table[f"{column}_high"]
        axes.fill_between(table[x], *band, color=line.get_color(), alpha=0.2, linewidth=0)
    return line


_BOXES: dict[str, dict[str, Any]] = {
    "word": {"facecolor": "white", "edgecolor": "white"},
    "vector": {"facecolor": "#FBE3B1", "edgecolor": "#E69F00", "linewidth": 1.8},
    "layer": {"facecolor": "#E6E4F3", "edgecolor": GREY},
    "guess": {"facecolor": "white", "edgecolor": GREY},
}


def network(
    axes: Axes,
    boxes: Mapping[tuple[float, float], tuple[str, str]],
    arrows: Sequence[tuple[tuple[float, float], tuple[float, float], str]],
) -> None:
    """Draw a diagram. Each place has a kind (word, vector, layer or guess) and a text.

    An arrow is two places and a label. Word vectors are orange in every diagram.
    """
    drawn = {}
    for place, (kind, text) in boxes.items():
        box = {"boxstyle": "round,pad=0.35", **_BOXES[kind]}
        slant = "italic" if kind == "word" else "normal"
        drawn[place] = axes.text(*place, text, ha="center", va="center", bbox=box, style=slant)
    for start, end, label in arrows:
        ends = {"patchA": drawn[start].get_bbox_patch(), "patchB": drawn[end].get_bbox_patch()}
        line = {"arrowstyle": "-|>", "color": GREY, "linewidth": 1.2, **ends}
        axes.annotate("", end, start, arrowprops=line, zorder=4)
        middle = (start[0] + end[0]) / 2, (start[1] + end[1]) / 2
        aside = (-4, 5) if start[1] == end[1] else (6, -4)
        axes.annotate(label, middle, aside, textcoords="offset points", style="italic")
    across, up = zip(*boxes, strict=True)
    axes.set(xlim=(min(across) - 0.6, max(across) + 0.6), ylim=(min(up) - 0.3, max(up) + 0.3))
    axes.set_axis_off()


def include(axes: Axes, low: float, high: float) -> None:
    """Widen the y axis to take in this range. It never narrows it, so no data is hidden."""
    axes.update_datalim([(0, low), (0, high)], updatex=False)
    axes.autoscale_view()


def zero_line(axes: Axes) -> None:
    """Draw a thin line at 0."""
    axes.axhline(0, color="#999999", linewidth=0.8, zorder=1)


def plain_ticks(axis: Axis, subs: Sequence[float] = (1, 3)) -> None:
    """Mark a logarithmic axis at 1, 3, 10, 30 and so on."""
    axis.set_major_locator(LogLocator(subs=subs))
    axis.set_major_formatter(lambda value, _: f"{value:,.12g}")
    axis.set_minor_locator(NullLocator())


def percent_ticks(axis: Axis) -> None:
    """Mark an axis of shares in percent."""
    axis.set_major_formatter(lambda value, _: f"{round(100 * value, 6):zg}%".replace("-", "−"))


def one_legend(figure: Figure, columns: int = 3) -> None:
    """Name the labelled lines of all panels once, under the figure."""
    lines = (line for axes in figure.axes for line in axes.get_lines())
    named = {str(line.get_label()): line for line in lines}
    # matplotlib's own rule would also drop a reader's name that starts with _.
    shown = {name: line for name, line in named.items() if not name.startswith("_child")}
    figure.legend(shown.values(), shown, loc="outside lower center", ncols=columns)

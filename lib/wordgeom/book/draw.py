"""Generic pieces of the book's figures."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from wordgeom.book.theme import GREY, Look, look_of
from wordgeom.studies.results import Result

WIDTH = 7.6  # inches: the page's column

_STYLES: dict[str, dict[str, Any]] = {
    "author": {"linestyle": "none", "marker": "o", "markersize": 6.5, "markerfacecolor": "none"},
    "released": {"linestyle": (0, (3, 1.5)), "linewidth": 1.3, "marker": "none"},
    "standard": {"linestyle": "-", "linewidth": 2.0, "markersize": 3.5},
}
_SOURCES = {
    "author": "author's release (quoted)",
    "released": "measured here, released",
    "standard": "measured here, standard",
}


def panels(rows: int, columns: int, height: float, **layout: Any) -> tuple[Figure, Any]:
    """A figure outside pyplot, so that it appears only where a chapter shows it."""
    figure = Figure(figsize=(WIDTH, height))
    return figure, figure.subplots(rows, columns, **layout)


def curve(
    axes: Axes,
    result: Result,
    column: str,
    look: Look | None = None,
    relative_depth: bool = False,
    **style: Any,
) -> Line2D:
    """One column of a table of layers, with its 95% interval where it has one."""
    table, look = result.layers, look or look_of(model_of(result))
    x = table["layer"] / (result.run["model"]["depth"] if relative_depth else 1)
    style = {"marker": look.marker, "label": look.label, **_STYLES[source_of(result)], **style}
    line = banded(axes, table.assign(x=x), "x", column, color=look.colour, **style)
    axes.set_xlabel("relative depth" if relative_depth else "layer")
    if not relative_depth:
        axes.xaxis.set_major_locator(MaxNLocator(nbins=7, integer=True))
    axes.figure.__dict__.setdefault("_curves", []).append(_plotted(result, column, look.label))
    return line


def banded(axes: Axes, table: pd.DataFrame, x: str, column: str, **style: Any) -> Line2D:
    (line,) = axes.plot(table[x], table[column], **style)
    if f"{column}_low" in table:
        band = table[f"{column}_low"], table[f"{column}_high"]
        axes.fill_between(table[x], *band, color=style["color"], alpha=0.2, linewidth=0)
    return line


def plotted_data(figure: Figure) -> pd.DataFrame | None:
    """Every point that `curve` drew on this figure."""
    curves = figure.__dict__.get("_curves")
    return pd.concat(curves).drop_duplicates() if curves else None


def model_panels(
    results: Sequence[Result],
    rows: dict[str, str],
    limits: tuple[float, float] = (0, 1),
    one_scale: bool = True,
) -> Figure:
    """A column of panels for each model and a row for each measure, given as column: label."""
    by_model: dict[str, list[Result]] = {}
    for result in results:
        by_model.setdefault(model_of(result), []).append(result)
    depths = [group[0].run["model"]["depth"] for group in by_model.values()]
    figure, grid = panels(
        len(rows),
        len(depths),
        height=0.9 + 2.2 * len(rows),
        sharex="col",
        sharey="row" if one_scale else False,
        width_ratios=[depth + 3 for depth in depths],
        squeeze=False,
    )
    for stack, depth, (model, group) in zip(grid.T, depths, by_model.items(), strict=True):
        for axes, column in zip(stack, rows, strict=True):
            for result in group:
                curve(axes, result, column)
            include(axes, *limits)
            zero_line(axes)
            axes.set(xlim=(-0.6, depth + 0.6), xlabel="layer" if axes is stack[-1] else "")
        stack[0].set_title(look_of(model).label, color=look_of(model).colour)
    for axes, label in zip(grid[:, 0], rows.values(), strict=True):
        axes.set_ylabel(label)
    sources = dict.fromkeys(map(source_of, results))
    handles = [
        Line2D([], [], color=GREY, label=_SOURCES[source], **{"marker": "o", **_STYLES[source]})
        for source in sources
    ]
    legend_below(figure, handles)
    return figure


def include(axes: Axes, low: float, high: float) -> None:
    """Widens the y axis to take in this range. It never narrows it, so no data is hidden."""
    axes.update_datalim([(0, low), (0, high)], updatex=False)
    axes.autoscale_view()


def zero_line(axes: Axes) -> None:
    axes.axhline(0, color="#999999", linewidth=0.8, zorder=1)


def plain_ticks(axis: Axis, subs: Sequence[float] = (1, 3)) -> None:
    """For a logarithmic axis: 1, 3, 10, 30 and so on."""
    axis.set_major_locator(LogLocator(subs=subs))
    axis.set_major_formatter(lambda value, _: f"{value:,.12g}")
    axis.set_minor_locator(NullLocator())


def size_style(colour: str, index: int, count: int) -> dict[str, Any]:
    """One of a family of models that differ in size. The largest is the darkest."""
    alpha = 0.4 + 0.6 * index / max(1, count - 1)
    return {"color": colour, "alpha": alpha, "marker": "osD^"[index], "markersize": 4}


def percent_ticks(axis: Axis) -> None:
    axis.set_major_formatter(lambda value, _: f"{round(100 * value, 6):g}%")


def legend_below(figure: Figure, handles: Sequence[Line2D], columns: int = 3) -> None:
    labels = [str(handle.get_label()) for handle in handles]
    figure.legend(handles, labels, loc="outside lower center", ncols=columns)


def legend_of_styles(figure: Figure, styles: Mapping[str, dict[str, Any]]) -> None:
    """For lines whose style means the same in every colour."""
    lines = [Line2D([], [], color=GREY, label=label, **style) for label, style in styles.items()]
    legend_below(figure, lines)


def shortened(label: str, longest: int = 44) -> str:
    return label if len(label) <= longest else f"{label[: longest - 20]}…{label[-19:]}"


def model_of(result: Result) -> str:
    return str(result.run["model"]["name"])


def label_of(result: Result) -> str:
    return look_of(model_of(result)).label


def source_of(result: Result) -> str:
    """The protocol that it was measured under, or `author` for quoted values."""
    return "author" if result.run.get("quoted") else str(result.run["options"]["protocol"])


def _plotted(result: Result, column: str, label: str) -> pd.DataFrame:
    table = result.layers
    return pd.DataFrame(
        {
            "model": label,
            "corpus": result.run["corpus"]["name"],
            "source": _SOURCES[source_of(result)],
            "measure": column,
            "layer": table["layer"],
            "value": table[column],
            "low": table.get(f"{column}_low"),
            "high": table.get(f"{column}_high"),
        }
    )

"""Curves by layer and benchmark scores, on the caller's own axes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from wordgeom.errors import WordgeomError, suggestion
from wordgeom.results import Result

_NAMES = {
    "random_cosine": "mean cosine of random words",
    "self_sim": "SelfSim",
    "intra_sim": "IntraSim",
    "mev": "MEV",
}
_MARKERS = "osD^vP"


class Curve(NamedTuple):
    result: Result
    column: str


# What each line shows, so that the book can offer a figure's data.
CURVES: WeakKeyDictionary[Line2D, Curve] = WeakKeyDictionary()


def plot_layers(
    results: Result | Sequence[Result] | Mapping[Any, Result],
    column: str = "self_sim_adjusted",
    *,
    ax: Axes | None = None,
    relative_depth: bool | None = None,
    legend: bool = True,
    **style: Any,
) -> Axes:
    """Draw one column of each result's `layers`, with its 95% interval, and return the axes.

    The keys of a dictionary label the curves; otherwise the models' names do. `relative_depth`
    runs the axis from 0 to 1, as it does by default for models of different depths. `style` goes
    to matplotlib's `plot`. Without `legend`, neither the curves nor the measure are named.
    """
    curves = _labelled(results)
    for label, result in curves:
        if column not in result.layers:
            hint = suggestion(column, list(result.layers))
            raise WordgeomError(f"{label} has no column {column!r}{hint}")
    if relative_depth is None:
        relative_depth = len({_depth(result) for _, result in curves}) > 1
    ax = ax or _new_axes()
    for label, result in curves:
        table = result.layers
        x = table["layer"] / (_depth(result) if relative_depth else 1)
        look: dict[str, Any] = {
            "marker": "o",
            "markersize": 3.5,
            "label": label,
        } | normalize_kwargs(style, Line2D)
        (line,) = ax.plot(x, table[column], **look)
        CURVES[line] = Curve(result, column)
        if f"{column}_low" in table:
            band = table[f"{column}_low"], table[f"{column}_high"]
            ax.fill_between(x, *band, color=line.get_color(), alpha=0.2, linewidth=0)
    ax.set_xlabel("relative depth" if relative_depth else "layer")
    if not relative_depth:
        ax.xaxis.set_major_locator(MaxNLocator(nbins=7, integer=True))
    if legend:
        name = _NAMES.get(stem := column.removesuffix("_adjusted"), stem)
        _as_plain_text([ax.set_ylabel(name if stem == column else f"{name}, adjusted")])
        _add_legend(ax)
    return ax


def plot_scores(scores: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw the table that `evaluate` gives, and return the axes.

    Each benchmark has a row, and each set of vectors a mark on it with its 95% interval.
    """
    needed = ["vectors", "benchmark", "category", "metric", "score", "low", "high"]
    if not isinstance(scores, pd.DataFrame) or scores.empty or not set(needed) <= set(scores):
        raise WordgeomError(f"plot_scores takes the rows of evaluate's table: {', '.join(needed)}")
    names = [
        f"{row.benchmark}{'' if row.category == 'all' else f': {row.category}'} ({row.metric})"
        for row in scores.itertuples()
    ]
    places, rows = pd.factorize(pd.Series(names))
    which, sets = pd.factorize(scores["vectors"])
    ax = ax or _new_axes(figsize=(6.4, 1.2 + len(rows) * (0.15 + 0.12 * len(sets))))
    shifts = np.linspace(-0.5, 0.5, len(sets) + 2)[1:-1]
    for index, label in enumerate(sets):
        own, y = scores[which == index], places[which == index] + shifts[index]
        marker = _MARKERS[index % len(_MARKERS)]
        (line,) = ax.plot(own["score"], y, marker, markersize=4.5, label=str(label))
        ax.hlines(y, own["low"], own["high"], color=line.get_color(), linewidth=1.2)
        across = ax.get_yaxis_transform()
        for height in y[own["score"].isna().to_numpy()]:
            look = {"color": line.get_color(), "fontsize": "x-small", "va": "center"}
            ax.text(0.01, height, "undefined", look, transform=across)
    ax.set_yticks(range(len(rows)), rows, parse_math=False)
    ax.set(xlabel="score", ylim=(len(rows) - 0.5, -0.5))
    _add_legend(ax)
    return ax


def _labelled(results: object) -> list[tuple[str, Result]]:
    if isinstance(results, Mapping):
        pairs = [(str(label), result) for label, result in results.items()]
    else:
        pairs = [("", one) for one in (results if isinstance(results, list | tuple) else [results])]
    if not pairs or not all(isinstance(r, Result) and "layers" in r.tables for _, r in pairs):
        raise WordgeomError(
            "plot_layers takes what measure gives, or a list or dictionary of those"
        )
    return [(label or r.run.get("model", {}).get("name", "result"), r) for label, r in pairs]


def _depth(result: Result) -> int:
    return int(result.run.get("model", {}).get("depth") or max(1, result.layers["layer"].max()))


def _new_axes(**figure: Any) -> Axes:
    from matplotlib import pyplot

    return pyplot.figure(layout="constrained", **figure).add_subplot()


def _add_legend(ax: Axes) -> None:
    """Named one by one, since matplotlib would pass over a label that starts with _."""
    unnamed = ("_child", "_nolegend_")
    own = [line for line in ax.get_lines() if not str(line.get_label()).startswith(unnamed)]
    handles = list(dict.fromkeys([*own, *ax.get_legend_handles_labels()[0]]))
    _as_plain_text(ax.legend(handles, [str(one.get_label()) for one in handles]).get_texts())


def _as_plain_text(texts: Iterable[Text]) -> None:
    for text in texts:
        text.set_parse_math(False)  # a $ in a label is a dollar

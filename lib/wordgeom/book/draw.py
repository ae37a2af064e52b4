"""One look for every figure, one colour for each model, and the panels that chapters draw in."""

import logging
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import matplotlib
import pandas as pd
import seaborn
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

import wordgeom as wg
from wordgeom import Result
from wordgeom.book.model_names import (
    BERT,
    ELMO,
    GPT2,
    MINILM,
    MPNET,
    MULTILINGUAL_BERT,
    SMALL_BILM,
    SPACY,
    STAND_INS,
    UNCASED_BERT,
)

__all__ = [
    "GREY",
    "banded",
    "benchmark_panels",
    "include",
    "label_of",
    "legend_of_styles",
    "look_of",
    "model_panels",
    "network",
    "note",
    "one_legend",
    "panels",
    "percent_ticks",
    "plain_ticks",
    "reader_look",
    "score_curves",
    "score_levels",
    "shortened",
    "size_style",
    "source_of",
    "style",
    "use_theme",
    "zero_line",
]

GREY = "#555555"


class Look(NamedTuple):
    label: str
    colour: str
    marker: str = "o"


# Colours from Okabe and Ito's palette and Paul Tol's, both made for colour-blind readers.
_LOOKS = {
    ELMO: Look("ELMo", "#009E73"),
    SMALL_BILM: Look(SMALL_BILM, "#663333", "s"),
    BERT: Look("BERT", "#0072B2"),
    GPT2: Look("GPT-2", "#D55E00"),
    "FacebookAI/roberta-base": Look("RoBERTa", "#56B4E9", "s"),
    "answerdotai/ModernBERT-base": Look("ModernBERT", "#332288", "^"),
    "google-t5/t5-small": Look("T5-small", "#999933", "D"),
    MINILM: Look("MiniLM", "#CC6677", "v"),
    MPNET: Look("MPNet", "#117733", "s"),
    "EleutherAI/pythia-70m": Look("Pythia-70M", "#44AA99", "s"),
    "HuggingFaceTB/SmolLM2-135M": Look("SmolLM2", "#882255", "^"),
    MULTILINGUAL_BERT: Look("multilingual BERT", "#117733"),
    UNCASED_BERT: Look("uncased BERT", "#004488", "D"),
    SPACY: Look("GloVe 840B", "#AA4499"),
    STAND_INS[BERT]: Look("DistilBERT", "#0072B2"),
    STAND_INS[GPT2]: Look("DistilGPT2", "#D55E00"),
    "LSA": Look("LSA", "#E69F00", "s"),
    "PPMI-SVD": Look("PPMI-SVD", "#999933", "D"),
    "NNLM": Look("NNLM", "#44AA99", "v"),
    "RNN": Look("RNN", "#332288"),
    "CBOW": Look("CBOW", "#56B4E9", "^"),
    "skip-gram": Look("skip-gram", "#CC6677", "P"),
    "fastText": Look("fastText", "#882255", "X"),
}
_READER_COLOURS = ("#000000", "#CC79A7", "#E69F00", "#117733", "#332288", "#882255")
_READER_MARKERS = "sD^vP"
# A reader's file or folder may be named in a script that DejaVu lacks.
_FALLBACK_FONTS = (
    "Noto Sans CJK JP",
    "Noto Sans CJK KR",
    "Apple SD Gothic Neo",
    "Arial Unicode MS",
    "Malgun Gothic",
    "Microsoft YaHei",
)


def look_of(model: str) -> Look:
    return _LOOKS.get(model) or Look(model.rpartition("/")[2], GREY)


def reader_look(label: str, index: int) -> Look:
    colour = _READER_COLOURS[index % len(_READER_COLOURS)]
    return Look(label, colour, _READER_MARKERS[index % len(_READER_MARKERS)])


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
            "svg.hashsalt": "wordgeom",
        }
    )
    warnings.filterwarnings("ignore", message="Glyph .* missing from")
    warnings.filterwarnings("ignore", message="IProgress not found")
    logging.getLogger("fontTools").setLevel(logging.ERROR)


_WIDTH = 7.6  # inches: the page's column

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
    """Make a figure outside pyplot, so that it appears only where a chapter shows it."""
    figure = Figure(figsize=(_WIDTH, height), layout="constrained")
    return figure, figure.subplots(rows, columns, **layout)


def style(result: Result, **changes: Any) -> dict[str, Any]:
    """Give `plot_layers` the model's colour, and a line that says how the result was made."""
    label, colour, marker = look_of(model_of(result))
    own = {"color": colour, "marker": marker, "label": label, "legend": False}
    return own | _STYLES[source_of(result)] | changes


def banded(axes: Axes, table: pd.DataFrame, x: str, column: str, **style: Any) -> Line2D:
    (line,) = axes.plot(table[x], table[column], **style)
    if f"{column}_low" in table:
        band = table[f"{column}_low"], table[f"{column}_high"]
        axes.fill_between(table[x], *band, color=style["color"], alpha=0.2, linewidth=0)
    return line


def plotted_data(figure: Figure, labels: Mapping[int, str] | None = None) -> pd.DataFrame | None:
    """Tabulate every point that `plot_layers` drew.

    `labels` renames models, by the `id` of their result.
    """
    tables = [
        pd.DataFrame(
            {
                "model": (labels or {}).get(id(result)) or label_of(result),
                "corpus": result.run["corpus"]["name"],
                "source": _SOURCES[source_of(result)],
                "measure": column,
                "layer": result.layers["layer"],
                "value": result.layers[column],
                "low": result.layers.get(f"{column}_low"),
                "high": result.layers.get(f"{column}_high"),
            }
        )
        for result, column in wg.plotted_curves(figure)
    ]
    return pd.concat(tables).drop_duplicates() if tables else None


def model_panels(
    results: Sequence[Result],
    labels: Sequence[str],
    limits: tuple[float, float] = (0, 1),
    one_scale: bool = True,
) -> tuple[Figure, list[list[Axes]]]:
    """Make empty panels: a column for each model, a row for each label, and one legend.

    The list gives each result its model's column, from the top.
    """
    depths = {model_of(result): result.run["model"]["depth"] for result in results}
    figure, grid = panels(
        len(labels),
        len(depths),
        height=0.9 + 2.2 * len(labels),
        sharex="col",
        sharey="row" if one_scale else False,
        width_ratios=[depth + 3 for depth in depths.values()],
        squeeze=False,
    )
    columns = dict(zip(depths, map(list, grid.T), strict=True))
    for model, column in columns.items():
        for axes in column:
            include(axes, *limits)
            zero_line(axes)
            axes.set_xlim(-0.6, depths[model] + 0.6)
            axes.xaxis.label.set_visible(axes is column[-1])
        column[0].set_title(look_of(model).label, color=look_of(model).colour)
    for axes, label in zip(grid[:, 0], labels, strict=True):
        axes.set_ylabel(label)
    sources = dict.fromkeys(map(source_of, results))
    legend_of_styles(figure, {_SOURCES[name]: {"marker": "o", **_STYLES[name]} for name in sources})
    return figure, [columns[model_of(result)] for result in results]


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


def note(axes: Axes, text: str) -> None:
    """Write a caution above a panel, such as `what_differs` gives."""
    axes.set_title(text, loc="left", size="small", weight="normal", color=GREY)


def zero_line(axes: Axes) -> None:
    axes.axhline(0, color="#999999", linewidth=0.8, zorder=1)


def plain_ticks(axis: Axis, subs: Sequence[float] = (1, 3)) -> None:
    """Mark a logarithmic axis at 1, 3, 10, 30 and so on."""
    axis.set_major_locator(LogLocator(subs=subs))
    axis.set_major_formatter(lambda value, _: f"{value:,.12g}")
    axis.set_minor_locator(NullLocator())


def size_style(colour: str, index: int, count: int) -> dict[str, Any]:
    """Style one of a family of models that differ in size. The largest is the darkest."""
    alpha = 0.4 + 0.6 * index / max(1, count - 1)
    return {"color": colour, "alpha": alpha, "marker": "osD^"[index], "markersize": 4}


def percent_ticks(axis: Axis) -> None:
    axis.set_major_formatter(lambda value, _: f"{round(100 * value, 6):g}%")


def _legend_below(figure: Figure, handles: Sequence[Line2D], columns: int = 3) -> None:
    labels = [str(handle.get_label()) for handle in handles]
    figure.legend(handles, labels, loc="outside lower center", ncols=columns)


def legend_of_styles(figure: Figure, styles: Mapping[str, dict[str, Any]]) -> None:
    """Add a legend for lines whose style means the same in every colour."""
    lines = [Line2D([], [], color=GREY, label=label, **style) for label, style in styles.items()]
    _legend_below(figure, lines)


def shortened(label: str, longest: int = 44) -> str:
    return label if len(label) <= longest else f"{label[: longest - 20]}…{label[-19:]}"


def model_of(result: Result) -> str:
    return str(result.run["model"]["name"])


def label_of(result: Result) -> str:
    return look_of(model_of(result)).label


def source_of(result: Result) -> str:
    """Name the protocol that it was measured under, or `author` for quoted values."""
    return "author" if result.run.get("quoted") else str(result.run["options"]["protocol"])


_METRICS = {"spearman": "Spearman", "accuracy": "accuracy", "purity": "purity", "mean": "score"}


def benchmark_panels(
    titles: Mapping[str, str], scores: pd.DataFrame, xlabel: str, legend_rows: int = 2
) -> tuple[Figure, dict[str, Axes]]:
    """Make a panel for each benchmark, labelled with its metric."""
    across = 2 if len(titles) == 4 else 3
    down = -(-len(titles) // across)
    height = 1.95 * down + 0.3 + 0.22 * legend_rows
    figure, grid = panels(down, across, height, sharex=True, squeeze=False)
    figure.set_layout_engine("constrained", wspace=0.06, hspace=0.06)
    metrics = scores.groupby("benchmark")["metric"].first()
    for axes, (name, title) in zip(grid.flat, titles.items(), strict=False):
        axes.set(title=title, ylabel=_METRICS[metrics[name]])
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
    """Draw vectors that have no layers as a horizontal line, with any interval."""
    for row in scores.dropna(subset="score").to_dict("records"):
        axes = panels[row["benchmark"]]
        axes.axhline(row["score"], **{"linewidth": 1.3, **style})
        include(axes, row["score"], row["score"])
        if pd.notna(row.get("low")):
            axes.axhspan(row["low"], row["high"], color=style["color"], alpha=0.1, linewidth=0)


def one_legend(figure: Figure, columns: int = 3) -> None:
    lines = (line for axes in figure.axes for line in axes.get_lines())
    named = {line.get_label(): line for line in lines}
    shown = [line for label, line in named.items() if not str(label).startswith("_child")]
    _legend_below(figure, shown, columns)

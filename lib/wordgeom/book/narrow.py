"""Laying a finished figure out again for a phone, with one panel under another."""

import textwrap
from itertools import pairwise

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text

WIDTH = 4.0  # inches, at which a phone of 360 px shows the book's labels at 10 px
_AROUND_A_PANEL = 0.8  # inches of height, for its title, ticks and label
_LONGEST_LINE = 40  # characters of a title or a label
_SMALLEST_TEXT = 7.0  # points


def stack_panels(figure: Figure) -> None:
    """Make a figure narrow, and put its panels in one column. It must be laid out already."""
    panels = [axes for axes in figure.axes if axes.get_subplotspec()]
    heights = [axes.get_position(True).height * figure.get_figheight() for axes in panels]
    for axes in panels:
        _label_like_its_neighbours(axes, panels)
    shown = {axes: height for axes, height in zip(panels, heights, strict=True) if axes.has_data()}
    shown = shown or dict(zip(panels, heights, strict=True))  # a diagram has only text
    column = figure.add_gridspec(len(shown), 1, height_ratios=list(shown.values()))
    for axes, place in zip(shown, column, strict=True):  # type: ignore[call-overload]
        axes.set_subplotspec(place)
        _wrap(axes.title)
        _wrap(axes.xaxis.label)
    for axes in set(panels) - shown.keys():
        axes.remove()
    height = sum(shown.values()) + _AROUND_A_PANEL * len(shown) + _refit_legends(figure)
    figure.set_size_inches(WIDTH, height)
    layout = ConstrainedLayoutEngine()
    figure.set_layout_engine(layout)
    layout.execute(figure)
    for axes in shown:
        _uncrowd(axes)


def _label_like_its_neighbours(axes: Axes, panels: list[Axes]) -> None:
    """Give a panel the title and labels that a grid shows only at its edges."""
    left, bottom, *_ = axes.get_position(True).bounds
    has_rows = len({round(other.get_position(True).y0, 2) for other in panels}) > 1
    for other in panels:
        other_left, other_bottom, *_ = other.get_position(True).bounds
        in_column, in_row = abs(left - other_left) < 0.01, abs(bottom - other_bottom) < 0.01
        if in_column and not axes.get_title():
            axes.set_title(other.get_title(), fontsize=other.title.get_fontsize())
        if in_column and axes.get_xlim() == other.get_xlim():
            axes.set_xlabel(axes.get_xlabel() or other.get_xlabel(), visible=True)
        # In a grid, the label at the left also names its row.
        if in_row and (axes.get_ylim() == other.get_ylim() or (has_rows and axes.get_title())):
            axes.set_ylabel(axes.get_ylabel() or other.get_ylabel(), visible=True)
    if len(axes.get_shared_x_axes().get_siblings(axes)) > 1:
        axes.tick_params(labelbottom=True)
    if len(axes.get_shared_y_axes().get_siblings(axes)) > 1:
        axes.tick_params(labelleft=True)


def _refit_legends(figure: Figure) -> float:
    """Move the figure's own legends above it, in one column. Return their height in inches."""
    height = 0.0
    for legend in list(figure.legends):
        labels = [text.get_text() for text in legend.get_texts()]
        legend.remove()
        columns = 2 if max(map(len, labels), default=0) < 20 else 1
        handles = filter(None, legend.legend_handles)
        new = figure.legend(list(handles), labels, loc="outside upper center", ncols=columns)
        height += new.get_window_extent().height / figure.dpi
    return height


def _uncrowd(axes: Axes) -> None:
    """Turn tick labels that now run into each other, and shrink other text that does."""
    if _room_for(axes.get_xticklabels()) < 1:
        axes.tick_params(axis="x", labelrotation=90)
    room = _room_for(list(axes.texts))
    for text in axes.texts:
        size = float(text.get_fontsize())
        text.set_fontsize(max(size * room, min(size, _SMALLEST_TEXT)))


def _room_for(texts: list[Text]) -> float:
    """Find the share of their size at which texts on one line keep apart, up to 1."""
    boxes = [text.get_window_extent() for text in texts if text.get_text()]
    boxes.sort(key=lambda box: (round((box.y0 + box.y1) / 20), box.x0))
    shares = [
        0.9 * abs(right.x0 + right.x1 - left.x0 - left.x1) / (left.width + right.width)
        for left, right in pairwise(boxes)
        if left.y0 < right.y1 and right.y0 < left.y1
    ]
    return float(min([1, *shares]))


def _wrap(text: Text) -> None:
    lines = (textwrap.fill(line, _LONGEST_LINE) for line in text.get_text().splitlines())
    text.set_text("\n".join(lines))

"""Putting figures, tables and widgets on a notebook's page. Readers' text stays text."""

import base64
import html
import io
import json
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from IPython.display import HTML, SVG, display
from matplotlib.figure import Figure

import wordgeom as wg
from wordgeom.book.narrow import stack_panels
from wordgeom.book.parameters import FILES

NOT_TYPESET = "tex2jax_ignore mathjax_ignore"  # or "$5 or $6" would be typeset
NARROW = "narrow"  # the folder, among a build's files, of the figures as a phone shows them


@dataclass(frozen=True, order=True)
class Markup:
    """A table cell that is already HTML. It is no `str`, which pandas would make plain text."""

    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class _Output:
    """HTML for a notebook or a page, and its plain text for a script or a terminal."""

    markup: str
    text: str

    def _repr_html_(self) -> str:
        return self.markup

    def __repr__(self) -> str:
        return self.text


def with_minus_signs(text: str) -> str:
    return re.sub(r"(?<![^\s(])-(?=\d)", "−", text)


def show_text(text: str) -> None:
    """Show a paragraph of plain text, which may be a reader's."""
    display(_Output(f'<p class="generated {NOT_TYPESET}">{html.escape(text)}</p>', text))


def check_answer(given: Any, expected: Any) -> None:
    """Say whether the answer to an exercise is right. Numbers may differ by rounding."""
    given, expected = np.asarray(given), np.asarray(expected)
    if given.dtype == object and None in given.ravel().tolist():
        return show_text("Not answered yet: your function returns nothing.")
    if given.shape != expected.shape:
        return show_text(f"Not yet: the shape is {given.shape}, and should be {expected.shape}.")
    are_numbers = {given.dtype.kind, expected.dtype.kind} <= set("iuf")
    is_right = np.isclose(given, expected, atol=1e-4) if are_numbers else given == expected
    if np.all(is_right):
        return show_text("Right.")
    place = int(np.flatnonzero(~is_right)[0])
    yours, wanted = (values.ravel()[place] for values in (given, expected))
    form, which = ".4g" if are_numbers else "", f"value {place + 1} of {given.size}"
    return show_text(f"Not yet: {which} is {yours:{form}}, and should be {wanted:{form}}.")


def show_table(table: pd.DataFrame, name: str | None = None, decimals: int = 3) -> None:
    """Show a data frame without its index. With a name, the site offers it as CSV."""

    def cell(value: object) -> str:
        if isinstance(value, float):
            text = "undefined" if pd.isna(value) else with_minus_signs(f"{value:z.{decimals}f}")
            return f'<td class="number">{text}</td>'
        if isinstance(value, int):
            return f'<td class="number">{value:,}</td>'
        return f"<td>{value if isinstance(value, Markup) else html.escape(str(value))}</td>"

    def heading(column: object) -> str:
        numeric = pd.api.types.is_numeric_dtype(table[column])
        return f'<th class="{"number" if numeric else ""}">{html.escape(str(column))}</th>'

    head = "".join(map(heading, table.columns))
    body = "".join(f"<tr>{''.join(map(cell, row))}</tr>" for row in table.itertuples(index=False))
    markup = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    text = table.to_string(index=False, float_format=f"{{:z.{decimals}f}}".format)
    display(_Output(f'<div class="results {NOT_TYPESET}">{markup}</div>', text))
    if name and (folder := files_folder()):
        wg.write_table(table, folder / f"{name}.csv")
        offer([f"{name}.csv"])


def show_figure(
    figure: Figure, name: str, data: pd.DataFrame | None = None, quoted: pd.DataFrame | None = None
) -> None:
    """Show a figure. The site offers it as SVG, PDF and PNG, and its `data` or curves as CSV.

    `quoted` holds the paper's values that are drawn. The column `source` tells the two apart.
    On a phone, the site shows the figure with its panels stacked.
    """
    drawn = _as_svg(figure)
    display(SVG(drawn))
    if folder := files_folder():
        files = [f"{name}.svg", f"{name}.pdf", f"{name}.png"]
        (folder / files[0]).write_text(drawn, encoding="utf-8")
        figure.set_layout_engine("none")  # it is laid out already, and that is half of the time
        for file in files[1:]:
            figure.savefig(folder / file)
        if (data := _figure_data(figure, data, quoted)) is not None:
            wg.write_table(data, folder / f"{name}.csv")
            files.append(f"{name}.csv")
        offer(files)
        stack_panels(figure)
        (folder / NARROW).mkdir(exist_ok=True)
        (folder / NARROW / files[0]).write_text(_as_svg(figure, "tight"), encoding="utf-8")


def _figure_data(
    figure: Figure, data: pd.DataFrame | None = None, quoted: pd.DataFrame | None = None
) -> pd.DataFrame | None:
    if data is None:
        return _plotted_data(figure)
    if "source" not in data:
        data = data.assign(source="measured here")
    if quoted is None:
        return data
    both = pd.concat([data, quoted.assign(source="the paper (quoted)")])
    return both.astype(dict.fromkeys(data.select_dtypes("integer"), "Int64"))


def _plotted_data(figure: Figure) -> pd.DataFrame | None:
    """Tabulate every point that `plot_layers` drew, under the name that its line has."""
    lines = (line for axes in figure.axes for line in axes.get_lines())
    tables = []
    for result, column in wg.plotted_curves(figure):  # in the lines' order
        values = result.layers[column]
        line = next(one for one in lines if np.array_equal(one.get_ydata(), values, equal_nan=True))
        points = {
            "model": line.get_label(),
            "corpus": result.run["corpus"]["name"],
            "source": _source_of(result),
            "measure": column,
            "layer": result.layers["layer"],
            "value": values,
            "low": result.layers.get(f"{column}_low"),
            "high": result.layers.get(f"{column}_high"),
        }
        tables.append(pd.DataFrame(points))
    return pd.concat(tables).drop_duplicates() if tables else None


def _source_of(result: wg.Result) -> str:
    if result.run.get("quoted"):
        return "author's release (quoted)"
    return f"measured here, {result.run['options']['protocol']}"


def _as_svg(figure: Figure, bounds: str | None = None) -> str:
    drawn = io.StringIO()
    figure.savefig(drawn, format="svg", bbox_inches=bounds, metadata={"Date": None})
    return drawn.getvalue()


def show_widget(widget: str, data: Mapping[str, Any], still: Figure | None = None) -> None:
    """Show one of the book's interactive widgets, which carries its own data, style and script.

    Where scripts are off, the page shows the figure `still`, and its label describes it.
    """
    style, *scripts = (
        resources.files(__package__).joinpath("widgets", name).read_text(encoding="utf-8")
        for name in ("widgets.css", "elements.js", "word_box.js", f"{widget}.js")
    )
    given = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")  # a word stays text
    script = f"((root, data) => {{{''.join(scripts)}}})(document.currentScript.parentNode, {given})"
    instead = "This needs JavaScript."
    if still:
        source = f"data:image/svg+xml;base64,{base64.b64encode(_as_svg(still).encode()).decode()}"
        alt = html.escape(str(still.get_label()))
        instead = f'<img alt="{alt}" src="{source}"><p>With JavaScript, you can change this.</p>'
    markup = f"<style>{style}</style><noscript>{instead}</noscript><script>{script}</script>"
    anchor = html.escape(f"tool-{data.get('prefix', '')}{widget}")  # where a shared address leads
    markup = f'<div id="{anchor}" class="explorer {widget} {NOT_TYPESET}">{markup}</div>'
    display(_Output(markup, "This interactive tool needs a notebook or the book's site."))


def rows(table: pd.DataFrame, **where: Any) -> pd.DataFrame:
    """Select the rows whose columns have these values, or one of these lists of values."""
    for column, value in where.items():
        table = table[table[column].isin(value if isinstance(value, list) else [value])]
    return table


def files_folder() -> Path | None:
    """Return the folder where a build collects downloads. There is none in JupyterLab."""
    return Path(os.environ[FILES]) if FILES in os.environ else None


def links(files: Iterable[str], label: Callable[[Path], str]) -> Markup:
    anchors = (f'<a href="../files/{file}" download>{label(Path(file))}</a>' for file in files)
    return Markup(" · ".join(anchors))


def offer(
    files: list[str], label: Callable[[Path], str] = lambda file: file.suffix[1:].upper()
) -> None:
    """Show links to files in the build's folder of downloads."""
    anchors = links(files, label)
    display(HTML(f'<p class="downloads">Download {anchors}</p>'))

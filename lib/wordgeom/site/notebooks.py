"""What a build gives a notebook: the parameters that it lists, and in a quick build small ones."""

from pathlib import Path
from typing import Any

import nbformat
import papermill
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell

from wordgeom.book.model_names import BERT, GPT2, STAND_INS
from wordgeom.book.parameters import Parameters

QUICK_OPTIONS = {"max_sentences": 500}
FULL_SIZE = "full-size"  # the tag of a cell that a quick build leaves out


def papers_models(quick: bool) -> list[str]:
    return [STAND_INS[model] if quick else model for model in (BERT, GPT2)]


def listed(notebook: Path) -> list[str]:
    """Name a notebook's parameters."""
    return list(papermill.inspect_notebook(str(notebook)))


def prepared(path: Path, given: Parameters, quick: bool) -> tuple[NotebookNode, dict[str, Any]]:
    """Read a notebook, and choose the values of its parameters."""
    notebook = nbformat.read(path, 4)
    names = listed(path)
    values = _used(names, given)
    if quick:
        notebook.cells = [c for c in notebook.cells if FULL_SIZE not in c.metadata.get("tags", [])]
        small = {"BERT": STAND_INS[BERT], "GPT2": STAND_INS[GPT2]}
        small |= notebook.metadata.get("quick", {})
        values = small | values | {"options": QUICK_OPTIONS | values.get("options", {})}
    return notebook, {name: value for name, value in values.items() if name in names}


def _used(names: list[str], given: Parameters) -> dict[str, Any]:
    """Keep the parameters that a notebook lists. Options go only with an input that it reads."""
    values = {name: value for name, value in given.given.items() if name in names}
    return {} if values.keys() == {"options"} else values


def _inputs_used(notebook: Path, given: Parameters) -> list[str]:
    return [name for name in _used(listed(notebook), given) if name != "options"]


def notice_of_use(chapter: Path, given: Parameters) -> str:
    """Say whether a chapter used what the reader gave."""
    used = _inputs_used(chapter, given)
    unused = [name for name in given.given if name not in (*used, "options")]
    sentences = []
    if used:
        sentences.append(
            f"The figures on this page use your {' and '.join(used)}. "
            "The text describes the book's own runs."
        )
    if unused:
        sentences.append(f"This page does not use your {' or '.join(unused)}.")
    return " ".join(sentences)


def chapters_using(chapters: list[Path], given: Parameters) -> str:
    """List the chapters that draw each of the reader's inputs, as links."""
    using: dict[str, list[str]] = {}
    for chapter in chapters:
        title = nbformat.read(chapter, 4).cells[0].source.splitlines()[0].removeprefix("# ")
        for name in _inputs_used(chapter, given):
            # A corpus goes wherever the models go, so it gets no list beside theirs.
            if name != "corpus":
                using.setdefault(name, []).append(f"[{title}]({chapter.name})")
    return "\n\n".join(
        f"These chapters draw your {name}: {' · '.join(using[name])}."
        for name in sorted(using)  # the models come first
    )


def with_notice(notebook: NotebookNode, markdown: str) -> NotebookNode:
    """Put a notice, if there is one, under a page's introduction."""
    if markdown:
        notice = f'<div class="generated notice">\n\n{markdown}\n\n</div>'
        notebook.cells.insert(1, new_markdown_cell(notice, id="notice"))
    return notebook

"""From prose and executed notebooks to HTML."""

import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import groupby
from operator import getitem
from pathlib import Path
from typing import Any

import nbformat
import yaml
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

from wordgeom.book.stored_results import stored_results
from wordgeom.errors import WordgeomError
from wordgeom.site.commands import commands_reference
from wordgeom.site.scoreboard import scoreboard_tables
from wordgeom.site.tables import census_tables, coverage_table, status_tables, timings_table
from wordgeom.storage.paths import book_sources
from wordgeom.text.downloads import MANIFEST

FRONT = "overview"
REPORT = "report"  # the notebook on a reader's model, which is in a site only if they give one
_QUICK_NOTICE = (
    "Quick build: figures and tables come from small models on a little text. "
    "The text describes the full runs, and no verdict is given."
)


def chapters() -> list[str]:
    """List the chapters. The front page comes last, because it reports the others' results."""
    contents = (book_sources() / "_toc.yml").read_text(encoding="utf-8")
    return [
        name
        for key in ("file", "root")
        for name in re.findall(rf"{key}: notebooks/(\w+)", contents)
    ]


def notebook_of(chapter: str) -> Path:
    return book_sources() / "notebooks" / f"{chapter}.ipynb"


class Stage:
    """A fresh folder of sources, so that nothing stale or private can reach the site."""

    def __init__(self, folder: Path, quick: bool, only: Sequence[str] = ()) -> None:
        self.folder = folder
        sources = book_sources()
        skipped = shutil.ignore_patterns("results", "timings", "census", "coverage", ".*")
        shutil.copytree(
            sources / "book", folder / "book", ignore=skipped, copy_function=shutil.copyfile
        )
        self.files = folder / "extra" / "files"
        self.files.mkdir(parents=True)
        shutil.copyfile(MANIFEST, self.files / MANIFEST.name)
        (folder / "notebooks").mkdir()
        self.contents = _load(sources / "_toc.yml")
        self.config = _load(sources / "_config.yml")
        self.whole = not only
        if only:
            first, *rest = (f"notebooks/{name}" for name in only)
            pages = [{"file": page} for page in (*rest, "book/references")]
            self.contents |= {"root": first, "parts": [{"caption": "Also", "chapters": pages}]}
        self.repository = self.config.get("repository", {}).get("url")
        if self.repository:
            self.config["repository"].setdefault("branch", "main")  # Jupyter Book's is "master"
            self.config["html"]["use_repository_button"] = True
            self.config["launch_buttons"] = {"colab_url": "https://colab.research.google.com"}
        if quick:
            self.config["html"]["announcement"] = _QUICK_NOTICE

    def add_notebook(self, chapter: str, executed: nbformat.NotebookNode) -> None:
        path = self.folder / "notebooks" / f"{chapter}.ipynb"
        notebook = for_publication(executed)
        if self.repository:
            notebook.cells.insert(0, _installing_cell(self.repository))
        nbformat.write(notebook, path)
        if chapter == REPORT and self.whole:
            self._put_first("Your model", f"notebooks/{chapter}")

    def add_page(self, name: str, markdown: str) -> None:
        (self.folder / "book" / f"{name}.md").write_text(markdown, encoding="utf-8")
        self._put_first("This build", f"book/{name}")

    def _put_first(self, caption: str, file: str) -> None:
        self.contents["parts"].insert(0, {"caption": caption, "chapters": [{"file": file}]})

    def render(self, recomputed: Path | None = None) -> Path:
        generated = {
            "scoreboard": scoreboard_tables(self.files, chapters()),
            "status": status_tables(stored_results(), *filter(None, [recomputed])),
            "timings": timings_table(),
            "coverage": coverage_table(),
            "census": census_tables(),
            "commands": commands_reference(),
            "repository": _repository_sentence(self.repository),
        }
        for page in (self.folder / "book").rglob("*.md"):
            _fill_in(page, generated)
        for name, content in ("_toc.yml", self.contents), ("_config.yml", self.config):
            (self.folder / name).write_text(yaml.safe_dump(content), encoding="utf-8")
        # `python -m jupyter_book` does not work, and without --all a failure passes when rerun.
        start = "from jupyter_book.cli.main import main; main()"
        # In a part of the book, a link to another chapter becomes plain text, with a warning.
        flags = ["--all", "-q", *(["-W", "--keep-going", "-n"] if self.whole else [])]
        done = subprocess.run(
            [sys.executable, "-c", start, "build", str(self.folder), *flags],
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        if done.returncode:
            raise WordgeomError(f"Sphinx could not render the book: {self._cause(done.stderr)}")
        return self.folder / "_build" / "html"

    def _cause(self, log: str) -> str:
        lines = re.sub(r"\x1b\[[\d;]*m", "", log).replace(f"{self.folder}/", "").splitlines()
        problems = [line for line in lines if re.search("WARNING|ERROR|Error", line)] or lines
        return "\n".join(problems[:2])


def _fill_in(page: Path, generated: dict[str, Any]) -> None:
    """Write a page's tables into its source, at `{{ name }}`, so that its download has them."""

    def table(mark: re.Match[str]) -> str:
        return str(reduce(getitem, mark[1].split("."), generated))

    text = re.sub(r"(?m)^\{\{ ([\w.]+) }}$", table, page.read_text(encoding="utf-8"))
    page.write_text(text, encoding="utf-8")


def _load(path: Path) -> Any:
    return yaml.safe_load(path.read_text(encoding="utf-8"))


def _installing_cell(repository: str) -> NotebookNode:
    """Make a notebook's first cell, which the page does not show."""
    source = (
        "from importlib.util import find_spec\n\n"
        'if not find_spec("wordgeom"):  # as on Colab\n'
        f"    %pip install --quiet git+{repository}"
    )
    cell: NotebookNode = new_code_cell(source, id="install", metadata={"tags": ["remove-cell"]})
    return cell


def _repository_sentence(repository: str | None) -> str:
    if not repository:
        return "Install from a copy of the repository."
    return (
        f"The repository is <{repository}>. Each chapter's rocket button opens it in Colab, "
        "where its first cell installs the package."
    )


def for_publication(executed: NotebookNode) -> NotebookNode:
    """Remove injected parameters, warnings and papermill's records, which hold local paths."""
    executed.metadata.pop("papermill", None)
    cells = [cell for cell in executed.cells if "injected-parameters" not in _tags(cell)]
    for cell in cells:
        for record in ("papermill", "execution"):
            cell.metadata.pop(record, None)
        if "check" in _tags(cell):
            cell.outputs = []
            cell.metadata["tags"] = [*_tags(cell), "remove-cell"]
        if "outputs" in cell:
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    executed.cells = [part for cell in cells for part in _with_figure_alone(cell)]
    return executed


def _with_figure_alone(cell: NotebookNode) -> Iterator[NotebookNode]:
    """Move a figure's other outputs out of its cell, or MyST gives each the caption."""
    if "figure" not in cell.metadata.get("mystnb", {}) or not any(map(_is_image, cell.outputs)):
        yield cell
        return
    tags = [tag for tag in _tags(cell) if not tag.endswith("-input")] + ["remove-input"]
    source = "# More output of the figure's cell."  # a cell with no source is not rendered
    for index, (is_image, outputs) in enumerate(groupby(cell.outputs, key=_is_image)):
        folded = {"tags": tags, "jupyter": {"source_hidden": True}}
        extra = new_code_cell(source, id=f"{cell.id}-{index}", metadata=folded)
        part = cell if is_image else extra
        part.outputs = list(outputs)
        yield part


def _is_image(output: NotebookNode) -> bool:
    return any(kind.startswith("image/") for kind in output.get("data", {}))


def _tags(cell: NotebookNode) -> list[str]:
    return list(cell.metadata.get("tags", []))

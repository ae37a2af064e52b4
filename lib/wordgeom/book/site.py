"""From prose and executed notebooks to HTML."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import nbformat
import yaml

from wordgeom.book.publication import for_publication
from wordgeom.book.scoreboard import collected
from wordgeom.book.shelf import stored_results
from wordgeom.book.status import status_tables
from wordgeom.book.timings import timings_table
from wordgeom.data.downloads import MANIFEST
from wordgeom.errors import WordgeomError
from wordgeom.paths import book_sources

_QUICK_NOTICE = (
    "Quick build: figures and tables come from small models on a little text. "
    "The text describes the full runs, and no verdict is given."
)


def chapters() -> list[str]:
    """The front page comes last, because it reports the others' results."""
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

    def __init__(self, folder: Path, quick: bool) -> None:
        self.folder, sources = folder, book_sources()
        skipped = shutil.ignore_patterns("results", "timings", ".*")
        shutil.copytree(
            sources / "book", folder / "book", ignore=skipped, copy_function=shutil.copyfile
        )
        self.files = folder / "extra" / "files"
        self.files.mkdir(parents=True)
        shutil.copyfile(MANIFEST, self.files / MANIFEST.name)
        (folder / "notebooks").mkdir()
        self.contents = _load(sources / "_toc.yml")
        self.config = _load(sources / "_config.yml")
        if quick:
            self.config["html"]["announcement"] = _QUICK_NOTICE

    def add_notebook(self, chapter: str, executed: nbformat.NotebookNode) -> None:
        path = self.folder / "notebooks" / f"{chapter}.ipynb"
        nbformat.write(for_publication(executed), path)

    def add_page(self, name: str, markdown: str) -> None:
        (self.folder / "book" / f"{name}.md").write_text(markdown, encoding="utf-8")
        self.contents["parts"].insert(
            0, {"caption": "This build", "chapters": [{"file": f"book/{name}"}]}
        )

    def render(self, recomputed: Path | None = None) -> Path:
        self.config["parse"]["myst_substitutions"] = {
            "scoreboard": collected(self.files, chapters()),
            "status": status_tables(stored_results(), *filter(None, [recomputed])),
            "timings": timings_table(),
        }
        for name, content in ("_toc.yml", self.contents), ("_config.yml", self.config):
            (self.folder / name).write_text(yaml.safe_dump(content), encoding="utf-8")
        # `python -m jupyter_book` does not work, and without --all a failure passes when rerun.
        start = "from jupyter_book.cli.main import main; main()"
        flags = ["--all", "-W", "--keep-going", "-n", "-q"]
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


def _load(path: Path) -> Any:
    return yaml.safe_load(path.read_text(encoding="utf-8"))

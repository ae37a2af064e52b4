"""`make results`: measure whatever is missing or out of date in book/results."""

import sys

from wordgeom.book.building import chosen_chapters
from wordgeom.book.runner import execute
from wordgeom.book.settings import MEASURE_INTO
from wordgeom.book.shelf import stored_results
from wordgeom.book.site import notebook_of
from wordgeom.cli import exit_status_of
from wordgeom.errors import WordgeomError
from wordgeom.paths import book_sources


def make_results(chapter: str | None) -> None:
    if not (book_sources() / "pyproject.toml").exists():
        raise WordgeomError("the book's results are written only in a checkout")
    for name in chosen_chapters(chapter or True):
        execute(notebook_of(name), {}, {MEASURE_INTO: str(stored_results())})


if __name__ == "__main__":
    raise SystemExit(exit_status_of(lambda: make_results(next(iter(sys.argv[1:]), None))))

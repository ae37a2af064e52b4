"""Running notebook cells in this process, which spares a kernel's start."""

import linecache
from itertools import count

import nbformat

from wordgeom.site.render import notebook_of

_NUMBERS = count()


def run_cell(source, names):
    """As IPython does, it keeps the source where `inspect` finds it."""
    file = f"<cell {next(_NUMBERS)}>"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    names.setdefault("__name__", "__main__")
    exec(compile(source, file, "exec"), names)
    return names


def code_cells(chapter):
    return [c for c in nbformat.read(notebook_of(chapter), 4).cells if c.cell_type == "code"]


def tags(cell):
    return set(cell.metadata.get("tags", []))

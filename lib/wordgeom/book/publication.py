"""An executed notebook, made fit to render and to offer for download."""

from collections.abc import Iterator
from itertools import groupby

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell


def for_publication(executed: NotebookNode) -> NotebookNode:
    """Injected parameters, warnings and papermill's records all hold local paths, so they go."""
    own_run = any(cell.get("outputs") for cell in executed.cells if "your-run" in _tags(cell))
    hidden = {"parameters"} if own_run else {"parameters", "your-run"}
    executed.metadata.pop("papermill", None)
    cells = [cell for cell in executed.cells if "injected-parameters" not in _tags(cell)]
    for cell in cells:
        for record in ("papermill", "execution"):
            cell.metadata.pop(record, None)
        if hidden.intersection(_tags(cell)):
            cell.metadata["tags"] = [*_tags(cell), "remove-cell"]
        if "outputs" in cell:
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    executed.cells = [part for cell in cells for part in _with_figure_alone(cell)]
    return executed


def _with_figure_alone(cell: NotebookNode) -> Iterator[NotebookNode]:
    """MyST would give a cell's caption to each of its outputs, so the others move out."""
    if "figure" not in cell.metadata.get("mystnb", {}) or not any(map(_is_image, cell.outputs)):
        yield cell
        return
    tags = [tag for tag in _tags(cell) if not tag.endswith("-input")] + ["remove-input"]
    source = "# More output of the figure's cell."  # a cell with no source is not rendered
    for index, (is_image, outputs) in enumerate(groupby(cell.outputs, key=_is_image)):
        extra = new_code_cell(source, id=f"{cell.id}-{index}", metadata={"tags": tags})
        part = cell if is_image else extra
        part.outputs = list(outputs)
        yield part


def _is_image(output: NotebookNode) -> bool:
    return any(kind.startswith("image/") for kind in output.get("data", {}))


def _tags(cell: NotebookNode) -> list[str]:
    return list(cell.metadata.get("tags", []))

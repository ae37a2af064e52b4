"""From notebooks to the HTML site. Private."""

from typing import Any


def setup(app: Any) -> dict[str, bool]:
    """As a Sphinx extension, it keeps the site from asking any other host for anything."""
    app.connect("html-page-context", _drop_thebe, priority=900)
    return {"parallel_read_safe": True}


def _drop_thebe(app: Any, page: str, template: str, context: dict[str, Any], tree: Any) -> None:
    """Jupyter Book loads Thebe even when it is off, with a CDN address and a console error."""
    context["script_files"] = [
        script
        for script in context.get("script_files", [])
        if "thebe" not in f"{script.filename} {script.attributes}".lower()
    ]

"""From notebooks to the HTML site. Private."""

import base64
from pathlib import Path
from typing import Any
from urllib.parse import quote

from bs4 import BeautifulSoup

from wordgeom.book.page import NARROW
from wordgeom.site import citations, search

_DOWNLOADS = ("files", "_sources")


def setup(app: Any) -> dict[str, bool]:
    """Register the Sphinx extension, so the site needs no server and search defines terms."""
    app.connect("html-page-context", _drop_thebe, priority=900)
    app.connect("html-page-context", _offer_narrow_figures)
    app.connect("html-page-context", search.give_definitions)
    app.connect("source-read", citations.link_in_notebook)
    app.connect("builder-inited", search.leave_hidden_code_out)
    app.connect("build-finished", _write_downloads_as_scripts)
    return {"parallel_read_safe": True}


def _drop_thebe(app: Any, page: str, template: str, context: dict[str, Any], tree: Any) -> None:
    """Remove Thebe, which Jupyter Book loads even when it is off, with a CDN address."""
    context["script_files"] = [
        script
        for script in context.get("script_files", [])
        if "thebe" not in f"{script.filename} {script.attributes}".lower()
    ]


def _offer_narrow_figures(
    app: Any, page: str, template: str, context: dict[str, Any], tree: Any
) -> None:
    """Let a phone's browser take each figure's stacked drawing in place of the wide one."""
    if not page.startswith("notebooks/"):
        return
    body = BeautifulSoup(context["body"], "html.parser")
    for link in body.select("p.downloads a[href$='.svg']"):
        folder, _, name = str(link["href"]).rpartition("/")
        narrow = {"media": "(max-width: 600px)", "srcset": quote(f"{folder}/{NARROW}/{name}")}
        if image := link.find_previous("img"):
            image.wrap(body.new_tag("picture")).insert(0, body.new_tag("source", attrs=narrow))
    context["body"] = str(body)


def _write_downloads_as_scripts(app: Any, failure: Exception | None) -> None:
    """Wrap each download in a script.

    A page that is opened from disk can read no file but a script. `book.js` loads these.
    """
    site = Path(app.outdir)
    for file in (path for name in _DOWNLOADS for path in (site / name).rglob("*")):
        if file.is_file() and file.parent.name != NARROW:
            script = site / "_static" / "downloads" / f"{file.relative_to(site)}.js"
            script.parent.mkdir(parents=True, exist_ok=True)
            content = base64.b64encode(file.read_bytes())
            script.write_bytes(b'document.currentScript.content = "%s";' % content)

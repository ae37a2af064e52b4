"""From notebooks to the HTML site. Private."""

import base64
import json
import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from docutils import nodes

_DOWNLOADS = ("files", "_sources")
_GLOSSARY = "book/glossary"


def setup(app: Any) -> dict[str, bool]:
    """Register the Sphinx extension, so the site needs no server and search defines terms."""
    app.connect("html-page-context", _drop_thebe, priority=900)
    app.connect("html-page-context", _give_search_the_glossary)
    app.connect("build-finished", _write_downloads_as_scripts)
    return {"parallel_read_safe": True}


def _drop_thebe(app: Any, page: str, template: str, context: dict[str, Any], tree: Any) -> None:
    """Remove Thebe, which Jupyter Book loads even when it is off, with a CDN address."""
    context["script_files"] = [
        script
        for script in context.get("script_files", [])
        if "thebe" not in f"{script.filename} {script.attributes}".lower()
    ]


def _give_search_the_glossary(app: Any, page: str, *_: Any) -> None:
    if page == "search" and _GLOSSARY in app.env.found_docs:
        entries = list(_definitions(app.env.get_and_resolve_doctree(_GLOSSARY, app.builder)))
        app.add_js_file(None, body=f"const GLOSSARY = {json.dumps(entries)};")
        app.add_js_file("search.js")


def _definitions(glossary: Any) -> Iterator[dict[str, Any]]:
    """Read the glossary's entries. A word in italics is one more name of its entry."""
    for item in glossary.findall(nodes.definition_list_item):
        term, definition = item.children
        links = [link.get("refuri", "") for link in definition.findall(nodes.reference)]
        yield {
            "names": [part.astext() for part in (term, *definition.findall(nodes.emphasis))],
            "anchor": term["ids"][0],
            "text": definition.astext(),
            "pages": [posixpath.normpath(f"book/{link.partition('.html')[0]}") for link in links],
        }


def _write_downloads_as_scripts(app: Any, failure: Exception | None) -> None:
    """Wrap each download in a script.

    A page that is opened from disk can read no file but a script. `book.js` loads these.
    """
    site = Path(app.outdir)
    for file in (path for name in _DOWNLOADS for path in (site / name).rglob("*")):
        if file.is_file():
            script = site / "_static" / "downloads" / f"{file.relative_to(site)}.js"
            script.parent.mkdir(parents=True, exist_ok=True)
            content = base64.b64encode(file.read_bytes())
            script.write_bytes(b'document.currentScript.content = "%s";' % content)

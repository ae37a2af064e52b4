"""What the search page knows besides Sphinx's index: definitions, and which code is hidden."""

import json
import posixpath
from collections.abc import Iterator
from typing import Any

from docutils import nodes
from sphinx import addnodes

_GLOSSARY = "book/glossary"
_REFERENCE = "book/manual/python_api"


def give_definitions(app: Any, page: str, *_: Any) -> None:
    """Hand the glossary's terms and the public names to `search.js`."""
    if page == "search" and _GLOSSARY in app.env.found_docs:
        glossary = app.env.get_and_resolve_doctree(_GLOSSARY, app.builder)
        reference = app.env.get_and_resolve_doctree(_REFERENCE, app.builder)
        entries = [*_terms(glossary), *_public_names(reference)]
        app.add_js_file(None, body=f"const DEFINITIONS = {json.dumps(entries)};")
        app.add_js_file("search.js")


def _terms(glossary: Any) -> Iterator[dict[str, Any]]:
    """Read the glossary's entries. A word in italics is one more name of its entry.

    `pages` are those that it links to and then its own, each with an anchor. They lead the hits.
    """
    for item in glossary.findall(nodes.definition_list_item):
        term, definition = item.children
        links = [link.get("refuri", "") for link in definition.findall(nodes.reference)]
        pages = [posixpath.normpath(f"book/{link.partition('.html')[0]}") for link in links]
        taught = [(page, "") for page in pages if page != "book/references"]
        anchor = f"#{term['ids'][0]}"
        yield {
            "names": [part.astext() for part in (term, *definition.findall(nodes.emphasis))],
            "address": f"{_GLOSSARY}.html{anchor}",
            "text": definition.astext(),
            "pages": [*taught, (_GLOSSARY, anchor)],
        }


def _public_names(reference: Any) -> Iterator[dict[str, Any]]:
    """Read the reference's entries, of which each public name has one."""
    for entry in reference.findall(addnodes.desc):
        signature, *_, content = entry.children
        if not isinstance(entry.parent, addnodes.desc_content):  # a method is found by its class
            name = signature["ids"][0]
            yield {
                "names": [name.replace("wordgeom", "wg"), name, name.removeprefix("wordgeom.")],
                "address": f"{_REFERENCE}.html#{name}",
                "text": content.next_node(nodes.paragraph).astext(),
                "pages": [(_REFERENCE, f"#{name}")],
            }


def leave_hidden_code_out(app: Any) -> None:
    """Keep the code that a page folds away out of the index."""
    index_page = app.builder.index_page

    def without_hidden_code(page: str, tree: Any, title: str) -> None:
        tree = tree.deepcopy()
        for part in list(tree.findall(nodes.container)):
            if "tag_hide-input" in part["classes"]:
                for code in list(part.findall(nodes.literal_block)):
                    code.parent.remove(code)
        index_page(page, tree, title)

    app.builder.index_page = without_hidden_code

"""The chapters use only public names, and show the cells that make their points."""

import ast
from importlib import import_module
from types import ModuleType

import matplotlib
import pytest

import wordgeom
from cells import code_cells, run_cell, tags
from wordgeom.book import chapter as current
from wordgeom.site.render import REPORT, chapters

PUBLIC = {"wordgeom", "wordgeom.metrics", "wordgeom.book"}


@pytest.mark.parametrize("chapter", [REPORT, *chapters()])
def test_a_chapter_uses_only_public_names(chapter):
    nodes = [node for cell in code_cells(chapter) for node in ast.walk(ast.parse(cell.source))]
    modules = {"wg": wordgeom}
    for node in nodes:
        if isinstance(node, ast.Import):
            assert not [a.name for a in node.names if a.name.startswith("wordgeom.")]
        if isinstance(node, ast.ImportFrom) and node.module.startswith("wordgeom"):
            assert node.module in PUBLIC
            module = import_module(node.module)
            for name in (alias.name for alias in node.names):
                assert name in [*module.__all__, "metrics"]
                if isinstance(getattr(module, name), ModuleType):
                    modules[name] = getattr(module, name)
    for node in filter(lambda node: isinstance(node, ast.Attribute), nodes):
        assert not node.attr.startswith("_") or node.attr in ("_asdict", "_replace", "__getitem__")
        if module := modules.get(getattr(node.value, "id", None)):
            assert node.attr in module.__all__, ast.unparse(node)


@pytest.mark.parametrize("chapter", [REPORT, *chapters()])
def test_no_visible_cell_is_long(chapter):
    hidden = {"hide-input", "remove-input"}
    lengths = [len(c.source.splitlines()) for c in code_cells(chapter) if not hidden & tags(c)]
    assert max(lengths) <= 44


@pytest.mark.parametrize("chapter", chapters()[:-1])  # the front page makes no point of its own
def test_the_cell_that_makes_the_point_works_in_a_new_notebook(chapter, monkeypatch):
    cells, shown = [c for c in code_cells(chapter) if "standalone" in tags(c)], []
    monkeypatch.setattr("wordgeom.book.page.display", shown.append)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    matplotlib.get_backend()  # which is settled on first use
    before = matplotlib.rcParams.copy()
    assert cells
    for cell in cells:
        assert not tags(cell) & {"hide-input", "remove-input"}
        names, last = run_cell(cell.source, {}), ast.parse(cell.source).body[-1].value
        assert shown or eval(ast.unparse(last), names) is not None
    assert matplotlib.rcParams == before


def test_a_parameter_that_does_not_apply_is_named(monkeypatch):
    shown = []
    monkeypatch.setattr("wordgeom.book.page.display", shown.append)
    given = {"models": ["a/b"], "vectors": ["v.txt"], "corpus": "sample", "quick": False}
    current.begin("toy", applies=["vectors"], **given)
    assert "This page does not use your models or corpus." in shown.pop().data
    current.begin("toy", applies=["models", "vectors", "corpus"], **given)
    assert shown == []

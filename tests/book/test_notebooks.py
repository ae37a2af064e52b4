"""The notebooks read well as source, and use few names of our own, all of them public."""

import ast
import re
from importlib import import_module
from types import ModuleType

import matplotlib
import nbformat
import pytest

import wordgeom
from cells import code_cells, tags
from wordgeom.book import chapter as current
from wordgeom.book import draw
from wordgeom.book.model_names import BERT, STAND_INS
from wordgeom.book.parameters import Parameters
from wordgeom.site.notebooks import listed, notice_of_use, prepared
from wordgeom.site.prose import mismatch
from wordgeom.site.render import REPORT, chapters, notebook_of

PUBLIC = {"wordgeom", "wordgeom.metrics", "wordgeom.book"}
PYTHONS_OWN = {"_asdict", "_replace", "__getitem__", "__name__"}  # public, despite the underscore
FOLDED = {"hide-input", "remove-input", "check"}
each_notebook = pytest.mark.parametrize("chapter", [REPORT, *chapters()])


def nodes_of(cells):
    return [node for cell in cells for node in ast.walk(ast.parse(cell.source))]


@each_notebook
def test_a_chapter_uses_only_public_names(chapter):
    nodes = nodes_of(code_cells(chapter))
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
        assert not node.attr.startswith("_") or node.attr in PYTHONS_OWN
        if module := modules.get(getattr(node.value, "id", None)):
            assert node.attr in module.__all__, ast.unparse(node)


def test_the_book_offers_under_sixty_names_and_uses_each():
    offered = [f"chapter.{name}" for name in dir(current) if not name.startswith("_")]
    for name in wordgeom.book.__all__:
        inside = getattr(getattr(wordgeom.book, name), "__all__", [])
        offered += [name, *(f"{name}.{inner}" for inner in inside)]
    code = "\n".join(cell.source for name in [REPORT, *chapters()] for cell in code_cells(name))
    assert len(offered) < 60
    assert [name for name in offered if name not in code] == []


@each_notebook
def test_plumbing_is_folded_and_no_other_cell_is_long(chapter):
    for cell in code_cells(chapter):
        is_folded = cell.metadata.get("jupyter", {}).get("source_hidden", False)
        assert is_folded == bool(tags(cell) & {*FOLDED, "remove-cell"})
        assert is_folded or len(cell.source.splitlines()) <= 44
        assert ("check" in tags(cell)) == ("@chapter.check" in cell.source)


@each_notebook
def test_a_notebook_uses_each_parameter_that_it_lists(chapter):
    used = nodes_of(cell for cell in code_cells(chapter) if "parameters" not in tags(cell))
    names = listed(notebook_of(chapter))
    assert set(names) <= {node.id for node in used if isinstance(node, ast.Name)}
    assert set(nbformat.read(notebook_of(chapter), 4).metadata.get("quick", {})) <= set(names)


@pytest.mark.parametrize("chapter", [REPORT, *chapters()[:-1]])  # the front page runs nothing
def test_a_notebook_says_how_long_it_takes(chapter):
    assert "**To run it**" in nbformat.read(notebook_of(chapter), 4).cells[0].source


@each_notebook
def test_a_caption_holds_no_unchecked_decimal(chapter):
    for cell in code_cells(chapter):
        caption = cell.metadata.get("mystnb", {}).get("figure", {}).get("caption", "")
        assert mismatch(re.sub(r"\d+%|\d+,\d{3}", "", caption), []) == "", caption


def test_a_quick_build_is_parameters_and_cells_left_out():
    path = notebook_of("self_similarity")
    given = Parameters.of(["a/b"], options={"pooling": "first"}, vectors=["v.txt"])
    whole, values = prepared(path, given, quick=False)
    assert values == {"models": ["a/b"], "options": {"pooling": "first"}}
    short, values = prepared(path, given, quick=True)
    assert values["options"] == {"max_sentences": 500, "pooling": "first"}
    assert (values["BERT"], values["tagged_sentences"]) == (STAND_INS[BERT], 300)
    assert short.cells == [cell for cell in whole.cells if "full-size" not in tags(cell)]
    assert len(short.cells) < len(whole.cells)


def test_options_for_a_file_of_vectors_measure_no_model_again():
    given = Parameters.of(vectors=["v.txt"], options={"encoding": "cp1252"})
    assert prepared(notebook_of("self_similarity"), given, quick=False)[1] == {}


def test_a_page_says_which_parameters_it_used():
    given = Parameters.of(["a/b"], "sample", vectors=["v.txt"])
    notice = notice_of_use(notebook_of("relation_similarity"), given)
    assert "use your vectors. " in notice
    assert "does not use your models or corpus." in notice


def test_options_about_the_readers_model_leave_the_books_alone():
    given = "{revision: v2, layers: [20], device: cpu}"
    with matplotlib.rc_context():
        models, options = current.begin("toy", models="a/b", options=given)
    assert models == ["a/b"]
    assert "key" in current.measure(BERT, "sample", **options).run


def test_begin_gives_back_checked_parameters_in_their_order_and_refuses_others():
    with matplotlib.rc_context():
        given = current.begin("toy", options="{pooling: first}", corpus="sample", vectors="v.txt")
    assert given == ({"pooling": "first"}, "sample", ["v.txt"])
    with pytest.raises(wordgeom.WordgeomError, match="no parameter 'model'; did you mean 'models'"):
        current.begin("toy", model="a/b")


@pytest.mark.parametrize(("given", "read"), [({}, "sts"), ({"corpus": "stsb-de"}, "stsb-de")])
def test_in_a_build_the_report_reads_the_chapters_corpus(given, read, monkeypatch, tmp_path):
    def stop(jobs, *_, **__):
        raise RuntimeError({job.name: job.parameters.get("corpus") for job in jobs})

    module = import_module("wordgeom.site.build")
    monkeypatch.setattr(module, "execute_all", stop)
    for needs_the_model in ("resolve", "_measure_ahead"):
        monkeypatch.setattr(module, needs_the_model, lambda *_: None)
    with pytest.raises(RuntimeError) as stopped:
        wordgeom.build(tmp_path / "site", models="a/b", only=[REPORT, "count_vectors"], **given)
    # A chapter that counts keeps its own default.
    assert stopped.value.args[0] == {REPORT: read, "count_vectors": given.get("corpus")}


def test_each_model_has_a_label_of_its_own_without_its_folders():
    models = ["/home/me/a/final", "/home/me/b/final", "./BERT", BERT]
    with matplotlib.rc_context():
        current.begin("toy", models=models)
    assert list(map(draw.label, models)) == ["final", "final (2)", "BERT (2)", "BERT"]
    assert len({draw.style(model)["color"] for model in models}) == 4

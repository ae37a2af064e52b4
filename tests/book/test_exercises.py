"""Each chapter of the core path states its aims, and ends with an exercise that checks itself."""

import ast
import re
import subprocess
import sys

import nbformat
import pytest
import yaml

from cells import code_cells, run_cell, tags
from wordgeom.storage.paths import book_sources

CORE = yaml.safe_load((book_sources() / "_toc.yml").read_text())["parts"][0]["chapters"]


def said_by(source, function, monkeypatch):
    """Run the exercise with this function in the place of its empty one."""
    shown, tree = [], ast.parse(source)
    monkeypatch.setattr("wordgeom.book.page.display", shown.append)
    if function:
        (new,) = ast.parse(function).body
        tree.body = [new if getattr(node, "name", "") == new.name else node for node in tree.body]
    run_cell(ast.unparse(tree), {})
    return repr(shown[0])


@pytest.mark.parametrize("page", [entry["file"] for entry in CORE])
def test_the_exercise_takes_its_solution_and_nothing_else(page, monkeypatch):
    first, *_, asked, exercise, last = nbformat.read(book_sources() / f"{page}.ipynb", 4).cells
    assert "You will learn" in first.source
    assert "copy it into a file" in asked.source
    assert "exercise" in tags(exercise)
    solution = re.search("```python\n(.*?)```", last.source, re.DOTALL)[1]
    wrong = f"{solution.splitlines()[0]}\n    return 7"
    assert said_by(exercise.source, None, monkeypatch).startswith("Not answered")
    assert said_by(exercise.source, wrong, monkeypatch).startswith("Not yet")
    assert said_by(exercise.source, solution, monkeypatch) == "Right."


def test_the_probes_exercise_tells_the_nearest_mean_from_the_largest_dot_product(monkeypatch):
    by_dot_product = """def nearest_mean(train, labels, test):
    means = torch.stack([train[labels == label].mean(dim=0) for label in (0, 1)])
    return (test @ means.T).argmax(dim=1)"""
    exercise = code_cells("layer_probes")[-1].source
    assert said_by(exercise, by_dot_product, monkeypatch).startswith("Not yet")


@pytest.mark.slow
def test_an_exercise_that_is_copied_into_a_file_answers_in_words(tmp_path):
    (tmp_path / "exercise.py").write_text(code_cells("self_similarity")[-1].source, "utf-8")
    said = subprocess.check_output([sys.executable, tmp_path / "exercise.py"], text=True)
    assert said == "Not answered yet: your function returns nothing.\n"

import re

import pytest
from matplotlib import pyplot

import wordgeom as wg
from wordgeom.paths import book_sources

pytestmark = pytest.mark.slow


def test_the_readmes_python_takes_a_model_in_memory_to_vectors_and_a_plot(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = (book_sources() / "README.md").read_text()
    exec(re.search(r"```python\n(.*?)```", text, re.S)[1], names := {})
    pyplot.close("all")
    assert names["bank"].shape == (2, 7, 768)
    assert len(names["ax"].get_lines()[0].get_xdata()) == 7


def test_the_manual_measures_a_module_sub_layers_and_a_memory_map(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = (book_sources() / "book" / "manual" / "any_model.md").read_text()
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.S)), names := {})
    assert names["mlps"].layers["layer"].tolist() == list(range(6))
    direct = wg.measure(names["recurrent"], names["sentences"]).layers["self_sim"]
    assert direct[0] == pytest.approx(1, abs=0.1)
    assert names["result"].layers["self_sim"].tolist() == pytest.approx(direct.tolist(), abs=1e-5)

import re

import pytest
from matplotlib import pyplot

from wordgeom.paths import book_sources

pytestmark = pytest.mark.slow


def test_the_readmes_python_takes_a_model_in_memory_to_vectors_and_a_plot(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = (book_sources() / "README.md").read_text()
    exec(re.search(r"```python\n(.*?)```", text, re.S)[1], names := {})
    pyplot.close("all")
    assert names["bank"].shape == (2, 7, 768)
    assert len(names["ax"].get_lines()[0].get_xdata()) == 7

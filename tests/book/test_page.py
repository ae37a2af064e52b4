"""What a page shows of a table."""

import pandas as pd

from wordgeom.book import page, show_table
from wordgeom.book.page import Markup


def test_markup_stays_html_in_a_frame_and_text_stays_text(monkeypatch):
    shown = []
    monkeypatch.setattr(page, "display", shown.append)
    show_table(pd.DataFrame({"a": [Markup("<b>x</b>")], "b": ["<b>y</b>"]}).infer_objects())
    assert "<td><b>x</b></td><td>&lt;b&gt;y&lt;/b&gt;</td>" in shown[0]._repr_html_()

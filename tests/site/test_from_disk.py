"""A new reader's steps in a site that is opened from disk, on a phone and on a laptop."""

import re
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

import pandas as pd
import pytest
from playwright.sync_api import expect

import wordgeom as wg
from browsing import DESKTOP, PHONE, SITE, open_page, watched_page
from wordgeom.book import mikolov
from wordgeom.book.stored_results import stored_results
from wordgeom.site.render import chapters

pytestmark = pytest.mark.browser
EXPLORER = "notebooks/word_explorer.html"


@pytest.fixture(params=[PHONE, DESKTOP], ids=["phone", "laptop"])
def page(browsing, request):
    page, faults = watched_page(
        browsing[0], f"{SITE.as_uri()}/", viewport=request.param, reduced_motion="reduce"
    )
    yield page
    page.context.close()
    assert faults == []


def hits(page, asked):
    page.goto(f"search.html?q={quote(asked)}")
    expect(page.locator(".search-summary")).to_contain_text("found")
    return page.locator("ul.search li > a")


def width_in_points(drawing):
    return float(re.search(r'width="([\d.]+)pt', drawing.read_text(encoding="utf-8"))[1])


def downloaded(page, file):
    link = page.locator(f"a[href$='{file}']")
    if not link.is_visible():
        page.locator(".dropdown-download-buttons > button").click()
    with page.expect_download() as saving:
        link.click()
    assert saving.value.suggested_filename == (SITE / file).name
    return saving.value.path()


@pytest.mark.parametrize(
    ("asked", "address"),
    [
        ("scoreboard", "book/scoreboard.html"),
        ("method", "book/manual/method.html"),
        ("differences", "book/differences.html"),
        ("wg.measure", "book/manual/python_api.html#wordgeom.measure"),
    ],
)
def test_a_page_that_is_asked_for_by_name_comes_first(page, asked, address):
    expect(hits(page, asked).first).to_have_attribute("href", address)


@pytest.mark.parametrize(
    ("asked", "term", "taught_in"),
    [
        ("5%", "Less than 5%", "five_percent"),
        ("contextual", "Contextual vector", "tokens_and_layers"),
        ("static vector", "Static vector", "count_vectors"),
        ("MSR", "MSR", "rnnlm_analogies"),
    ],
)
def test_a_term_gets_its_own_card_and_hits(page, asked, term, taught_in):
    expect(hits(page, asked).first).to_have_attribute("href", f"notebooks/{taught_in}.html")
    expect(page.locator("p.definition .term")).to_have_text(term)


@pytest.mark.parametrize("path", ["notebooks/rnnlm.html", "book/manual/your_model.html"])
def test_every_line_of_code_is_whole(page, path):
    open_page(page, path)
    page.evaluate("document.querySelectorAll('article details').forEach((d) => (d.open = true))")
    hidden = page.locator("article pre").evaluate_all(
        "(all) => all.map((n) => n.scrollWidth - n.clientWidth)"
    )
    assert hidden
    assert max(hidden) <= 1


def test_a_figure_has_labels_that_can_be_read(page):
    open_page(page, "notebooks/self_similarity.html")
    for image in page.locator("article picture img").all():
        file = unquote(urlsplit(image.evaluate("(n) => n.currentSrc")).path)
        assert ("/narrow/" in file) == (page.viewport_size == PHONE)
        smallest = 8.8  # points: the text of ticks and legends
        assert smallest * image.bounding_box()["width"] / width_in_points(Path(file)) > 9.5


@pytest.mark.parametrize("chapter", chapters())
def test_every_figure_has_a_narrow_drawing(chapter):
    html = (SITE / "notebooks" / f"{chapter}.html").read_text()
    narrow = re.findall(r'srcset="\.\./(files/narrow/[^"]+)"', html)
    assert len(narrow) == html.count("<figure") > 0
    for file in narrow:
        assert width_in_points(SITE / file) < 330


def test_no_rows_name_covers_a_cell_of_the_coverage_table(page):
    open_page(page, "book/manual/method.html")
    rows = page.locator("#do-they-hold tbody tr")
    overlaps = rows.evaluate_all(
        """(all) => all.map((row) => row.querySelector("code").getBoundingClientRect().right
             - row.cells[1].getBoundingClientRect().left)"""
    )
    assert len(overlaps) > 10
    assert max(overlaps) <= 0


def test_back_gives_the_word_before_even_if_it_starts_the_next(page):
    open_page(page, EXPLORER)
    tool = page.locator(".word_search")
    for word in ("the", "they"):
        tool.get_by_label("Word", exact=True).fill(word)
        expect(page).to_have_url(re.compile(f"word={word}#"))
    page.go_back()
    expect(tool.locator(".heading strong")).to_have_text("the")


def test_the_senses_tool_keeps_its_sentence_and_its_place(page):
    open_page(page, EXPLORER)
    tool = page.locator(".word_paths")
    tool.locator(".plot .mark").last.click(force=True)
    chosen = tool.locator(".readout").inner_text()
    expect(page).to_have_url(re.compile("sentence="))
    tool.get_by_role("combobox").last.select_option("GPT-2")
    expect(page).to_have_url(re.compile("model=GPT-2"))
    shared = page.url

    def open_shared():
        page.goto("about:blank")
        open_page(page, shared)

    for act in (lambda: None), page.go_back, open_shared:
        act()
        expect(tool.locator(".readout")).to_have_text(chosen)
        expect(tool.locator(".plot")).to_be_in_viewport(ratio=0.5)


def test_an_adjusted_value_is_rounded_once(page):
    open_page(page, EXPLORER)
    tool = page.locator(".word_search")
    tool.get_by_label("Subtract what random words score").check()
    run = wg.read_result(stored_results() / "geometry/gpt2/sts/standard")
    own = run.words[run.words["word"] == "bank"].set_index("layer")["self_sim"]
    labels = tool.locator("[aria-label^='bank in GPT-2'][aria-label*='SelfSim']").evaluate_all(
        "(all) => all.map((n) => n.ariaLabel)"
    )
    shown = [float(label.split()[-1].replace("−", "-")) for label in labels]
    assert shown == pytest.approx(list(own - run.layers["random_cosine"]), abs=0.0051)


def test_a_chapters_files_are_saved_as_they_are(page):
    open_page(page, "notebooks/self_similarity.html")
    files = [f"files/self_similarity.{kind}" for kind in ("svg", "pdf", "png", "csv")]
    for file in [*files, "_sources/notebooks/self_similarity.ipynb"]:
        assert downloaded(page, file).read_bytes() == (SITE / file).read_bytes()


def test_the_scoreboards_source_holds_its_tables(page):
    open_page(page, "book/scoreboard.html")
    source = downloaded(page, "_sources/book/scoreboard.md").read_text(encoding="utf-8")
    assert "{{" not in source
    assert source.count('class="verdict') == page.locator("article .verdict").count() > 0


def test_the_analogy_figures_totals_hold_the_best_score(page):
    open_page(page, "notebooks/rnnlm_analogies.html")
    table = pd.read_csv(downloaded(page, "files/analogy_sizes.csv"))
    ours = table.query("category == 'all' and source == 'measured here'")
    assert ours["value"].max() == pytest.approx(mikolov.longest_run()["value"])

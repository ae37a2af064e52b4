"""The site that `make book` built, as a reader's browser shows it."""

import re
from functools import cache
from urllib.parse import unquote, urlsplit

import pandas as pd
import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from browsing import DESKTOP, PHONE, SITE, open_page
from wordgeom.site.render import chapters
from wordgeom.storage.paths import book_sources

pytestmark = pytest.mark.browser
CONTENTS = (book_sources() / "_toc.yml").read_text()
PAGES = [f"{name}.html" for name in re.findall(r"(?:file|root): (\S+)", CONTENTS)]
FRONT = "notebooks/overview.html"

# Tables may scroll in their own frame. Nothing else may pass the page's edge.
OVERFLOWING = """() => {
  const frames =
    "svg, div.results, .pst-scrollable-table-container, mjx-assistive-mml";
  const edge = document.querySelector("article.bd-article").getBoundingClientRect().right;
  const wide = [...document.querySelectorAll("article *")].filter(
    (node) => !node.parentNode.closest(frames) && !node.closest("mjx-assistive-mml")
      && node.getBoundingClientRect().right > edge + 1);
  const whole = document.documentElement.scrollWidth > innerWidth ? ["the page"] : [];
  return [...whole, ...wide.map((node) => node.outerHTML.slice(0, 120))];
}"""


@cache
def parsed(path):
    return BeautifulSoup(path.read_text(), "html.parser")


@pytest.mark.parametrize("path", PAGES)
def test_a_page_is_typeset_and_fits_a_phone(page, path):
    page.set_viewport_size(PHONE)
    open_page(page, path)
    page.evaluate("document.querySelectorAll('article details').forEach((d) => (d.open = true))")
    assert page.locator("article .math mjx-container").count() == len(
        parsed(SITE / path).select("article .math")
    )
    assert page.locator("mjx-merror, mjx-container [style*='color: red']").count() == 0
    images = page.locator("article img")
    assert (
        images.evaluate_all("(all) => all.filter((i) => !i.naturalWidth).map((i) => i.src)") == []
    )
    assert page.evaluate(OVERFLOWING) == []


def test_a_wide_equation_would_be_noticed(page):
    page.set_viewport_size(PHONE)
    open_page(page, "notebooks/self_similarity.html")
    page.locator("article div.math mjx-math").first.evaluate("(n) => (n.style.width = '500px')")
    assert page.evaluate(OVERFLOWING)


@pytest.mark.parametrize("path", PAGES)
def test_every_link_within_the_site_leads_somewhere(path):
    links = [urlsplit(anchor["href"]) for anchor in parsed(SITE / path).select("a[href]")]
    assert len(links) > len(PAGES)
    for link in (link for link in links if not link.scheme):
        target = (SITE / path).parent / unquote(link.path) if link.path else SITE / path
        assert target.is_file(), link.geturl()
        if link.fragment:
            assert parsed(target.resolve()).find(id=unquote(link.fragment)), link.geturl()


@pytest.mark.parametrize("chapter", chapters())
def test_figures_are_described_and_their_data_and_notebook_can_be_downloaded(chapter):
    article = parsed(SITE / "notebooks" / f"{chapter}.html")
    assert article.select(f"a[href$='{chapter}.ipynb']")
    images = article.select("article img:not(noscript img)")
    assert images
    for image in images:
        figure = image.find_parent("figure")
        assert len(image["alt"].split()) > 5
        assert figure.select_one(".caption-number").text.startswith("Fig.")
        offered = figure.find_next("p", class_="downloads").text
        assert "CSV" in offered or image["alt"].startswith("A diagram"), image["alt"]


def test_each_answer_on_a_number_follows_from_the_gaps_that_are_offered():
    answers = pd.read_csv(SITE / "files" / "conclusions.csv").set_index("claim")
    gaps = pd.read_csv(SITE / "files" / "gaps.csv")
    assert set(answers["paper"]) == {"Ethayarajh", "Mikolov", "Jawahar"}
    within = (gaps["ours"] - gaps["theirs"]).abs() <= gaps["margin"]
    share = within.groupby([gaps["claim"], gaps["series"]]).all().groupby("claim").mean()
    expected = share.map({0: "no", 1: "yes"}).fillna("partly")
    given = answers.loc[answers["reproduces"] != "no number to compare", "reproduces"]
    assert given.to_dict() == expected.to_dict()


def test_the_scoreboard_is_short_and_each_claim_has_its_evidence_and_two_answers(page):
    rows = parsed(SITE / "book/scoreboard.html").select("article tbody tr")
    assert len(rows) == len(pd.read_csv(SITE / "files" / "conclusions.csv")) == 11
    for row in rows:
        assert row.select_one("td a")["href"].startswith("../notebooks/")
        assert len(row.select(".verdict")) == 2
    page.set_viewport_size({"width": 1440, "height": 900})
    open_page(page, "book/scoreboard.html")
    assert page.locator("article.bd-article").bounding_box()["height"] < 2.3 * 900


def test_the_sites_address_opens_the_front_page(page):
    page.goto("")
    expect(page.locator("article h1")).to_contain_text("The Geometry of Words")


@pytest.mark.parametrize("path", ["notebooks/static_benchmarks.html", "book/manual/method.html"])
def test_a_wide_table_says_so_and_keeps_its_first_column(page, path):
    page.set_viewport_size(PHONE)
    open_page(page, path)
    frames = page.locator("div.results, .pst-scrollable-table-container").all()
    wide = [frame for frame in frames if frame.evaluate("(n) => n.scrollWidth > n.clientWidth + 1")]
    assert wide
    for frame in wide:
        assert "More columns" in frame.evaluate("(n) => getComputedStyle(n, '::before').content")
        frame.evaluate("(n) => (n.scrollLeft = 1000)")
        assert frame.locator("tbody td").first.bounding_box()["x"] >= frame.bounding_box()["x"] - 1


def test_the_phones_contents_close_on_the_section_that_was_chosen(page):
    page.set_viewport_size(PHONE)
    open_page(page, "notebooks/self_similarity.html")
    page.locator("button.secondary-toggle:visible").click()
    page.locator("dialog a[href='#the-measure']").click()
    expect(page.locator("dialog[open]")).to_have_count(0)
    expect(page.locator("#the-measure > h2")).to_be_in_viewport()


@pytest.mark.parametrize("size", [DESKTOP, PHONE])
def test_each_button_above_a_page_shows_that_it_has_the_focus(page, size):
    page.set_viewport_size(size)
    open_page(page, "notebooks/self_similarity.html")
    page.keyboard.press("Tab")
    buttons = page.locator(".bd-header-article button:visible").all()
    assert len(buttons) > 2
    for button in buttons:
        button.focus()
        expect(button).to_have_css("outline-style", "solid")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("rnnlm_scaling.html#the-long-runs", "tuning.html#the-long-runs"),
        ("missing_verbs.html#does-speech-help", "tuning.html#does-speech-help"),
        ("better_static_vectors.html#the-measure", "static_benchmarks.html#the-measure"),
    ],
)
def test_an_old_address_leads_to_its_section(page, old, new):
    page.goto(f"notebooks/{old}")
    expect(page).to_have_url(re.compile(f"{new}$"))
    expect(page.locator(":target > :is(h2, h3)").first).to_be_visible()


def test_the_phone_menu_opens_and_leads_to_a_chapter(page):
    page.set_viewport_size(PHONE)
    open_page(page, FRONT)
    link = page.locator(".bd-docs-nav a", has_text="Self-similarity")
    expect(link).not_to_be_in_viewport()
    page.locator("button.primary-toggle:visible").click()
    assert link.bounding_box()["height"] >= 44
    link.click()
    expect(page.locator("article h1")).to_contain_text("Self-similarity")

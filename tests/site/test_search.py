"""The built site's search page."""

import re

import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from browsing import SITE, open_page

pytestmark = pytest.mark.browser


def glossary():
    return BeautifulSoup((SITE / "book/glossary.html").read_text(), "html.parser")


def searched(page, asked):
    page.goto(f"search.html?q={asked}")
    expect(page.locator("#search-results h2")).to_have_text("Search Results")


@pytest.mark.parametrize(
    ("asked", "term", "taught_in"),
    [
        ("anisotropy", "Anisotropic", "random_word_similarity"),
        ("self-similarity", "SelfSim", "self_similarity"),
        ("Probes", "Probe", "layer_probes"),
        ("negative sampling", "Negative sampling", "predictive_vectors"),
        ("distributional hypothesis", "Distributional hypothesis", "count_vectors"),
        ("singular value decomposition", "SVD", "count_vectors"),
        ("MaxDiff", "MaxDiff", "relation_similarity"),
        ("SemEval", "SemEval", "relation_similarity"),
        ("BATS", "BATS", "tuning"),
    ],
)
def test_search_gives_a_definition_first_and_then_its_chapter(page, asked, term, taught_in):
    page.goto(f"search.html?q={asked}")
    expect(page.locator("p.definition .term")).to_have_text(term)
    target = page.locator("p.definition .term").get_attribute("href").partition("#")[2]
    assert glossary().find(id=target).text.startswith(term)
    first = page.locator("ul.search a:not([href*='glossary'])").first
    expect(first).to_have_attribute("href", re.compile(f"notebooks/{taught_in}.html"))


@pytest.mark.parametrize(
    ("asked", "address"),
    [
        ("isotropy", "notebooks/random_word_similarity.html"),
        ("compare_corpora", "book/manual/python_api.html#wordgeom.compare_corpora"),
    ],
)
def test_a_word_that_the_index_lacks_still_leads_to_its_page(page, asked, address):
    searched(page, asked)
    expect(page.locator("ul.search li > a").first).to_have_attribute("href", address)


def test_every_term_of_the_glossary_finds_itself(page):
    terms = [dt.find(string=True) for dt in glossary().select("dl dt")]
    assert len(terms) > 50
    for term in terms:
        page.goto(f"search.html?q={term}", wait_until="domcontentloaded")
        assert page.locator("p.definition .term").inner_text() == term


@pytest.mark.parametrize("asked", ["constructor", "__proto__", "valueOf"])
def test_a_name_that_javascript_knows_is_only_a_word(page, asked):
    searched(page, asked)
    expect(page.locator(".search-summary")).to_contain_text(re.compile("found|did not match"))


def test_hidden_code_is_neither_found_nor_quoted(page):
    assert "score_baselines" in (SITE / "notebooks/relation_similarity.html").read_text()
    searched(page, "score_baselines")
    expect(page.locator("ul.search li")).to_have_count(0)
    searched(page, "MaxDiff")
    excerpt = page.locator("ul.search li:has(a[href*='relation_similarity']) .context").first
    expect(excerpt).to_contain_text("MaxDiff")
    assert "MEASURES" not in excerpt.inner_text()


def test_search_finds_a_chapter(page):
    open_page(page, "notebooks/overview.html")
    page.locator(".search-button-field:visible").click()
    page.keyboard.type("IsoScore")
    page.keyboard.press("Enter")
    page.locator("ul.search a", has_text="What moves the figures").first.click()
    expect(page.locator("article h1")).to_contain_text("What moves the figures")

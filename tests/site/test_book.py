"""The real chapters, built with a reader's model and corpus."""

import html
import json
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
import transformers
from bs4 import BeautifulSoup
from matplotlib.text import Text

import tiny
import wordgeom
from cells import code_cells, run_cell
from figures import missing_series, undrawn_models
from wordgeom.book import ethayarajh
from wordgeom.book.page import _figure_data
from wordgeom.site.notebooks import listed
from wordgeom.site.render import FRONT, REPORT, chapters, notebook_of
from wordgeom.site.runner import execute
from wordgeom.static.benchmarks import NAMED_BENCHMARKS
from wordgeom.static.vectors import Vectors

pytestmark = [pytest.mark.slow, pytest.mark.data]

MODEL = "<i>$x^{$ {{y}} 모델"
AWKWARD = ["<b>x</b>", "$5", "{{x}}", "=A1+1"]
PRIVATE = "quokkas whisper"
VECTORS = "_<u>$y$ 벡터.txt"
ONE_QUESTION = {"good", "better", "rough", "rougher"}


@pytest.fixture(scope="module")
def site(models, tmp_path_factory):
    root = tmp_path_factory.mktemp("reader")
    lines = [f"{word} {' '.join(AWKWARD)}" for word in tiny.WHOLE_WORDS] + [PRIVATE]
    (root / "말뭉치 *a*.csv").write_text("id;Zeile\n" + "".join(f"1;{line}\n" for line in lines))
    splits = ["tr"] * 4 + ["va", "va", "te", "te"]
    probed = [f"{split}\t{i % 2}\t{PRIVATE} {'cat ' * i}" for i, split in enumerate(splits)]
    (root / "bigram_shift.txt").write_text("\n".join(probed))
    words = sorted(
        NAMED_BENCHMARKS["ws353"].read().words() | {"take", "give", "get", "make"} | ONE_QUESTION
    )
    rows = np.random.default_rng(0).normal(size=(len(words), 12))
    Vectors(words, rows.astype("float32")).save(root / "vectors.txt")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WORDGEOM_CACHE", str(root / "cache"))
        return wordgeom.build(
            root / "site",
            models=[shutil.copytree(models["bpe"], root / MODEL), models["wordpiece"]],
            vectors=(root / "vectors.txt").rename(root / VECTORS),
            corpus=root / "말뭉치 *a*.csv",
            senteval=root,
            column="zeile",
            words="whitespace",
        )


def figures_of(site, chapter):
    """The drawings that a page offers, as text."""
    page = (site / "notebooks" / f"{chapter}.html").read_text()
    return [(site / file).read_text() for file in re.findall(r'"\.\./(files/[^"]+svg)"', page)]


@pytest.mark.parametrize("chapter", sorted({*chapters()} - {"reach", FRONT}))  # see below
def test_the_readers_input_is_in_a_chapters_figures_or_the_page_says_that_it_is_not(site, chapter):
    page = (site / "notebooks" / f"{chapter}.html").read_text()
    for parameter, mark in ("models", "모델"), ("vectors", "벡터"):
        takes = parameter in listed(notebook_of(chapter))
        assert takes != bool(re.search(f"This page does not use your [a-z ]*{parameter}", page))
        is_drawn = any(mark in figure for figure in figures_of(site, chapter))
        assert takes == (is_drawn or json.dumps(mark).strip('"') in page)  # as a widget has it


@pytest.mark.parametrize("name", ["reach", REPORT])
def test_a_page_says_that_a_model_is_too_short_for_its_reach(site, name):
    page = (site / "notebooks" / f"{name}.html").read_text()
    assert re.search(f"{re.escape(html.escape(MODEL))} is [a-z ]+: it cannot read 256 tokens", page)


def test_a_longer_model_is_in_the_map_the_widget_and_the_atlas(write, tmp_path):
    tokenizer, folder = tiny.wordpiece(), tmp_path / MODEL
    config = transformers.BertConfig(vocab_size=len(tokenizer), **tiny.bert_shape(positions=512))
    transformers.BertModel(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    corpus = write(tiny.sentences(600))
    site = wordgeom.build(tmp_path / "site", models=folder, corpus=corpus, only="reach")

    drawn = pd.read_csv(site / "files" / "reach_map.csv").set_index("model").loc[MODEL]
    assert (set(drawn["text"]), set(drawn["layer"])) == ({"your corpus"}, {0, 1, 2})
    assert list(drawn.query("layer == 0")["share"]) == [1] * 8
    assert drawn.query("layer == 2 and window == 0")["share"].item() < 0.99  # it has context
    for name in ("reach_map", "reach_atlas"):
        assert html.escape(MODEL) in (site / "files" / f"{name}.svg").read_text()
    assert json.dumps("모델").strip('"') in (site / "notebooks" / "reach.html").read_text()


def test_curves_that_are_drawn_together_are_on_the_readers_text(site):
    drawn = pd.read_csv(site / "files" / "self_similarity_measured.csv")
    assert set(drawn["model"]) == {"BERT", "GPT-2", MODEL, "wordpiece"}
    assert drawn["corpus"].nunique() == 1
    own = drawn[(drawn["model"] == MODEL) & (drawn["measure"] == "self_sim")]["value"]
    expected = wordgeom.read_result(site / "files" / "run-1").layers["self_sim"]
    assert list(own) == pytest.approx(list(expected), abs=1e-5)


def test_the_report_comes_first_and_has_the_readers_numbers(site):
    front, page = ((site / f"notebooks/{name}.html").read_text() for name in ("overview", REPORT))
    assert front.index('href="report.html"') < front.index('href="../book/scoreboard.html"')
    assert f"We measured {html.escape(MODEL)} (revision" in page
    assert "does not hold" not in page
    assert page.index("Knowing the word explains") < page.index('id="the-four-measures"')
    assert all(part in page for part in ("SHA-256", "“Adjusted” means", "the seed 0"))
    drawn = pd.read_csv(site / "files" / "report_controls_1.csv").query(
        "measure == 'random_cosine'"
    )
    curves = drawn.pivot(index="layer", columns="vectors")["value"]
    whole = wordgeom.read_result(site / "files" / "run-1").layers["random_cosine"]
    assert list(curves["the subset"]) == pytest.approx(list(whole), abs=1e-5)  # so small a corpus
    dimensions = pd.read_csv(site / "files" / "report_dimensions_1.csv")
    assert list(dimensions["cosine from all"]) == pytest.approx(list(whole), abs=1e-5)
    assert (curves["without three dimensions"] != curves["the subset"]).all()


def test_the_front_page_leads_to_the_report_and_that_to_the_chapters_with_the_model(site):
    def notice_of(name):
        page = BeautifulSoup((site / f"notebooks/{name}.html").read_text(), "html.parser")
        return page.select_one("div.notice")

    assert "does not use" not in notice_of(FRONT).text
    assert notice_of(FRONT).a["href"] == "report.html"
    linked = [link["href"] for link in notice_of(REPORT).p.select("a")]
    assert linked == [f"{c}.html" for c in chapters() if "models" in listed(notebook_of(c))]


def test_a_phone_gets_the_reports_figures_stacked(site):
    page = BeautifulSoup((site / "notebooks/report.html").read_text(), "html.parser")
    images = page.select("article img")
    assert images
    for image in images:
        assert (site / "notebooks" / image.parent.source["srcset"]).is_file()


def test_the_readers_vectors_and_models_are_scored(site):
    scores = pd.read_csv(site / "files" / "static_scores.csv").set_index("vectors")
    expected = wordgeom.evaluate(site.parent / VECTORS, "ws353")["score"][0]
    assert scores["WS353"][f"{VECTORS}, all its words"] == pytest.approx(expected, abs=1e-6)
    drawn = pd.read_csv(site / "files" / "static_standard.csv")
    layers = drawn[drawn["model"] == MODEL].query("benchmark == 'ws353' and variant == 'standard'")
    assert layers[["layer", "covered"]].to_numpy().tolist() == [[layer, 0] for layer in range(4)]
    assert layers["score"].isna().all()
    for file in ("notebooks/static_benchmarks.html", "files/static_standard.svg"):
        assert html.escape(VECTORS) in (site / file).read_text()


def test_the_readers_vectors_answer_the_analogies(site):
    expected = wordgeom.evaluate(site.parent / VECTORS, "msr").iloc[0]
    totals = pd.read_csv(site / "files" / "analogy_sizes.csv").query("category == 'all'")
    quoted = totals[totals["source"] == "the paper (quoted)"]
    assert quoted["value"].max() == pytest.approx(0.396)
    (row,) = totals[totals["model"] == VECTORS].to_dict("records")
    assert row["questions"] == 8000
    assert row["covered"] == expected["covered"] > 0
    assert row["value"] == pytest.approx(expected["score_all"], abs=1e-6)
    for file in ("notebooks/rnnlm_analogies.html", "files/analogy_sizes.svg"):
        assert html.escape(VECTORS) in (site / file).read_text()


def test_the_readers_models_are_probed_on_their_senteval_files(site):
    scores = pd.read_csv(site / "files" / "layer_probes.csv")
    own = scores[scores["run"].isin([MODEL, "wordpiece"])]
    assert own[["text", "task"]].drop_duplicates().to_numpy().tolist() == [["SentEval", "BShift"]]
    assert own.groupby("run")["layer"].max().to_dict() == {MODEL: 3, "wordpiece": 2}
    assert set(scores.loc[scores["source"] == "the paper (quoted)", "run"]) == {"BERT"}


def test_the_readers_text_stays_text(site):
    page = (site / "notebooks" / "self_similarity.html").read_text()
    assert "&lt;b&gt;x&lt;/b&gt;" in page
    assert "&lt;i&gt;$x^{$ {{y}} 모델" in page
    assert "<b>x</b>" not in page
    assert "&lt;i&gt;$x^{$ {{y}}" in (site / "files" / "self_similarity_measured.svg").read_text()
    assert set(wordgeom.read_result(site / "files" / "run-1").words["word"]) == set(AWKWARD)


def test_the_site_holds_no_sentence_and_no_local_path(site):
    secrets = [PRIVATE, str(site.parents[1]), sys.prefix, str(notebook_of("any").parent)]
    for path in filter(lambda path: path.is_file(), site.rglob("*")):
        content = path.read_bytes()
        assert [secret for secret in secrets if secret.encode() in content] == [], path


def test_the_build_leaves_no_vectors_in_the_cache(site):
    assert [*(site.parent / "cache").glob("scratch/*")] == []


def test_the_site_loads_nothing_from_another_host(site):
    for page in site.glob("*/*.html"):
        assert not re.findall(
            r'<(?:script|link|img)[^>]+"(?:https?:)?//|thebe\.js', page.read_text()
        )


@cache
def figures_by_default(chapter):
    """Runs the cells in this process, which spares a kernel's start for each chapter."""
    figures, names = {}, {}

    def show_figure(figure, name, *tables, **quoted):
        figures[name] = figure, _figure_data(figure, *tables, **quoted)

    with pytest.MonkeyPatch.context() as patch, matplotlib.rc_context():
        patch.setattr("wordgeom.book.show_figure", show_figure)
        for cell in code_cells(chapter):
            run_cell(cell.source, names)
    return figures


@pytest.mark.parametrize("chapter", chapters())
def test_a_figures_table_holds_what_is_drawn_and_says_what_is_quoted(chapter):
    figures = figures_by_default(chapter)
    assert figures
    for name, (figure, table) in figures.items():
        if not name.endswith("_diagram"):
            assert (name, missing_series(figure, table)) == (name, [])
            assert (name, undrawn_models(figure, table)) == (name, [])
            said = " ".join(text.get_text() for text in figure.findobj(Text))
            marked = table["source"].str.contains("quoted").any()
            assert (name, marked) == (name, "quoted" in said)


def test_a_table_that_is_not_its_figures_would_be_noticed():
    figure, table = figures_by_default("rnnlm")["rnnlm_curves"]
    assert len(missing_series(figure, table[table["source"] == "measured here"])) == 3
    stranger = pd.DataFrame({"model": ["RNN-9"], "perplexity": 123.456})
    assert undrawn_models(figure, pd.concat([table, stranger])) == ["RNN-9"]


def test_the_readers_run_changes_no_verdict(site):
    gaps = pd.read_csv(site / "files" / "gaps.csv").query("claim.str.contains('context-specific')")
    assert list(gaps["ours"]) == pytest.approx(list(ethayarajh.gaps("self_sim_adjusted")["ours"]))


def test_a_downloaded_notebook_runs_in_any_folder(site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    copy = Path(shutil.copy(site / "_sources/notebooks/self_similarity.ipynb", tmp_path))
    outputs = [out for cell in execute(copy, {}, {}).cells for out in cell.get("outputs", [])]
    assert sum("image/svg+xml" in out.get("data", {}) for out in outputs) == 5


def test_the_report_can_be_built_alone(models, corpus, tmp_path):
    site = wordgeom.build(tmp_path / "site", models=models["bpe"], corpus=corpus, only="report")
    pages = [page for page in site.glob("notebooks/*.html") if "<article" in page.read_text()]
    assert [page.name for page in pages] == ["report.html"]


def test_plain_papermill_refuses_a_misspelt_parameter(tmp_path):
    command = [
        sys.executable,
        "-m",
        "papermill",
        notebook_of("self_similarity"),
        tmp_path / "o.ipynb",
    ]
    done = subprocess.run([*command, "-p", "model", "gpt2"], capture_output=True, text=True)
    assert done.returncode == 1
    assert "did you mean 'models'" in done.stderr


def test_notebooks_are_chapters_and_hold_no_outputs():
    folder = notebook_of("any").parent
    assert {path.stem for path in folder.glob("*.ipynb")} == {REPORT, *chapters()}
    for chapter in [REPORT, *chapters()]:
        cells = json.loads(notebook_of(chapter).read_text())["cells"]
        assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)

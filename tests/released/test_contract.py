"""What each release offered still works, and what it wrote still opens.

The files beside this one were written by released code. They are never written again. Commit
1314efe wrote `groups`, `corpora` and `parquet`, and ce4898a the others. `contract.json` and
`programs` hold what either offered.
"""

import argparse
import inspect
import json
import re
import shlex
import shutil
from operator import attrgetter
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from gensim.models import KeyedVectors
from matplotlib import pyplot
from numpy.testing import assert_allclose

import tiny
import wordgeom
import wordgeom.book
from wordgeom.options.flags import command_line
from wordgeom.storage.paths import book_sources

HERE = Path(__file__).parent
RELEASED = json.loads((HERE / "contract.json").read_text())
CHANGELOG = (HERE.parents[1] / "CHANGELOG.md").read_text(encoding="utf-8")
# Names of `wordgeom.book` that changed. The changelog must give each one's upgrade step.
UPGRADED = [
    *("book.Markup", "book.say", "book.show_source", "book.stacked", "book.chapter.begin"),
    "book.show_text",
    *(f"book.chapter.{name}" for name in ("model", "name_of", "wikipedia", "is_full", "limit")),
    *(f"book.chapter.{name}" for name in ("show_verdicts", "record_tests", "show_conclusions")),
]
MEASURING = [
    *("random_word_similarity", "self_similarity", "intra_sentence_similarity", "newer_models"),
    *("maximum_explainable_variance", "word_explorer", "report"),
]
USED_IN_THE_RELEASE = {
    **{name: {"models", "corpus", "options"} for name in MEASURING},
    **{name: {"vectors", "options"} for name in ("rnnlm_analogies", "better_static_vectors")},
    "static_benchmarks": {"models", "vectors", "corpus", "options"},
    "layer_probes": {"models", "options", "senteval"},
}
CORPUS = HERE / "corpus.txt"


@pytest.mark.parametrize("name", UPGRADED)
def test_a_name_that_changed_has_its_upgrade_step(name):
    assert f"`{name.removeprefix('book.')}" in CHANGELOG


@pytest.mark.parametrize("name", [name for name in RELEASED["functions"] if name not in UPGRADED])
def test_a_function_takes_every_call_that_it_took(name):
    now = inspect.signature(attrgetter(name)(wordgeom)).parameters
    for place, (argument, kind, default) in enumerate(RELEASED["functions"][name]):
        assert now[argument].kind.name == kind
        assert kind != "POSITIONAL_OR_KEYWORD" or list(now)[place] == argument
        assert default is None or repr(now[argument].default) == default
    added = now.keys() - {argument for argument, *_ in RELEASED["functions"][name]}
    named = [now[a] for a in added if not now[a].kind.name.startswith("VAR_")]
    assert [argument for argument in named if argument.default is argument.empty] == []


def exists(name):
    try:
        attrgetter(name)(wordgeom)
    except AttributeError:
        return False
    return True


def test_the_other_public_names_are_still_there_or_listed_as_gone():
    """Only names of `wordgeom.book` may go."""
    rows = re.findall(r"^\| `wordgeom\.(book(?:\.[a-z_]+)?)` \|(.*)", CHANGELOG, re.MULTILINE)
    gone = {f"{owner}.{name}" for owner, names in rows for name in re.findall(r"`(\w+)`", names)}
    assert {name for name in RELEASED["names"] if not exists(name)} - set(UPGRADED) == gone


@pytest.mark.parametrize("command", RELEASED["flags"])
def test_a_command_keeps_its_flags(command):
    commands = next(a for a in command_line()._actions if isinstance(a, argparse._SubParsersAction))
    now = {(a.option_strings or [a.metavar])[-1]: a for a in commands.choices[command]._actions}
    for flag, was in RELEASED["flags"][command].items():
        action = now[flag]
        default = None if action.default == argparse.SUPPRESS else action.default
        assert (type(action).__name__, action.nargs) == (was["action"], was["nargs"]), flag
        assert default == was["default"], flag
        offered = action.choices or str(action.help).split()  # --start-token also takes any token
        assert set(was["choices"]) <= set(offered), flag
    assert {flag for flag, action in now.items() if action.required} <= {
        *RELEASED["flags"][command]
    }


@pytest.mark.parametrize("call", RELEASED["options"])
def test_options_keep_their_defaults(call):
    now = inspect.signature(attrgetter(call)(wordgeom)).parameters
    assert RELEASED["options"][call].items() <= {k: p.default for k, p in now.items()}.items()


@pytest.mark.parametrize("line", (HERE / "programs/commands.txt").read_text().splitlines())
def test_a_command_of_the_released_docs_is_understood(line):
    arguments = vars(command_line().parse_args(shlex.split(line)))
    call = getattr(wordgeom, arguments.pop("command").replace("-", "_"))
    assert arguments.keys() - {"as_json"} <= inspect.signature(call).parameters.keys()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("page", "outcome"),
    [
        ("readme", lambda names: names["bank"].shape == (2, 7, 768)),
        ("python_api", lambda names: names["distilled"].matrix.shape[1] == 768),
        ("any_model", lambda names: len(names["mlps"].layers) == 6 and len(names["result"].words)),
        ("comparing", lambda names: {*names["geometry"].steps["step"]} == {0, 10, 20}),
    ],
)
def test_a_program_of_the_released_docs_runs(page, outcome, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec((HERE / f"programs/{page}.txt").read_text(), names := {})
    pyplot.close("all")
    assert outcome(names)


@pytest.mark.slow
@pytest.mark.data
def test_the_released_program_for_groups_chats_and_corpora_runs(twins, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for saved, name in zip(twins, ("twin", "twin-Instruct"), strict=True):
        shutil.copytree(saved, tmp_path / name)
    code = (HERE / "programs/your_text.txt").read_text()
    exec(re.sub(r'"(distilbert|HuggingFaceTB)/[^"]*"', '"./twin"', code), names := {})
    pyplot.close("all")
    assert {"AUX", "PART", "PUNCT"} <= set(names["by_tag"].groups["group"])
    assert list(names["by_position"].run["groups"])[:3] == ["1", "2–3", "4–7"]
    assert not names["tuning"].run["inputs_differ"]
    assert names["corpora"].words["p"].between(0.001, 1).all()


def redirects():
    config = yaml.safe_load((book_sources() / "_config.yml").read_text())
    return config["sphinx"]["config"]["redirects"]


@pytest.mark.parametrize("chapter", RELEASED["notebooks"])
def test_a_notebook_keeps_its_parameters(chapter):
    name = Path(redirects().get(f"notebooks/{chapter}", chapter)).stem  # as the changelog says
    cells, now = nbformat.read(book_sources() / f"notebooks/{name}.ipynb", 4).cells, {}
    exec(next(c.source for c in cells if "parameters" in c.metadata.get("tags", [])), {}, now)
    # The changelog says that a notebook lists only those that it uses.
    kept = {k: v for k, v in RELEASED["notebooks"][chapter].items() if k in now and k != "corpus"}
    assert kept.items() <= now.items()
    assert USED_IN_THE_RELEASE.get(chapter, set()) <= now.keys()
    if "corpus" in USED_IN_THE_RELEASE.get(chapter, set()):
        assert now["corpus"] == RELEASED["notebooks"][chapter]["corpus"]


def test_every_page_keeps_its_address():
    contents = yaml.safe_load((book_sources() / "_toc.yml").read_text())
    pages = [page["file"] for part in contents["parts"] for page in part["chapters"]]
    assert set(RELEASED["pages"]) <= {contents["root"], *pages, *redirects()}


def test_names_of_data_are_still_known():
    assert set(RELEASED["data_sets"]) <= {found.name for found in wordgeom.fetch()}
    for name in RELEASED["benchmarks"]:
        with pytest.raises(wordgeom.WordgeomError, match=f"did you mean '{name}'"):
            wordgeom.evaluate(HERE / "trained.txt", f"{name}_")
    with pytest.raises(wordgeom.WordgeomError) as caught:
        wordgeom.measure("any", "nowhere.txt")
    assert [name for name in RELEASED["corpora"] if name not in str(caught.value)] == []


def test_a_released_result_opens_whole(tmp_path):
    result = wordgeom.read_result(HERE / "result")
    assert list(result.layers) == RELEASED["columns"]["layers"]
    assert_allclose(result.layers, pd.read_csv(HERE / "result/layers.csv"))
    assert len(result.words) == len((HERE / "result/words.csv").read_text().splitlines()) - 1
    assert {"null", "007", "물"} <= set(result.words["word"])


def as_pandas_reads(file):
    if file.suffix == ".parquet":  # its columns are numbered, and run.json has their labels
        entry = json.loads(file.with_name("run.json").read_text("utf-8"))["tables"][file.stem]
        return pd.read_parquet(file).set_axis(entry["columns"], axis="columns")
    text = {"word": str, "group": str}
    return pd.read_csv(file, dtype=text, keep_default_na=False, na_values="")


@pytest.mark.parametrize(
    ("name", "tables"),
    [
        ("groups", {"layers", "words", "groups", "group_words"}),
        ("corpora", {"differences", "words"}),
        ("parquet", {"layers", "words", "own"}),
    ],
)
def test_a_folder_of_the_last_release_opens_whole(name, tables):
    result = wordgeom.read_result(HERE / name)
    assert result.tables.keys() == tables
    for table, frame in result.tables.items():
        (file,) = (HERE / name).glob(f"{table}.*")
        pd.testing.assert_frame_equal(frame, as_pandas_reads(file), rtol=1e-12)
    assert {"null", "007", "물"} <= set(result.words["word"])
    written = json.loads((HERE / name / "run.json").read_text("utf-8"))
    assert result.run["options"] == written["options"]


def test_a_released_parquet_table_keeps_its_index_and_types():
    own = wordgeom.read_result(HERE / "parquet").tables["own"]
    assert own["kept"].to_dict() == {"null": True, "007": False, "물": True}
    assert (own["kept"].dtype, own["small"]["null"]) == (bool, 5e-9)


def is_drawn(values, axes):
    curves = [line.get_ydata() for line in axes.get_lines()]
    return any(len(curve) == len(values) and np.allclose(curve, values) for curve in curves)


def test_the_folders_of_the_last_release_can_be_plotted():
    groups, corpora, exact = (
        wordgeom.read_result(HERE / name) for name in ("groups", "corpora", "parquet")
    )
    axes = wordgeom.plot_layers(groups, "random_cosine")
    by_group = groups.groups.groupby("group")["random_cosine"]
    assert [is_drawn(values, axes) for _, values in by_group] == [True] * 3
    assert is_drawn(exact.layers["self_sim_adjusted"], wordgeom.plot_layers(exact))
    differences = corpora.tables["differences"].query("measure == 'self_sim_adjusted'")
    assert is_drawn(differences["difference"], wordgeom.plot_differences(corpora))
    axes = wordgeom.plot_shifts(corpora)
    furthest = axes.collections[-1].get_offsets()[:, 0].max()
    assert furthest == pytest.approx(corpora.words.groupby("word")["shift"].mean().max())
    assert axes.get_title().startswith("Not tested")
    pyplot.close("all")


def test_a_released_table_that_may_be_cut_short_is_refused(tmp_path):
    table = shutil.copytree(HERE / "result", tmp_path / "out") / "layers.csv"
    table.write_bytes(table.read_bytes()[:-3])
    with pytest.raises(wordgeom.WordgeomError, match=r"layers\.csv has no line end"):
        wordgeom.read_result(table.parent)


# The results that CHANGELOG.md lists as corrected.
CORRECTED = (
    r"mev.*(baseline|adjusted)|(.*_)?(low|high)$|effective_rank|iso_score|intrinsic_dimension|cka"
)
CORRECTED_IN_GROUPS = CORRECTED + "|random_cosine|.*_adjusted|static_share"


def assert_equal_but_for_corrections(today, frame, corrected=CORRECTED):
    if "measure" in frame:
        rows = pd.MultiIndex.from_frame(frame[["layer", "measure"]])
        today = today.set_index(["layer", "measure"]).loc[rows].reset_index()
        today, frame = (t[~t["measure"].str.match(corrected)] for t in (today, frame))
    kept = frame.columns[~frame.columns.str.match(corrected)]
    pd.testing.assert_frame_equal(today[kept], frame[kept], atol=2e-5)


def test_measure_gives_the_released_columns_and_numbers_over_a_released_folder(models, tmp_path):
    out = shutil.copytree(HERE / "result", tmp_path / "out")
    was, now = wordgeom.read_result(out), wordgeom.measure(models["bpe"], CORPUS, out)
    for name, table in was.tables.items():
        assert list(now.tables[name])[: table.shape[1]] == list(table)
        assert_equal_but_for_corrections(now.tables[name], table)
    assert set(RELEASED["run"]) <= now.run.keys() & wordgeom.read_result(out).run.keys()


@pytest.mark.parametrize("name", ["comparison", "steps"])
def test_a_released_comparison_and_steps_open_whole_and_are_todays(models, tmp_path, name):
    was, out = wordgeom.read_result(HERE / name), shutil.copytree(HERE / name, tmp_path / name)
    if name == "comparison":
        now = wordgeom.compare(models["bpe"], models["wordpiece"], CORPUS, out)
    else:
        with pytest.raises(wordgeom.WordgeomError, match="another version of the method"):
            wordgeom.track({100: models["bpe"]}, CORPUS, out, standardised=True)
        assert wordgeom.read_result(out) == was
        now = wordgeom.track({100: models["bpe"]}, CORPUS, standardised=True)
    assert {f"{table}.csv" for table in was.tables} == {p.name for p in out.glob("*.csv")}
    for table, frame in was.tables.items():
        saved = pd.read_csv(
            HERE / name / f"{table}.csv", dtype={"word": str}, keep_default_na=False, na_values=""
        )
        pd.testing.assert_frame_equal(frame, saved)
        if table == "steps":
            frame = frame[frame["step"] == 100].reset_index(drop=True)
        assert_equal_but_for_corrections(now.tables[table], frame)


def test_released_groups_are_todays(models):
    now = wordgeom.measure(models["bpe"], CORPUS, by="position", layers="1,3")
    for table, frame in wordgeom.read_result(HERE / "groups").tables.items():
        corrected = CORRECTED_IN_GROUPS if table == "groups" else CORRECTED
        assert_equal_but_for_corrections(now.tables[table], frame, corrected)


def test_two_corpora_keep_their_columns_and_give_the_released_measures_on_request(models):
    """Every value is corrected, since a word now has one context from each document."""
    was = wordgeom.read_result(HERE / "corpora")
    how = {"layers": "1,3", "measures": was.layers["measure"].unique()}
    now = wordgeom.compare_corpora(models["bpe"], CORPUS, tiny.sentences(seed=1), **how)
    assert set(now.layers["measure"]) == set(was.layers["measure"])
    for table, frame in was.tables.items():
        assert list(now.tables[table])[: frame.shape[1]] == list(frame)
    before, after = (result.words.groupby("word")["contexts_a"].first() for result in (was, now))
    assert after.equals(before[after.index])


def test_a_released_checkpoint_resumes_to_the_released_vectors(private_cache, tmp_path, capsys):
    shutil.copytree(HERE / "checkpoints", private_cache / "checkpoints")
    out = wordgeom.train("rnnlm", CORPUS, out=tmp_path / "v.txt", dim=4, epochs=4, device="cpu")
    assert "resuming at step 100 of 200" in capsys.readouterr().err
    now, was = map(KeyedVectors.load_word2vec_format, (out, HERE / "trained.txt"))
    assert (out, now.index_to_key) == (tmp_path / "v.txt", was.index_to_key)
    assert_allclose(now.vectors, was.vectors, atol=1e-4)


def test_evaluate_keeps_its_columns():
    columns = RELEASED["columns"]["evaluate"]
    assert list(wordgeom.evaluate(HERE / "trained.txt", "ws353"))[: len(columns)] == columns


def test_kernels_keep_their_shapes_and_undefined_values():
    vectors = torch.ones(1, 2, 3)
    assert wordgeom.self_similarity(vectors).isnan().tolist() == [True, True]
    assert wordgeom.random_word_similarity(vectors, torch.tensor([4])).isnan().all()
    assert wordgeom.intra_sentence_similarity(vectors).dtype == torch.float64
    shares = wordgeom.maximum_explainable_variance(vectors.expand(4, 2, 3))
    assert shares._fields == ("mev", "centred", "released")
    assert_allclose(torch.stack(shares), [[1, 1], [np.nan] * 2, [np.nan] * 2])

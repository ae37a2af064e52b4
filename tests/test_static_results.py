"""The stored scores of static vectors meet Table 1, and are what today's code measures."""

import numpy as np
import pandas as pd
import pytest

import wordgeom
from wordgeom.book.published import author_table_1
from wordgeom.book.shelf import stored_results
from wordgeom.book.static_scores import NINE, contest, rows, samples_of, scores_of, won
from wordgeom.book.verdicts import Outcome
from wordgeom.data.author_tables import author_words
from wordgeom.data.benchmarks import Relation, Relations
from wordgeom.data.vectors import Vectors
from wordgeom.static_options import Policy
from wordgeom.studies import released_scoring
from wordgeom.studies.evaluation import load_benchmarks
from wordgeom.studies.released import BERT, GPT2


def stored(path):
    return wordgeom.read_result(stored_results() / "static" / path)


@pytest.mark.parametrize("benchmark", NINE)
def test_table_1_reproduces(benchmark):
    published = rows(author_table_1(), model=[BERT, GPT2], benchmark=benchmark)
    both = published.merge(stored("released").tables["scores"], on=["model", "layer", "benchmark"])
    assert len(both) == 8
    bound = 0.03 if benchmark in ("bless", "ap", "semeval2012") else 0.005
    assert (both["score_x"] - both["score_y"]).abs().max(skipna=False) <= bound


@pytest.mark.parametrize("protocol", ["released", "standard"])
def test_the_vectors_came_from_the_same_runs_as_the_figures(protocol):
    for model, run in stored(protocol).run["distillations"].items():
        geometry = stored(f"../geometry/{model.partition('/')[2]}/sts/{protocol}").run
        assert (run["key"], run["warnings"]) == (geometry["key"], [])
        assert run["counts"]["words"] == geometry["counts"]["words"]


@pytest.mark.data
def test_the_random_control_scores_the_same_again():
    pieces = stored("../geometry/bert-base-cased/sts/released").words["word"]
    words = sorted(
        set(pieces.str.lower()) & set(author_words("elmo", "self_sim")["word"].str.lower())
    )
    assert len(words) == 5226
    noise = np.random.default_rng(0).standard_normal((len(words), 768), np.float32)
    policy = Policy(protocol="released", device="cpu")
    found = scores_of(
        {("0",): Vectors(words, noise)}, ["draw"], load_benchmarks(NINE, policy), policy
    )
    expected = rows(stored("released").tables["control"], draw="0")
    pd.testing.assert_frame_equal(found.drop(columns="draws"), expected, atol=1e-3)


def test_released_ranks_the_gold_ratings_as_text():
    relation = Relation("1a", [], [], [50.0, 8.0, -10.0, -50.0], [])
    (ranked,) = released_scoring.ranked_as_text(Relations("", [relation])).relations
    assert ranked.gold == [3, 4, 1, 2]


def test_a_contest_is_decided_resample_by_resample():
    noise = np.random.default_rng(0).normal(size=(9, 200))

    def samples(lead, noise=noise):
        table = {"benchmark": list(NINE), "score": lead, "draws": list(noise + np.c_[lead])}
        return samples_of(pd.DataFrame(table))

    lead, level = np.array([0.01] * 6 + [-0.01] * 3), samples(np.zeros(9))
    assert won(contest(samples(lead), level), 5) == (Outcome.HOLDS, "6 of 9")
    assert won(contest(samples(lead), level), 7).outcome == Outcome.FAILS
    assert won(contest(samples(lead, noise[:, ::-1]), level), 5).outcome == Outcome.UNCLEAR
    assert won(contest(samples(lead * np.nan), level), 5).outcome == Outcome.UNTESTABLE


def test_the_final_vectors_were_made_at_full_size_and_met_the_baseline_on_the_same_items():
    result = stored("../better_static/test")
    assert result.run["distillation"]["counts"]["words"] >= 50_000
    assert result.run["distillation"]["warnings"] == []
    assert result.run["baseline"]["name"] == "en_core_web_lg"
    coverage = result.tables["scores"].groupby("benchmark")["covered"].nunique()
    assert coverage.to_dict() == dict.fromkeys(NINE, 1)

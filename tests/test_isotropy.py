"""The measures that take the cosine apart."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from IsoScore.IsoScore import IsoScore
from numpy.testing import assert_allclose

from wordgeom import measure, random_word_similarity, read_result
from wordgeom.book.shelf import stored_results
from wordgeom.data.wic import pair_of
from wordgeom.data.words import words_of
from wordgeom.metrics.isotropy import isoscore, isoscore_without_each
from wordgeom.metrics.similarity import similarity_by_dimension
from wordgeom.options import Options
from wordgeom.studies.corpus_pass import all_word_vectors
from wordgeom.studies.geometry import cosine_table
from wordgeom.studies.job import Job


def cloud(seed, n, d):
    chance = torch.Generator().manual_seed(seed)
    points, mixing = (torch.randn(rows, d, generator=chance).double() for rows in (n, d))
    return points @ mixing + 5


@given(st.integers(0, 10**6), st.integers(9, 60), st.integers(2, 30))
def test_isoscore_is_that_of_its_authors_package(seed, n, d):
    points, block = cloud(seed, n, d), torch.arange(n) % 3
    whole, without = isoscore_without_each(points, block)
    expected = [
        IsoScore(some.numpy()) for some in (points, *(points[block != b] for b in range(3)))
    ]
    assert_allclose([whole, *without], expected, atol=1e-5)


def test_isoscore_of_a_line_a_disc_and_a_ball():
    assert isoscore(torch.ones(3, 3).tril().diag_embed()).tolist() == [0, 0.5, 1]


@given(st.integers(0, 10**6))
def test_each_dimensions_share_is_its_mean_term_over_pairs(seed):
    points = cloud(seed, 6, 4)
    units = points / points.norm(dim=1, keepdim=True)
    terms = torch.stack([units[i] * units[j] for i in range(6) for j in range(i)])
    assert_allclose(similarity_by_dimension(points, torch.arange(6)), terms.mean(dim=0))
    sentence = torch.tensor([4, 4, 4, 9, 2, 2])
    total = similarity_by_dimension(points, sentence).sum()
    assert total == pytest.approx(random_word_similarity(points, sentence))


def test_vectors_held_whole_give_the_figures_of_the_pass(models, corpus):
    model, reading, plan = Job.of(models["bpe"], corpus, Options(device="cpu")).prepare()
    table = cosine_table(all_word_vectors(model, reading.sentences, reading.layers), reading, plan)
    assert_allclose(table, measure(models["bpe"], corpus).layers[table.columns], atol=1e-5)


def test_the_last_of_the_stored_steps_is_the_standard_protocol():
    steps, direct = (
        read_result(stored_results() / "moves" / n).layers for n in ("protocols", "gpt2")
    )
    columns = ["random_cosine", "self_sim", "intra_sim"]
    expected = direct.query("variant == 'as they are'")[columns]
    assert_allclose(steps.query("step == 'repeats'")[columns], expected, atol=1e-5)


def test_a_wic_target_is_found_among_the_words():
    pair = pair_of("bank\tN\t4-0\tWell , `` the banks closed .\tBank the fire .", "F")
    found = [words_of(use.sentence, "whitespace")[use.place] for use in pair.uses]
    assert (found, pair.same_sense) == (["banks", "Bank"], False)

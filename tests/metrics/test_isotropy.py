"""The measures that take the cosine apart."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from IsoScore.IsoScore import IsoScore
from numpy.testing import assert_allclose
from scipy import stats

import tiny
from wordgeom import embed, measure, metrics, random_word_similarity, read_result
from wordgeom.book.stored_results import stored_results
from wordgeom.metrics import iso_score
from wordgeom.metrics.similarity import similarity_by_dimension
from wordgeom.metrics.variance import best_direction, explainable_variance


def cloud(seed, n, d):
    generator = torch.Generator().manual_seed(seed)
    points, mixing = (torch.randn(rows, d, generator=generator).double() for rows in (n, d))
    return points @ mixing + 5


@given(st.integers(0, 10**6), st.integers(9, 60), st.integers(2, 30))
def test_iso_score_is_that_of_its_authors_package(seed, n, d):
    points = cloud(seed, n, d)
    assert_allclose(iso_score(points), IsoScore(points.numpy()), atol=1e-5)


def test_iso_score_of_a_line_a_disc_and_a_ball():
    axes = torch.ones(3, 3).tril().diag_embed().transpose(0, 1)
    assert_allclose(iso_score(torch.cat([axes, -axes])), [0, 0.5, 1], atol=1e-12)


@given(st.integers(0, 10**6))
def test_each_dimensions_share_is_its_mean_term_over_pairs(seed):
    points = cloud(seed, 6, 4)
    units = points / points.norm(dim=1, keepdim=True)
    terms = torch.stack([units[i] * units[j] for i in range(6) for j in range(i)])
    assert_allclose(similarity_by_dimension(points, torch.arange(6)), terms.mean(dim=0))
    sentence = torch.tensor([4, 4, 4, 9, 2, 2])
    total = similarity_by_dimension(points, sentence).sum()
    assert total == pytest.approx(random_word_similarity(points, sentence))


def test_the_plain_kernels_on_embeds_vectors_give_the_figures_of_the_pass(models):
    texts = list(dict.fromkeys(tiny.sentences()))
    found, result = embed(models["bpe"], texts), measure(models["bpe"], texts)
    sentence = torch.tensor(found.occurrences["sentence"].tolist())
    sentences = [s for s in found.vectors.split(sentence.bincount().tolist()) if len(s) > 1]
    intra = torch.stack(list(map(metrics.intra_sentence_similarity, sentences))).mean(dim=0)
    expected = torch.stack([random_word_similarity(found.vectors, sentence), intra]).T
    assert_allclose(result.layers[["random_cosine", "intra_sim"]], expected, atol=1e-5)
    first_uses = found.occurrences.drop_duplicates(["word", "sentence"])
    for word, table in result.words.groupby("word"):
        vectors = found.vectors[first_uses.index[first_uses["word"] == word].tolist()]
        values = [metrics.self_similarity(vectors), *metrics.maximum_explainable_variance(vectors)]
        assert_allclose(table.loc[:, "self_sim":"mev_released"], torch.stack(values).T, atol=2e-5)


def test_the_last_of_the_stored_steps_is_the_standard_protocol():
    steps, direct = (
        read_result(stored_results() / "moves" / n).layers for n in ("protocols", "gpt2/remedies")
    )
    columns = ["random_cosine", "self_sim", "intra_sim"]
    expected = direct.query("variant == 'as they are'")[columns]
    assert_allclose(steps.query("step == 'repeats'")[columns], expected, atol=1e-5)


@given(st.integers(0, 10**6), st.sampled_from([(3, 40), (30, 40), (60, 25), (260, 300)]))
def test_the_fast_path_equals_the_plain_one(seed, shape):
    vectors = torch.stack([cloud(seed + layer, *shape) for layer in range(2)], dim=1)
    plain = torch.stack(metrics.maximum_explainable_variance(vectors))
    assert_allclose(torch.stack(explainable_variance(vectors.float())), plain, atol=1e-5)
    assert_allclose(
        best_direction(vectors.float()), metrics.first_singular_vector(vectors), atol=1e-4
    )


def test_a_mean_and_its_margin_are_scipys():
    samples = cloud(0, 9, 2)
    samples[0, 0] = torch.nan
    mean, margin = metrics.mean_and_margin(samples)
    expected = stats.ttest_1samp(samples.numpy(), 0, nan_policy="omit").confidence_interval()
    assert_allclose([mean - margin, mean + margin], expected)

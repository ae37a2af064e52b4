"""The scoring kernels against their naive definitions."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.metrics.cluster import contingency_matrix
from sklearn.preprocessing import StandardScaler
from torch.nn.functional import normalize

from wordgeom.metrics import intervals, isotropy
from wordgeom.metrics import scores as analogies
from wordgeom.metrics.scores import in_majority, maxdiff_accuracy, relation_ratings, spearman
from wordgeom.metrics.variance import first_singular_vector

seeds = st.integers(0, 10**6)


def normal(seed, *shape):
    return torch.from_numpy(np.random.default_rng(seed).normal(size=shape))


@given(seeds)
def test_spearman_with_ties_and_repeats_is_scipys(seed):
    generator = np.random.default_rng(seed)
    x, y = generator.integers(0, 6, size=(2, 30)).astype(float)
    counts = generator.integers(0, 4, size=(3, 30))
    expected = [stats.spearmanr(x.repeat(row), y.repeat(row)).statistic for row in counts]
    assert_allclose(spearman(*map(torch.tensor, (x, y, counts))), expected, atol=1e-12)
    assert_allclose(spearman(torch.tensor(x), torch.tensor(y)), stats.spearmanr(x, y).statistic)


@pytest.mark.parametrize("values", [[], [1.0], [2.0, 2.0, 2.0]])
def test_spearman_without_a_ranking_is_undefined(values):
    assert spearman(torch.tensor(values), torch.arange(len(values))).isnan()


@pytest.mark.parametrize("method", ["3cosadd", "3cosmul", "nearest"])
@pytest.mark.parametrize("barred", [True, False])
def test_the_search_in_blocks_is_the_search_one_question_at_a_time(monkeypatch, method, barred):
    monkeypatch.setitem(analogies._BLOCKS, "cpu", (16, 7))
    candidates = normalize(normal(0, 101, 5), dim=1)
    rows = torch.arange(0, 101, 9)
    spells = torch.stack([torch.arange(len(rows)), rows], dim=1)
    questions = torch.from_numpy(np.random.default_rng(1).integers(0, len(rows), size=(60, 3)))
    found = analogies.solve_analogies(
        candidates, candidates[rows], questions, method, spells if barred else None
    )
    for question, answer in zip(rows[questions], found, strict=True):
        a, b, c = candidates[question] @ candidates.T
        product = (1 + b) / 2 * (1 + c) / 2 / ((1 + a) / 2 + 1e-6)
        scores = {"3cosadd": b - a + c, "3cosmul": product, "nearest": c}[method]
        if barred:
            scores[question] = -torch.inf
        assert answer == scores.argmax()


def test_a_question_whose_candidates_are_all_barred_has_no_answer():
    words, own = torch.eye(3), torch.arange(3)
    barred = torch.stack([own, own], dim=1)
    assert analogies.solve_analogies(words, words, own[None], "3cosadd", barred).tolist() == [-1]


@given(seeds)
def test_relation_ratings_follow_their_formulas(seed):
    prototypes, pairs = normal(seed, 3, 2, 4), normal(seed + 1, 5, 2, 4)

    def cos(u, v):
        return u @ v / u.norm() / v.norm()

    formulas = {
        "offsets": lambda a, b, c, d: cos(b - a, d - c),
        "analogy": lambda a, b, c, d: cos(b - a + c, d),
        "dot": lambda a, b, c, d: (b - a) @ (d - c),
    }
    for name, formula in formulas.items():
        expected = [np.mean([formula(*known, *pair) for known in prototypes]) for pair in pairs]
        assert_allclose(relation_ratings(prototypes, pairs, name), expected, atol=1e-12)


def test_maxdiff_accepts_tied_votes_and_breaks_tied_ratings_towards_the_first():
    ratings = torch.tensor([[3.0, 3.0, 0.0, 1.0]])
    most, least = torch.tensor([[2, 0, 2, 1]]), torch.tensor([[0, 0, 2, 3]])
    assert maxdiff_accuracy(ratings, most, least) == 0.5


@given(seeds)
def test_purity_is_that_of_the_contingency_table(seed):
    clusters, classes = np.random.default_rng(seed).integers(0, 4, size=(2, 25))
    found = in_majority(torch.tensor(clusters), torch.tensor(classes)).sum()
    assert found == contingency_matrix(classes, clusters).max(axis=0).sum()


def test_the_interval_of_a_mean_is_scipys():
    values = normal(0, 400)
    theirs = stats.bootstrap([values.numpy()], np.mean, method="percentile", rng=0)
    ours = intervals.interval(intervals.resampled_means(values, 0))
    assert_allclose(ours, theirs.confidence_interval, atol=0.015)


@pytest.mark.parametrize(("right", "n"), [(0, 2), (3, 7), (14, 29), (0, 2000), (1995, 2000)])
def test_a_small_count_gets_scipys_exact_interval(right, n):
    found = intervals.bootstrap_interval(torch.arange(n) < right)
    assert_allclose(found, stats.binomtest(right, n).proportion_ci(), atol=1e-9)


def test_copies_in_one_group_do_not_narrow_the_exact_interval():
    right, groups = torch.arange(7) < 3, torch.arange(7)
    copies = intervals.bootstrap_interval(right.repeat(9), groups.repeat(9))
    assert_allclose(copies, intervals.bootstrap_interval(right))


def test_ordinary_sizes_get_the_percentiles_of_their_resamples():
    right, values = torch.arange(30) < 10, normal(0, 10)
    for some in right, values:
        expected = intervals.interval(intervals.resampled_means(some, 0))
        assert intervals.bootstrap_interval(some) == expected
    draws = normal(0, 1000)
    assert intervals.correlation_interval(0.5, 30, draws) == intervals.interval(draws)


@pytest.mark.parametrize("pairs", [10, 15, 29])
@pytest.mark.parametrize("pearson", [0, 0.5, 0.8])
def test_the_interval_of_few_pairs_holds_the_true_correlation(pairs, pearson):
    x, noise = normal(0, 2, 1000, pairs)
    y, truth = pearson * x + (1 - pearson**2) ** 0.5 * noise, 6 / np.pi * np.arcsin(pearson / 2)
    found = [float(spearman(*sample)) for sample in zip(x, y, strict=True)]
    ends = [intervals.correlation_interval(rho, pairs, intervals.undefined()) for rho in found]
    assert 0.93 < np.mean([low <= truth <= high for low, high in ends]) < 0.98


def test_copies_of_an_item_in_one_group_do_not_narrow_the_interval():
    values, groups = normal(0, 50), torch.arange(50).repeat(9)
    expected = intervals.resampled_means(values, 0)
    assert_allclose(intervals.resampled_means(values.repeat(9), 0, groups), expected)


@pytest.mark.parametrize("shape", [(1, 6), (4, 6), (30, 6), (90, 100), (200, 80)])
def test_the_first_singular_vector_is_numpys_and_points_along_the_mean(shape):
    for sign in (1, -1):
        vectors = sign * (normal(0, *shape) + 0.5)
        expected = np.linalg.svd(vectors.numpy())[2][0]
        expected *= np.sign(expected @ vectors.mean(dim=0).numpy())
        assert_allclose(first_singular_vector(vectors), expected, atol=1e-8)


def test_postprocessing_is_scikit_learns():
    vectors = normal(0, 40, 6) * torch.arange(6) + 3  # one dimension is constant
    assert_allclose(isotropy.z_score(vectors), StandardScaler().fit_transform(vectors))
    top = PCA(2).fit(vectors.numpy())
    expected = vectors.numpy() - top.inverse_transform(top.transform(vectors.numpy()))
    assert_allclose(isotropy.remove_top_components(vectors, 2), expected, atol=1e-10)

"""The real benchmarks: their sizes, and our scores against gensim's and the organisers'."""

import numpy as np
import pytest
import torch
from gensim.models import KeyedVectors
from gensim.test.utils import datapath

from wordgeom import evaluate
from wordgeom.book.static_scores import tuning_sets, unordered
from wordgeom.static import benchmarks as named
from wordgeom.static.benchmarks import ratings_in, semeval
from wordgeom.static.scoring import score_ratings


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """Noisy parallel offsets, some words missing, and some words in a second spelling."""
    generator = np.random.default_rng(0)
    words = sorted(
        named.google().words()
        | named.NAMED_BENCHMARKS["simlex999"].read().words()
        | named.NAMED_BENCHMARKS["ws353"].read().words()
    )
    vectors = {word: generator.normal(size=40) for word in words}
    offsets = {}
    for (a, b), category in sorted({(q[:2], q.category) for q in named.google().questions}):
        offset = offsets.setdefault(category, generator.normal(size=40))
        vectors[b] = vectors[a] + offset + 0.4 * generator.normal(size=40)
    vectors |= {w.upper(): vectors[w] + 0.2 * generator.normal(size=40) for w in words[::7]}
    kept = [str(word) for word in generator.permutation(list(vectors))[: len(vectors) * 2 // 3]]
    keyed = KeyedVectors(40)
    keyed.add_vectors(kept, [vectors[word] for word in kept])
    path = tmp_path_factory.mktemp("vectors") / "vectors.bin"
    keyed.save_word2vec_format(path, binary=True)
    return KeyedVectors.load_word2vec_format(path, binary=True), path


@pytest.mark.parametrize("case", ["first", "exact"])
@pytest.mark.parametrize(
    ("name", "file"), [("simlex999", "simlex999.txt"), ("ws353", "wordsim353.tsv")]
)
def test_similarity_is_gensims(table, case, name, file):
    keyed, path = table
    _, rho, unknown = keyed.evaluate_word_pairs(datapath(file), case_insensitive=case == "first")
    (ours,) = evaluate(path, name, case=case).itertuples()
    assert ours.score == pytest.approx(rho.statistic, abs=1e-5)
    assert 100 * (1 - ours.covered / ours.total) == pytest.approx(unknown)
    assert ours.low < ours.score < ours.high


@pytest.mark.parametrize(("case", "candidates"), [("first", 300_000), ("exact", 1300)])
def test_analogies_are_gensims_in_every_category(table, case, candidates):
    keyed, path = table
    accuracy, sections = keyed.evaluate_word_analogies(
        datapath("questions-words.txt"), candidates, case_insensitive=case == "first"
    )
    ours = evaluate(path, "google", case=case, candidates=candidates, by_category=True)
    assert 0.1 < ours["score"][0] == pytest.approx(accuracy, abs=1e-12)
    for section, row in zip([sections[-1], *sections[:-1]], ours.itertuples(), strict=True):
        assert row.covered == len(section["correct"]) + len(section["incorrect"])
        assert round(row.score_all * row.total) == len(section["correct"])


@pytest.mark.filterwarnings("ignore:Call to deprecated")
def test_3cosmul_is_gensims(table):
    keyed, path = table
    questions = [(*q[:3], *q.answers) for q in named.google().questions[::5]]
    known = [question for question in questions if all(word in keyed for word in question)]
    right = [keyed.most_similar_cosmul([b, c], [a], 1)[0][0] == d for a, b, c, d in known]
    file = path.with_name("questions.txt")
    file.write_text("".join(" ".join(question) + "\n" for question in questions))
    found = evaluate(path, file, analogy="3cosmul", case="exact")
    assert 0.1 < found["score"][0] == pytest.approx(np.mean(right))


@pytest.mark.data
def test_every_benchmark_has_its_published_size(table):
    found = evaluate(table[1])
    assert found.drop_duplicates("benchmark").set_index("benchmark")["total"].to_dict() == {
        "simlex999": 999,
        "men": 3000,
        "ws353": 353,
        "rw": 2034,
        "simverb": 3500,
        "google": 19544,
        "msr": 8000,
        "bats": 40 * 50 * 49,
        "semeval2012": sum(map(len, ratings_in("GoldRatings/Testing").values())),
        "bless": 200,
        "ap": 402,
    }
    assert evaluate(table[1], ["mturk771", "mturk287"])["total"].tolist() == [771, 287]


@pytest.mark.data
@pytest.mark.parametrize(
    ("baseline", "published"), [("PMI", [0.1120, 0.3387]), ("Random", [0.0175, 0.3116])]
)
def test_semeval_gives_the_organisers_baseline_figures(baseline, published):
    ratings = ratings_in(f"Baselines/{baseline}/Testing")

    def rate(relation):
        values = [ratings[relation.name][pair] for pair in relation.pairs]
        return torch.tensor(values, dtype=torch.float64), torch.ones(len(values), dtype=torch.bool)

    benchmark = semeval("Testing")
    assert len(benchmark.relations) == 69
    assert [round(found.score, 4) for found in score_ratings(benchmark, rate, 0)] == published


@pytest.mark.data
def test_no_pair_of_a_test_set_is_tuned_on():
    def pairs(*benchmarks):
        return {unordered(pair) for benchmark in benchmarks for pair in benchmark.word_pairs()}

    names = ("simlex999", "men", "ws353", "rw", "google", "msr", "semeval2012")
    tests = pairs(named.men_lemmas(), *(named.NAMED_BENCHMARKS[name].read() for name in names))
    assert (
        len(
            pairs(named.NAMED_BENCHMARKS["simverb"].read())
            & pairs(named.NAMED_BENCHMARKS["simlex999"].read())
        )
        == 170
    )
    simverb, bats, relations, *related = tuning_sets(["mturk771", "mturk287"])
    assert not pairs(simverb, bats, relations, *related) & tests
    for name, kept in zip(["mturk771", "mturk287"], related, strict=True):
        assert pairs(kept) == pairs(named.NAMED_BENCHMARKS[name].read()) - tests
    assert pairs(simverb) == pairs(named.NAMED_BENCHMARKS["simverb"].read()) - tests
    assert len(relations.relations) == 10

import random

import numpy as np
import pytest
import torch
from gensim.models import KeyedVectors
from numpy.testing import assert_allclose

import naive
import tiny
from wordgeom import WordgeomError, distil, distil_layers
from wordgeom.cli import main
from wordgeom.models.loading import open_model
from wordgeom.models.sources import resolve
from wordgeom.options import Options


@pytest.fixture
def static(models, corpus, tmp_path):
    def static(family="bpe", corpus=corpus, **options):
        path = distil(models[family], corpus, out=tmp_path / "vectors.txt", **options)
        return KeyedVectors.load_word2vec_format(path)

    return static


def naive_contexts(folder, layer, spelling=str):
    reader, contexts = naive.Reader(folder, causal=folder.name == "bpe"), {}
    for text in dict.fromkeys(tiny.sentences()):
        first = {spelling(word): states for word, states in reversed(reader.read(text))}
        for word, states in first.items():
            contexts.setdefault(word, []).append(states[layer])
    return {word: np.array(found) for word, found in contexts.items() if len(found) >= 5}


@pytest.mark.parametrize(("family", "layer"), [("bpe", 1), ("wordpiece", 0), ("unigram", 2)])
def test_gensim_loads_the_naive_singular_vectors_and_means(static, models, family, layer):
    contexts = naive_contexts(models[family], layer)
    singular, means = (static(family, layer=layer, method=method) for method in ("svd", "mean"))
    assert singular.index_to_key == sorted(contexts, key=lambda word: (-len(contexts[word]), word))
    for word, vectors in contexts.items():
        top = np.linalg.svd(vectors)[2][0]
        assert_allclose(singular[word], top * np.sign(top @ vectors.mean(axis=0)), atol=1e-4)
        assert_allclose(means[word], vectors.mean(axis=0), atol=1e-4)


def test_lowercase_pools_the_spellings(static, models):
    found = static(method="mean", lowercase=True)
    contexts = naive_contexts(models["bpe"], 1, str.lower)
    assert set(found.index_to_key) == set(contexts)
    assert_allclose(found["the"], contexts["the"].mean(axis=0), atol=1e-4)


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_the_model_runs_only_up_to_the_layer(models, family):
    model = open_model(resolve(models[family]), Options())
    rows, ran = [(5, 6, 7), (8, 9)], []
    whole = model.hidden_states(rows)
    blocks = next(m for m in model.network.modules() if isinstance(m, torch.nn.ModuleList))
    for number, block in enumerate(blocks):
        block.register_forward_hook(lambda *_, number=number: ran.append(number))
    for layer in range(model.depth + 1):
        ran.clear()
        assert model.hidden_states(rows, layer)[layer].equal(whole[layer])
        assert ran == list(range(layer))


def test_the_contexts_follow_the_seed_and_not_the_corpuss_order(static, models, corpus, write):
    shuffled = write(random.Random(0).sample(tiny.sentences(), k=60), "shuffled.txt")
    expected = distil(models["bpe"], corpus, method="mean", contexts=2)
    assert expected.run["counts"]["sentences"] < 30
    found = static(corpus=shuffled, method="mean", contexts=2)
    assert_allclose(found.vectors, expected.matrix, atol=1e-5)
    assert not np.allclose(found.vectors, static(method="mean", contexts=2, seed=1).vectors)


def test_a_words_first_context_is_among_its_first_two(models, corpus):
    one, two = (distil(models["bpe"], corpus, method="mean", contexts=n) for n in (1, 2))
    for word, vectors in naive_contexts(models["bpe"], 1).items():
        assert np.abs(vectors - (2 * two[word] - one[word])).max(axis=1).min() < 1e-4


def test_one_pass_gives_every_layer_for_the_words_that_are_wanted(models, corpus):
    found = distil_layers(models["bpe"], corpus, vocabulary=["fox", "cat", "zzz"])
    assert list(found) == [0, 1, 2, 3]
    assert sorted(found[2]) == ["cat", "fox"]
    assert_allclose(found[2]["fox"], distil(models["bpe"], corpus, layer=2)["fox"], atol=1e-5)


@pytest.mark.parametrize("family", ["bpe", "wordpiece"])
def test_with_no_contexts_a_word_is_read_alone(models, corpus, family):
    reader = naive.Reader(models[family], causal=family == "bpe")
    found = distil(models[family], corpus, layer=2, contexts=0, method="mean")
    assert found.words == distil(models[family], corpus, layer=2).words
    for word in found:
        ((_, states),) = reader.read(word)
        assert_allclose(found[word], states[2], atol=1e-4)
    named = distil(models[family], corpus, contexts=0, vocabulary=["catfox", "cat", "cat fox"])
    assert named.words == ["cat", "catfox"]


def test_too_little_scratch_means_fewer_contexts_and_says_so(static, capsys):
    expected = static(contexts=3)
    found = static(scratch_gb=3.5 * expected.vectors.nbytes / 1e9)
    assert "at most 3 contexts" in capsys.readouterr().err
    assert_allclose(found.vectors, expected.vectors, atol=1e-5)


def test_the_vocabulary_can_be_cut_by_rank_and_by_sentence_length(static, write):
    assert static(max_words=3).index_to_key == static().index_to_key[:3]
    lines = write(["the cat", "the dog", "a red fox", "a red cat"], "lengths.txt")
    assert static(corpus=lines, min_contexts=2, max_length=2).index_to_key == ["the"]


def test_post_processing_from_the_command_line(models, corpus, tmp_path):
    out = tmp_path / "new" / "vectors.bin"
    flags = ["--layer", "2", "--scaling", "zscore", "--remove-top", "3", "--out", str(out)]
    assert main(["distil", str(models["wordpiece"]), "--corpus", str(corpus), *flags]) == 0
    vectors = KeyedVectors.load_word2vec_format(out, binary=True).vectors
    assert_allclose(vectors.mean(axis=0), 0, atol=1e-5)
    assert np.linalg.matrix_rank(vectors, tol=1e-4) <= 16 - 3
    assert [path.name for path in out.parent.iterdir()] == ["vectors.bin"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layer": 9}, "layers 0 to 3"),
        ({"layer": -1}, "layer="),
        ({"metod": "mean"}, "did you mean 'method'"),
        ({"min_contexts": 999}, "no word"),
        ({"remove_top": 16}, "nothing would be left"),
        ({"scratch_gb": 0}, "scratch_gb=0"),
        ({"protocol": "released", "contexts": 3}, "fixes contexts="),
    ],
)
def test_a_mistake_names_its_cause_and_keeps_the_old_file(static, tmp_path, options, message):
    old = tmp_path / "vectors.txt"
    old.write_text("1 1\nant 1\n")
    with pytest.raises(WordgeomError, match=message):
        static(**options)
    assert old.read_text() == "1 1\nant 1\n"


def test_no_other_file_is_overwritten(models, corpus, write):
    before = corpus.read_bytes()
    with pytest.raises(WordgeomError, match="is the corpus"):
        distil(models["bpe"], corpus, out=corpus)
    notes = write("2023 2024\nmy notes\n", "notes.txt")
    with pytest.raises(WordgeomError, match="no word2vec file"):
        distil(models["bpe"], corpus, out=notes)
    assert (corpus.read_bytes(), notes.read_text()) == (before, "2023 2024\nmy notes\n")


def test_a_damaged_cache_is_made_again(static, private_cache):
    expected = static().vectors
    next(private_cache.glob("distilled/*/*.safetensors")).write_bytes(b"cut")
    assert_allclose(static().vectors, expected)


@pytest.mark.cuda
def test_cuda_gives_the_cpus_vectors(models, corpus, tmp_path, monkeypatch):
    found = []
    for device in ("cuda", "cpu"):
        monkeypatch.setenv("WORDGEOM_CACHE", str(tmp_path / device))
        found.append(distil(models["bpe"], corpus, layer=2, device=device))
    assert found[0].run["device"].startswith("cuda")
    assert_allclose(found[0].matrix, found[1].matrix, atol=1e-5)


@pytest.mark.parametrize("contexts", [0, 5])
def test_no_part_of_a_special_token_is_a_word(models, contexts):
    texts = [f"{text} <|endoftext|>" for text in tiny.sentences()]
    found = distil(models["bpe"], texts, contexts=contexts)
    assert found.words == distil(models["bpe"], tiny.sentences(), contexts=contexts).words
    assert "endoftext" in distil(models["bpe"], texts, contexts=contexts, special_tokens="text")

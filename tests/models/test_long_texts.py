"""A text beyond the model's limit is read in parts, and loses no word."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

import tiny
import wordgeom as wg
from wordgeom.models import forward_pass
from wordgeom.models.loading import open_model
from wordgeom.models.sources import resolve
from wordgeom.options import Options
from wordgeom.probing.probe import sentence_vectors


def sentences(family):
    """Each fits the model's limit, and no two do."""
    length = {"wordpiece": 35, "bpe": 70}[family]
    return [f"The {' '.join([word] * length)}." for word in ("cat", "dog", "sat")]


@pytest.mark.parametrize("batch_tokens", [None, 50])
@pytest.mark.parametrize("family", ["wordpiece", "bpe"])
def test_each_part_has_the_vectors_that_it_has_alone(models, family, batch_tokens):
    parts = sentences(family)
    whole = wg.embed(models[family], ["a dog", " ".join(parts)], batch_tokens=batch_tokens)
    assert_close(
        whole.vectors, wg.embed(models[family], ["a dog", *parts]).vectors, atol=1e-4, rtol=0
    )
    assert set(whole.occurrences["sentence"]) == {0, 1}


@pytest.fixture(scope="module")
def loaded(models):
    return {family: wg.load_model(models[family]) for family in ("wordpiece", "bpe")}


@given(
    st.sampled_from(["wordpiece", "bpe"]),
    st.lists(st.sampled_from(["cat", "cats.", "A", "dog-fox", "zq" * 45, "é" * 70]), min_size=20),
    st.sampled_from([" ", ","]),
)
def test_no_word_is_lost(loaded, family, tokens, gap):
    text = gap.join(tokens * 3)
    found = wg.embed(loaded[family], [text])
    words = text.replace("-", " ").replace(",", " ").replace(".", " ").split()
    assert found.occurrences["word"].tolist() == words
    assert found.vectors.isfinite().all()


def test_measure_and_distil_count_words_at_the_end_of_a_long_text(models):
    texts = [f"{'cat ' * (70 + n)}fox" for n in range(5)]
    result = wg.measure(models["wordpiece"], texts)
    assert set(result.words["word"]) == set(wg.distil(models["wordpiece"], texts)) == {"cat", "fox"}
    assert result.run["counts"]["sentences_read_in_parts"] == 5
    assert not result.run["warnings"]


@pytest.mark.parametrize("family", ["wordpiece", "bpe"])
def test_a_probe_reads_the_mean_of_the_parts(models, family):
    model, parts = open_model(resolve(models[family]), Options()), sentences(family)
    found = sentence_vectors(model, [" ".join(parts), *parts], [1, 2], Options())
    assert_close(found[0], found[1:].mean(dim=0), atol=1e-4, rtol=0)
    assert not torch.allclose(found[0], found[1], atol=1e-2)


def test_a_text_too_long_to_hold_is_refused_with_the_remedy(models, monkeypatch):
    monkeypatch.setattr(forward_pass, "_BYTES_FOR_ONE_TEXT", 10_000)
    with pytest.raises(wg.WordgeomError, match="split_sentences=True"):
        wg.embed(models["wordpiece"], [" ".join(tiny.sentences())])

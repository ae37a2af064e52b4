import unicodedata
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import naive
import tiny
import wordgeom as wg
from wordgeom.models import embedding
from wordgeom.text.words import normalise, offsets_before_normalising, word_spans


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_the_vectors_are_those_of_each_sentence_read_alone(models, family):
    texts = [*tiny.sentences(12), "fox", "fox"]
    found, reader = wg.embed(models[family], texts), naive.Reader(models[family], family == "bpe")
    expected = [(i, *pair) for i, text in enumerate(texts) for pair in reader.read(text)]
    rows = found.occurrences[["sentence", "word"]].itertuples(index=False)
    assert list(rows) == [(i, word) for i, word, _ in expected]
    assert found.vectors.dtype == torch.float32
    assert_allclose(found.vectors, [vectors for *_, vectors in expected], atol=2e-5)
    assert_allclose(found.of("fox"), [v for _, word, v in expected if word == "fox"], atol=2e-5)


def test_offsets_index_the_callers_own_strings(models):
    typed = unicodedata.normalize("NFD", "\t the  café,\u00a0물\n컵 ")
    texts = ["", typed, "...", "red \u200b fox"]
    found = wg.embed(models["wordpiece"], texts)
    spelt = [texts[row.sentence][row.start : row.end] for row in found.occurrences.itertuples()]
    assert found.occurrences["sentence"].tolist() == [1, 1, 1, 1, 3, 3]
    assert found.occurrences["word"].tolist() == ["the", "café", "물", "컵", "red", "fox"]
    assert [unicodedata.normalize("NFC", word) for word in spelt] == list(found.occurrences["word"])
    assert found.of(spelt[1]).equal(wg.embed(models["wordpiece"], ["the café, 물 컵"]).of("café"))


@given(st.text("ae\u0301\u0323\u1100\u1161\u11a8é 물\t\u2000,.", max_size=20))
def test_offsets_survive_normalising(text):
    spans = word_spans(clean := normalise(text), "unicode")
    ends = offsets_before_normalising(text, [end for span in spans for end in span])
    found = [normalise(text[a:b]) for a, b in zip(ends[::2], ends[1::2], strict=True)]
    assert found == [clean[a:b] for a, b in spans]


def test_batches_join_up_to_the_whole(models, corpus, monkeypatch):
    whole = wg.embed(models["bpe"], corpus, layers="1,3", pooling="last")
    monkeypatch.setattr(embedding, "_BYTES_IN_A_BATCH", 4000)
    parts = list(wg.embed_batches(models["bpe"], corpus, layers="1,3", pooling="last"))
    assert len(parts) > 5
    assert max(part.vectors.nbytes for part in parts) <= 4000
    assert (whole.layers, whole.sentences[2]) == ([1, 3], tiny.sentences()[2])
    assert_allclose(torch.cat([part.vectors for part in parts]), whole.vectors, atol=1e-5)
    assert pd.concat([p.occurrences for p in parts], ignore_index=True).equals(whole.occurrences)


def test_a_corpus_too_large_for_memory_is_refused_before_the_model_runs(models, monkeypatch):
    model = wg.load_model(models["bpe"])
    monkeypatch.setattr("psutil.virtual_memory", lambda: Mock(available=1000))
    monkeypatch.setattr(
        "wordgeom.models.embedding.stream_from_model", lambda *_: pytest.fail("it started")
    )
    with pytest.raises(wg.WordgeomError, match="embed_batches"):
        wg.embed(model, tiny.sentences())


def test_an_unknown_word_offers_the_nearest_spellings(models):
    with pytest.raises(wg.WordgeomError, match="nearest spellings are 'cats', 'Cat'"):
        wg.embed(models["bpe"], ["The Cat", "the cats"]).of("catts")


@pytest.mark.parametrize("kind", [tuple, iter, np.array, pd.Series])
def test_any_sequence_of_strings_is_a_corpus(models, corpus, kind):
    found = wg.measure(models["bpe"], kind(tiny.sentences()))
    assert found.layers.equals(wg.measure(models["bpe"], corpus).layers)


CALLS = [wg.embed, wg.embed_batches, wg.measure, wg.distil, lambda _, text: wg.train("lsa", text)]


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    ("corpus", "cause"),
    [
        ("She sat on the bank.", "is one string"),
        ("either/or, he said", "is one string"),
        ("고양이가잔다", "is one string"),
        ("Hello!", "is one string"),
        ("word " * 9000, "is one string"),
        ("my reviews.txt", "neither a file"),
        ("bank", "text goes in a list"),
        (["the cat", None], "item 1 of the corpus is None"),
        ([["the", 7]], "item 0 of the corpus"),
        (["\ud83d"], "half of a Unicode"),
        (pd.DataFrame({"text": []}), "holds no text"),
        ({"a": "b"}, "not a dict"),
        (b"the cat", "not a bytes"),
        (7, "not 7"),
        ([], "no (text|word)"),
    ],
    ids=range(15),
)
def test_what_is_no_corpus_names_its_fault(models, call, corpus, cause):
    with pytest.raises(wg.WordgeomError, match=cause):
        call(models["bpe"], corpus)


def test_objects_display_themselves_and_keep_text_as_text(models):
    texts = [f"<b>x</b> $5 {word}" for word in tiny.WHOLE_WORDS]
    model = wg.load_model(models["bpe"], name="<i>mine")
    found = [call(model, texts, words="whitespace") for call in (wg.embed, wg.distil, wg.measure)]
    facts = ["30 occurrences of 12 words", "2 words in 16 dimensions", "i>mine on your sentences"]
    for one, fact in zip(found, facts, strict=True):
        assert fact in repr(one)
        assert len(repr(one).splitlines()) < 15
        assert "<table" in one._repr_html_()
        assert "&lt;" in one._repr_html_()
        assert not {"<b>x", "<i>m"} & {one._repr_html_()[i : i + 4] for i in range(5000)}

"""A recorded pass gives the model's own vectors, and only to a call that would get the same."""

import pytest
from numpy.testing import assert_allclose

from wordgeom import distil_layers, embed, measure, read_corpus
from wordgeom.models import forward_pass
from wordgeom.models.shared_pass import SHARED_PASS, recording


@pytest.fixture
def folder(models, corpus, tmp_path):
    (tmp_path / "pass").mkdir()
    with recording(tmp_path / "pass"):
        measure(models["bpe"], corpus)
    return tmp_path / "pass"


@pytest.fixture
def sentences_read(monkeypatch):
    read, states = [], forward_pass._states

    def counted(model, rows, *others):
        read.extend(row.text for row in rows)
        return states(model, rows, *others)

    monkeypatch.setattr(forward_pass, "_states", counted)
    return read


def test_the_model_reads_only_what_was_not_recorded(
    models, corpus, folder, sentences_read, monkeypatch
):
    texts = ["a cat a cat a cat on the dog", *read_corpus(corpus)[::-3]]
    expected = embed(models["bpe"], texts)
    sentences_read.clear()
    monkeypatch.setenv(SHARED_PASS, str(folder))
    assert_allclose(embed(models["bpe"], texts).vectors, expected.vectors, atol=1e-5)
    assert sentences_read == texts[:1]


def test_distil_needs_no_second_pass(models, corpus, folder, sentences_read, monkeypatch, tmp_path):
    expected = distil_layers(models["bpe"], corpus)[1]
    sentences_read.clear()
    monkeypatch.setenv(SHARED_PASS, str(folder))
    monkeypatch.setenv("WORDGEOM_CACHE", str(tmp_path / "empty"))
    assert_allclose(distil_layers(models["bpe"], corpus)[1].matrix, expected.matrix, atol=1e-5)
    assert sentences_read == []


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("wordpiece", {}),
        ("bpe", {"pooling": "last"}),
        ("bpe", {"start_token": "none"}),
        ("bpe", {"dtype": "bfloat16"}),
        ("bpe", {"layers": 1}),
    ],
)
def test_another_model_or_reading_gets_its_own_vectors(
    models, corpus, folder, monkeypatch, model, options
):
    expected = embed(models[model], corpus, **options)
    monkeypatch.setenv(SHARED_PASS, str(folder))
    assert_allclose(embed(models[model], corpus, **options).vectors, expected.vectors, atol=1e-5)


def test_a_recording_and_the_scratch_file_stay_within_the_budget(models, corpus, folder, tmp_path):
    size = sum(file.stat().st_size for file in folder.iterdir())
    for times, is_recorded in (1.9, False), (2.1, True):
        (other := tmp_path / str(times)).mkdir()
        with recording(other):
            measure(models["bpe"], corpus, scratch_gb=times * size / 1e9)
        assert any(other.iterdir()) == is_recorded

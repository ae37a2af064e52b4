"""Words and the pieces that make their vectors."""

import unicodedata
from collections import Counter

import pytest
import torch
import transformers

import tiny
from wordgeom import measure
from wordgeom.models.transformer import Transformer
from wordgeom.options import Options
from wordgeom.text.words import word_spans


def load(family, network=None):
    tokenizer = tiny.TOKENIZERS[family]()
    network = network or tiny.network(family, len(tokenizer))
    network = (network.encoder if family == "unigram" else network).eval()
    return Transformer(network, tokenizer, family == "unigram", network.device)


def align(model, text, start_token=True):
    counts = Counter()
    (found,) = model.encode([text], Options(start_token="auto" if start_token else "none"), counts)
    names = model.piece_names(found.ids)
    pieces = [names[start:stop] for start, stop in found.spans]
    return list(zip(found.words, pieces, strict=True)), names, counts


@pytest.mark.parametrize(
    ("segmenter", "words"),
    [
        ("unicode", ["don't", "city's", "well", "known", "3.5", "물"]),
        ("whitespace", ["'don't'", "city's", "well-known,", "$3.5", "물"]),
    ],
)
def test_words(segmenter, words):
    text = "'don't' city's -- well-known, $3.5 물"
    assert [text[start:stop] for start, stop in word_spans(text, segmenter)] == words


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_every_model_sees_the_same_words(family):
    words, _, _ = align(load(family), "p53 binds DNA")
    assert [word for word, _ in words] == ["p53", "binds", "DNA"]


def test_a_decoder_reads_the_intact_sentence_after_a_start_token():
    model = load("bpe")
    assert align(model, "the cat sat")[1] == ["<|endoftext|>", "the", "Ġcat", "Ġsat"]
    assert align(model, "the cat sat", start_token=False)[1] == ["the", "Ġcat", "Ġsat"]


def test_a_bare_space_belongs_to_no_word():
    words, names, _ = align(load("bpe"), "물 컵")
    assert words == [("물", names[1:4]), ("컵", names[5:8])]
    assert names[4] == "Ġ"
    words, names, _ = align(load("unigram"), "물 컵")
    assert (words, names) == ([("물", ["물"]), ("컵", ["컵"])], ["▁", "물", "▁", "컵", "</s>"])


def test_a_piece_that_spans_two_words_counts_for_both():
    words, _, counts = align(load("unigram"), "中文 cat")
    assert words == [("中", ["<unk>"]), ("文", ["<unk>"]), ("cat", ["▁cat"])]
    assert counts["unknown_pieces"] == 1


def test_a_deleted_character_shifts_nothing():
    assert align(load("wordpiece"), "red \u200b fox")[0] == [("red", ["red"]), ("fox", ["fox"])]


def test_a_word_with_no_piece_is_dropped_and_counted():
    model = load("wordpiece")
    model.tokenizer.backend_tokenizer.normalizer = tiny.normalizers.Replace("cat", "")
    words, _, counts = align(model, "red cat fox")
    assert words == [("red", ["red"]), ("fox", ["fox"])]
    assert counts["words_without_a_piece"] == 1


@pytest.mark.parametrize(("family", "text"), [("wordpiece", "[SEP]"), ("bpe", "<|endoftext|>")])
def test_control_tokens_in_text_stay_text(family, text):
    _, names, counts = align(load(family), f"the {text} cat")
    assert names.count(text) == 1
    assert counts["sentences_with_a_control_token"] == 0


def test_a_control_token_that_gets_through_is_counted():
    assert align(load("unigram"), "the </s> cat")[2]["sentences_with_a_control_token"] == 1


@pytest.mark.parametrize(("architecture", "positions"), [("Bert", 8), ("Roberta", 10)])
def test_a_long_sentence_is_cut_at_a_word_boundary(architecture, positions):
    config = getattr(transformers, f"{architecture}Config")(**tiny.bert_shape(positions))
    model = load("wordpiece", getattr(transformers, f"{architecture}Model")(config))
    assert model.tokenizer.model_max_length > 1e29
    assert model.max_length == 8
    _, names, counts = align(model, "the cat sat on a cats dog")
    assert names == ["[CLS]", "the", "cat", "sat", "on", "a", "[SEP]"]
    assert counts["words_beyond_the_length_limit"] == 2
    assert torch.isfinite(model.hidden_states([(5,) * 8])[-1]).all()


def test_composed_and_decomposed_letters_are_one_word(models, write):
    forms = [unicodedata.normalize(form, "고양이") for form in ("NFC", "NFD")]
    lines = [f"{forms[i % 2]} {word}" for i, word in enumerate(tiny.WHOLE_WORDS)]
    result = measure(models["wordpiece"], write(lines))
    assert set(zip(result.words["word"], result.words["contexts"], strict=True)) == {(forms[0], 10)}
    assert result.run["warnings"][0].startswith("50% of the pieces are unknown")


def test_text_without_spaces_points_to_the_flag(models, write):
    lines = [f"我喜欢猫{number}" for number in "一二三四五六"]
    assert 'words="whitespace"' in measure(models["bpe"], write(lines)).run["warnings"][0]
    segmented = write([line.replace("喜欢", " 喜欢 ") for line in lines])
    result = measure(models["bpe"], segmented, words="whitespace")
    assert set(result.words["word"]) == {"我", "喜欢"}
    assert not result.run["warnings"]

"""Words and the pieces that make their vectors."""

import unicodedata
from collections import Counter
from functools import partial

import pytest
import torch
import transformers

import tiny
import wordgeom as wg
from wordgeom import measure
from wordgeom.models.transformer import Transformer
from wordgeom.options import Options
from wordgeom.text.words import normalise, word_spans


def load(family, network=None):
    tokenizer = tiny.TOKENIZERS[family]()
    network = network or tiny.network(family, len(tokenizer))
    network = (network.encoder if family == "unigram" else network).eval()
    return Transformer(network, tokenizer, family == "unigram", network.device)


def align(model, text, start_token=True, **options):
    counts = Counter()
    chosen = Options(start_token="auto" if start_token else "none", **options)
    (found,) = model.encode([text], chosen, counts)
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
def test_a_special_token_is_no_word_unless_it_is_read_as_text(family, text):
    words, names, _ = align(load(family), f"the {text} cat")
    assert (names.count(text), [word for word, _ in words]) == (2, ["the", "cat"])
    words, names, _ = align(load(family), f"the {text} cat", special_tokens="text")
    assert (names.count(text), len(words)) == (1, 3)


@pytest.mark.parametrize("words", ["unicode", "whitespace"])
@pytest.mark.parametrize("special", [True, False])
@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_markers_get_the_tokenizers_own_ids(family, special, words):
    tokenizer, text = tiny.TOKENIZERS[family](), "the [E1]cat [/E1] sat p53"
    tokenizer.add_tokens(["[E1]", "[/E1]"], special_tokens=special)
    tokenizer.add_tokens(["p53"])
    model = wg.load_model(tiny.network(family, len(tokenizer)).eval(), tokenizer=tokenizer)
    found = wg.embed(model, [text], start_token="none" if family == "bpe" else "auto", words=words)
    assert found.occurrences["word"].tolist() == ["the", "cat", "sat", "p53"]
    ids = tokenizer(text)["input_ids"]
    network = model.network.encoder if family == "unigram" else model.network
    expected = network(torch.tensor([ids])).last_hidden_state[0]
    place = ids.index(tokenizer.convert_tokens_to_ids("p53"))
    torch.testing.assert_close(found.vectors[-1, -1], expected[place].detach())


def test_a_chat_is_read_as_its_template_wrote_it():
    tokenizer = tiny.bpe()
    tokenizer.add_tokens(["<|im_start|>", "<|im_end|>"], special_tokens=True)
    tokenizer.chat_template = (
        "{% for m in messages %}<|im_start|>{{ m.role }}\n\n{{ m.content }}<|im_end|>\n{% endfor %}"
    )
    chat = [{"role": "user", "content": "the cat"}, {"role": "assistant", "content": "sat"}]
    text = tokenizer.apply_chat_template(chat, tokenize=False)
    network = tiny.network("bpe", len(tokenizer)).eval()
    _, names, _ = align(Transformer(network, tokenizer, False, network.device), normalise(text))
    assert names == tokenizer.tokenize(text)
    found = wg.embed(wg.load_model(network, tokenizer=tokenizer), [" " + text]).occurrences
    words = [(" " + text)[start:end] for start, end in zip(found.start, found.end, strict=True)]
    assert words == found["word"].tolist() == ["user", "the", "cat", "assistant", "sat"]


@pytest.mark.parametrize(("architecture", "positions"), [("Bert", 8), ("Roberta", 10)])
def test_a_long_sentence_is_cut_between_words(architecture, positions):
    config = getattr(transformers, f"{architecture}Config")(**tiny.bert_shape(positions))
    model = load("wordpiece", getattr(transformers, f"{architecture}Model")(config))
    assert model.tokenizer.model_max_length > 1e29
    assert model.max_length == 8
    _, names, counts = align(model, "the cat sat on a cats dog")
    assert " ".join(names) == "[CLS] the cat sat on a [SEP] [CLS] cat ##s dog [SEP]"
    assert counts["sentences_read_in_parts"] == 1
    assert torch.isfinite(model.hidden_states([(5,) * 8])[-1]).all()


def test_composed_and_decomposed_letters_are_one_word(models, write):
    forms = [unicodedata.normalize(form, "고양이") for form in ("NFC", "NFD")]
    lines = [f"{forms[i % 2]} {word}" for i, word in enumerate(tiny.WHOLE_WORDS)]
    result = measure(models["wordpiece"], write(lines))
    assert set(zip(result.words["word"], result.words["contexts"], strict=True)) == {(forms[0], 10)}
    assert result.run["warnings"][0].startswith("50% of the pieces are unknown")


@pytest.mark.parametrize("words", ["unicode", "whitespace"])
@pytest.mark.parametrize(
    "text", ["我喜欢猫也喜欢狗和鱼", "わたしはねこがすきです", "ฉันชอบแมวและสุนัขมาก"]
)
def test_text_without_spaces_is_refused_with_the_remedy(models, text, words):
    lines = [text + text[: n + 1] for n in range(8)]
    calls = [partial(call, models["bpe"]) for call in (measure, wg.distil, wg.embed)]
    for call in [*calls, partial(wg.train, "cbow")]:
        with pytest.raises(wg.WordgeomError, match=r'segmenter.*words="whitespace"'):
            call(lines, words=words)


def test_text_that_was_segmented_is_read_at_its_spaces(models, write):
    lines = [f"我喜欢猫{number}" for number in "一二三四五六"]
    segmented = write([line.replace("喜欢", " 喜欢 ") for line in lines])
    result = measure(models["bpe"], segmented, words="whitespace")
    assert set(result.words["word"]) == {"我", "喜欢"}
    assert not result.run["warnings"]

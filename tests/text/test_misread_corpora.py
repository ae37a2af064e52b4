"""Files whose text is easily taken for something else."""

import json
import textwrap

import pytest

import wordgeom as wg

SENTENCES = ["The cat sat on the mat.", "A dog ran after it."]


def treebank(with_text):
    blocks = []
    for text in SENTENCES:
        words = enumerate(text.split(), 1)
        rows = [f"{n}\t{w}\t{w}\tNOUN\tNN\tNumber=Sing\t0\troot\t_\t_" for n, w in words]
        blocks.append("\n".join(["# sent_id = 1", *[f"# text = {text}"] * with_text, *rows]))
    return "\n\n".join(blocks) + "\n\n"


@pytest.mark.parametrize("with_text", [True, False])
def test_a_treebank_gives_its_sentences(write, with_text):
    assert wg.read_corpus(write(treebank(with_text), "en.conllu")) == SENTENCES


def test_a_word_a_line_with_tags_is_refused_by_the_formats_name(write):
    content = "\n".join("".join(f"{w} NN B-NP O\n" for w in s.split()) for s in SENTENCES)
    with pytest.raises(wg.WordgeomError, match="CoNLL"):
        wg.read_corpus(write(content, "train.txt"))


def test_a_chat_log_is_not_read_by_its_system_prompt(write):
    rows = [
        {"id": f"a{n}", "system": "You are a helpful assistant.", "messages": [{"content": text}]}
        for n, text in enumerate(SENTENCES)
    ]
    with pytest.raises(wg.WordgeomError, match="messages"):
        wg.read_corpus(write(list(map(json.dumps, rows)), "chats.jsonl"))


def test_prose_with_one_comma_a_line_is_prose(write):
    lines = ["Body, mind and soul", "When it rains, we stay inside.", "Later, the sun came out."]
    assert wg.read_corpus(write(lines)) == lines


@pytest.mark.parametrize("width", [40, 72])
def test_hard_wrapped_prose_gives_whole_sentences(write, width):
    sentences = wg.read_corpus("sample")[:12]
    path = write(
        "\n\n".join(textwrap.fill(" ".join(sentences[n : n + 4]), width) for n in (0, 4, 8))
    )
    found = wg.read_corpus(path, split_sentences=True)
    assert [text.replace("- ", "-") for text in found] == [s.replace("- ", "-") for s in sentences]


def test_one_very_long_line_can_be_trained_on(write):
    path = write(" ".join(f"w{n * n % 101}" for n in range(520_000)))
    assert path.stat().st_size > 2e6
    assert len(wg.train("cbow", path, dim=4, epochs=1)) == 51

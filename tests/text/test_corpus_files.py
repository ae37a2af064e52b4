"""A file as people really save it gives the clean file's sentences, or names what is wrong."""

import bz2
import csv
import gzip
import io
import json
import lzma
import random
import tarfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wordgeom import WordgeomError
from wordgeom.options import Options
from wordgeom.text import corpora
from wordgeom.text import files as text_files
from wordgeom.text.corpora import load_corpus
from wordgeom.text.corpus_files import read_texts, stream_texts
from wordgeom.text.tables import rows_of

TEXTS = [
    "The café is open.",
    'She said "no", twice; then left.',
    "null",
    "We sold 007 hats, at last.",
]
PLAIN = "\n".join(TEXTS) + "\n"


def table(header=("id", "text", "score"), delimiter=",", score="2.5"):
    file = io.StringIO()
    writer = csv.writer(file, delimiter=delimiter)
    writer.writerows([header] if header else [])
    writer.writerows([i, text, score] for i, text in enumerate(TEXTS))
    return file.getvalue()


def json_lines(key="text"):
    return "".join(json.dumps({"id": i, key: text}) + "\n" for i, text in enumerate(TEXTS))


def read(path, **options):
    return load_corpus(path, Options(**options)).sentences


SAVED = {
    "bom.txt": PLAIN.encode("utf-8-sig"),
    "crlf.txt": PLAIN.replace("\n", "\r\n"),
    "cr.txt": PLAIN.replace("\n", "\r"),
    "utf16.txt": PLAIN.encode("utf-16"),
    "utf32.txt": PLAIN.encode("utf-32"),
    "blank.txt": "\n \n" + PLAIN.replace("\n", "\n\n"),
    "indented.txt": "\t" + PLAIN.replace("\n", "\n\t"),
    "no_suffix": PLAIN,
    "a.txt.gz": gzip.compress(PLAIN.encode()),
    "a.csv.bz2": bz2.compress(table().encode()),
    "a.jsonl.xz": lzma.compress(json_lines().encode()),
    "plain.csv": table(),
    "UPPER.CSV": table(("ID", " Text ", "Score")),
    "semicolons.csv": table(delimiter=";", score="2,5"),
    "decimal_commas.csv": table(score="2,5"),
    "hint.csv": "sep=;\n" + table(delimiter=";"),
    "title.csv": "Survey, spring\nexported today\n\n" + table(),
    "padded_title.csv": "Text,,\n,,\n" + table() + ",,\n",
    "german.csv": "Umfrage\n" + table(("Nr", "Satz", "Wert"), ";", "2,5"),
    "two_headers.csv": "key,answer,answer\n" + table(("id", "review", "score")),
    "no_header.csv": table(None),
    "row_numbers.csv": table(("text", "score")),
    "twice_the_header.csv": table() + "id,text,score\n",
    "one_column.csv": 'sentence\nThe café is open.\n"She said ""no"", twice; then left."\nnull\n'
    + "We sold 007 hats, at last.",
    "wrapped_cell.csv": table().replace("hats, at", "hats,\nat"),
    "plain.tsv": table(delimiter="\t"),
    "one_column.tsv": PLAIN,
    "excel_unicode.txt": table(delimiter="\t").encode("utf-16"),
    "plain.jsonl": json_lines() + '{"id": 9, "text": null}\n\n',
    "other_key.jsonl": json_lines("review"),
    "strings.jsonl": "\n".join(map(json.dumps, TEXTS)),
    "lines.txt": json_lines(),
    "array.jsonl": json.dumps(TEXTS),
    "array.json": json.dumps([{"text": text} for text in TEXTS], indent=1),
}


@pytest.mark.parametrize("name", SAVED)
def test_same_sentences_as_the_clean_file(write, name):
    assert read(write(SAVED[name], name)) == TEXTS


LABELS = ["pos", "neg", "neg", "pos"]
FRAMES = {
    "named": pd.DataFrame({"text": TEXTS, "label": LABELS}),
    "unfamiliar": pd.DataFrame({"stars": [5, 1, 1, 4], "review": TEXTS, "label": LABELS}),
    "numbered": pd.DataFrame(zip(TEXTS, LABELS, strict=True)),
    "three numbered": pd.DataFrame(zip(LABELS, TEXTS, [0.5, 1, 2, 3], strict=True)),
    "some numbered": pd.DataFrame({1: LABELS, 3: TEXTS}),
    "one named": pd.DataFrame({"text": TEXTS}),
    "one unfamiliar": pd.DataFrame({"review": TEXTS}),
    "one numbered": pd.DataFrame(TEXTS),
    "series": pd.Series(TEXTS),
    "named series": pd.Series(TEXTS, name="review"),
    "shuffled index": pd.DataFrame(TEXTS, index=[7, 3, 0, 12]),
    "named index": pd.DataFrame(TEXTS).rename_axis("id"),
    "index of strings": pd.DataFrame({"review": TEXTS}, index=list("wxyz")),
    "saved twice": pd.DataFrame({"Unnamed: 0": range(4), "review": TEXTS}),
}


def both_readers(path, column=None):
    texts = read_texts(path, column, None)
    assert list(stream_texts(path, column, None)) == texts
    return texts


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize(("name", "sep"), [("a.csv", ","), ("a.csv", ";"), ("a.tsv", "\t")])
@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("header", [True, False])
def test_what_to_csv_writes(write, frame, name, sep, index, header):
    saved = FRAMES[frame].to_csv(sep=sep, index=index, header=header)
    assert both_readers(write(saved, name)) == TEXTS


@pytest.mark.parametrize("frame", ["named", "numbered", "one named", "series", "named index"])
def test_a_csv_called_txt(write, frame):
    assert both_readers(write(FRAMES[frame].to_csv(), "a.txt")) == TEXTS


def test_prose_with_a_comma_on_every_line_is_no_table(write):
    lines = ["Well, it rains.", "Yes, it does.", "No, it snows."]
    assert read(write(lines)) == lines
    assert read(write(["text", *lines], "a.csv")) == lines


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.filterwarnings("ignore:.*(column names|Index name)")
def test_what_to_json_writes(write, frame):
    saved = FRAMES[frame]
    orients = ["index", "split", "records", "table"] + ["columns", "values"] * (saved.ndim - 1)
    for orient in orients:
        for indent in (0, 2):
            path = write(saved.to_json(orient=orient, indent=indent), "a.json")
            assert both_readers(path) == TEXTS, orient
    assert (
        both_readers(write(pd.DataFrame(saved).to_json(orient="records", lines=True), "a.json"))
        == TEXTS
    )
    assert both_readers(write(saved.to_json(), "a.jsonl")) == TEXTS


@pytest.mark.parametrize(
    "value",
    [
        {"data": TEXTS},
        {"version": 2, "data": [{"text": text} for text in TEXTS]},
        {"reviews": TEXTS},
        {"text": TEXTS, "label": LABELS},
    ],
)
def test_an_object_around_the_texts(write, value):
    assert both_readers(write(json.dumps(value, indent=2), "a.json")) == TEXTS


def test_one_record_on_one_line_stays_a_record(write):
    assert read(write('{"text": "A cat.", "tags": ["a b", "c d"]}', "a.json")) == ["A cat."]
    assert read(write('{"review": "A cat sat here.", "tags": ["a"]}', "a.json")) == [
        "A cat sat here."
    ]


def test_a_to_json_line_may_be_longer_than_a_line_of_text(write):
    texts = [f"Sentence {i} " + "of words " * 100 for i in range(2000)]
    assert both_readers(write(pd.DataFrame({"text": texts}).to_json(), "a.json")) == texts


@pytest.mark.parametrize("name", ["sent", "content"])
@pytest.mark.parametrize("labels", [LABELS, ["very good", "very bad"] * 2])
def test_a_label_with_the_name_of_a_text_column_is_not_the_corpus(write, name, labels):
    path = write(pd.DataFrame({"review": TEXTS, name: labels}).to_csv(index=False), "a.csv")
    with pytest.raises(WordgeomError, match=f"review,{name} with column="):
        read(path)
    assert read(path, column="review") == TEXTS


@pytest.mark.parametrize(
    ("name", "content", "count", "notice"),
    [
        ("a.csv", "0,1\nA cat sat.,pos\n", 1, "as its header: '0,1'"),
        ("a.csv", "0,1\nA cat sat.,pos\n", 1, "reading column 0 of"),
        ("a.csv", SAVED["title.csv"], 4, "skipping lines 1 to 2 of a.csv as a title"),
        ("a.txt", "0\nA cat sat.\n", 1, "as its header: '0'"),
    ],
)
def test_a_guess_is_reported(write, capsys, name, content, count, notice):
    assert len(read(write(content, name))) == count
    assert notice in capsys.readouterr().err


def test_short_texts_are_not_taken_for_a_header(write):
    texts = ["great product", "love it", "works well for me and my family.", "bad fit"]
    saved = pd.DataFrame(zip(texts, LABELS, strict=True)).to_csv(header=False, index=False)
    assert read(write(saved, "a.csv")) == texts
    texts = ["It rained all day.", "content", "It rained again."]
    assert read(write(texts, "a.csv")) == texts


def test_a_column_called_by_a_number(write):
    assert read(write(FRAMES["three numbered"].to_csv(), "a.csv"), column="1") == TEXTS


def test_an_empty_file_is_not_streamed(write):
    with pytest.raises(WordgeomError, match="is empty"):
        stream_texts(write("\n"), None, None)


def test_other_formats_are_named(write, tmp_path):
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as archive:
        archive.add(write(PLAIN), "corpus.txt")
    np.save(tmp_path / "a.npy", TEXTS)
    FRAMES["named"].to_pickle(tmp_path / "a.pkl")
    for name, kind in {"a.tar.gz": "tar archive", "a.npy": "NumPy", "a.pkl": "pickle"}.items():
        for reader in read_texts, stream_texts:
            with pytest.raises(WordgeomError, match=f"is a {kind}"):
                reader(tmp_path / name, None, None)


@pytest.mark.parametrize("column", ["Satz", "SATZ", "2"])
def test_a_named_column(write, column):
    assert read(write(SAVED["german.csv"], "a.csv"), column=column) == TEXTS


def test_numbered_sentence_columns_belong_together(write):
    path = write("score,sentence1,sentence2\n1,A cat sat.,A dog ran.\n", "a.csv")
    assert read(path) == ["A cat sat.", "A dog ran."]


@pytest.mark.parametrize("delimiter", ["\t", ","])
def test_an_unpaired_quote_joins_nothing(write, delimiter):
    inches = 'It is 5"' if delimiter == "\t" else 'It is 5" long'
    text = f'4\t"Stop now\tHe stops\n1\t{inches}\tA nail\n'.replace("\t", delimiter)
    assert read(write(text, "a.csv"), column="2,3") == ['"Stop now', "He stops", inches, "A nail"]


@given(st.lists(st.lists(st.text('ab ,;"\n', min_size=1), min_size=2, max_size=4), max_size=5))
def test_reads_what_the_csv_module_writes(rows):
    file = io.StringIO()
    csv.writer(file, lineterminator="\n").writerows(rows)
    expected = [[cell.strip() for cell in row] for row in rows]
    assert [row.cells for row in rows_of(file.getvalue(), ",")] == list(filter(any, expected))


def test_windows_1252_names_the_line_and_the_flag(write):
    path = write(f"First.\n{PLAIN}".encode("cp1252"))
    with pytest.raises(WordgeomError, match=r'line 2 .* encoding="cp1252"'):
        read(path)
    assert read(path, encoding="cp1252")[1:] == TEXTS


REFUSED = {
    "unsure.csv": ("great product\nlove it\nIt works.\nbad fit", {}, "a header or data"),
    "empty.txt": ("", {}, "is empty"),
    "header.csv": ("id,text\n", {}, "no rows"),
    "two.csv": ("question,answer\nIs it red?,It is not red.\n", {}, "question,answer with column="),
    "misspelt.csv": (table(), {"column": "txet"}, "did you mean 'text'"),
    "beyond.csv": (table(), {"column": "4"}, "has no column '4'"),
    "twins.csv": (table(("text", "text", "n")), {"column": "text"}, "several columns"),
    "ragged.csv": ("id,text\n1,A cat.\n2,Well, a dog.\n3,A fox.\n", {}, "line 3 .* 3 cells"),
    "cut.txt.gz": (gzip.compress(PLAIN.encode())[:-12], {}, "cut short"),
    "bad.jsonl": (json_lines() + '{"text": "cut', {}, "line 5 .* not JSON"),
    "nested.jsonl": ('{"text": {"en": "a"}, "n": 1}', {"column": "text"}, "an object, not text"),
    "surrogate.jsonl": ('{"text": "a \\ud83d b"}', {}, "half of a Unicode character"),
    "deep.json": ("[" * 200_000 + "]" * 200_000, {}, r"nested beyond the limit of about [\d,]+"),
    "deep.jsonl": ('{"text": "A."}\n' + '{"a":' * 2000 + "1" + "}" * 2000, {}, "nested beyond"),
    "cut.json": (json.dumps({"data": TEXTS}, indent=1)[:-9], {}, "line 6 .* not JSON"),
    "lists.json": ('{"train": ["A cat.", "A dog."], "test": ["A fox."]}', {}, "train, test"),
    "book.xlsx": (b"PK\x03\x04rest", {}, "Office file"),
    "no_mark.txt": ("A cat.".encode("utf-16-le"), {}, 'encoding="utf-16-le"'),
    "codec.txt": (PLAIN, {"encoding": "klingon"}, "not a known text encoding"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_its_cause(write, name):
    content, options, cause = REFUSED[name]
    with pytest.raises(WordgeomError, match=cause):
        read(write(content, name), **options)


def test_a_100_mb_line(write):
    with pytest.raises(WordgeomError, match=r"line 2 .* limit of 1,000,000 characters"):
        read(write(b"Short.\n" + b"word " * 20_000_000))


def test_size_limits(write, monkeypatch):
    monkeypatch.setattr(corpora, "MAX_SENTENCES", 3)
    with pytest.raises(WordgeomError, match="max_sentences="):
        read(write(PLAIN))
    assert len(read(write(PLAIN), max_sentences=3)) == 3
    monkeypatch.setattr(text_files, "MAX_FILE_BYTES", 1000)
    with pytest.raises(WordgeomError, match="more than the limit"):
        read(write(gzip.compress(b"a\n" * 1000), "a.gz"))


def test_a_sample_follows_the_seed_and_not_the_order(write):
    lines = [f"Sentence {i}." for i in range(100)]
    chosen = read(write(lines), max_sentences=10)
    random.Random(0).shuffle(lines)
    assert sorted(read(write(lines), max_sentences=10)) == sorted(chosen)
    assert sorted(read(write(lines), max_sentences=10, seed=1)) != sorted(chosen)


def test_paragraphs_are_split_by_the_rules_of_their_language(write):
    path = write("Er kam am 3. Oktober an. Dann ging er.\n")
    expected = ["Er kam am 3. Oktober an.", "Dann ging er."]
    assert read(path, split_sentences=True, language="de") == expected
    assert len(read(path)) == 1


@pytest.mark.data
def test_sts_has_the_authors_sentences():
    sentences = read("sts", protocol="released")
    assert (len(sentences), len(set(sentences))) == (29_566, 23_812)


@pytest.mark.data
def test_the_three_languages_hold_the_same_pairs():
    assert {len(read(f"stsb-{language}")) for language in ("en", "de", "ko")} == {2 * 1379}

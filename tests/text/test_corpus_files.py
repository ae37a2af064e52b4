"""A file as people really save it gives the clean file's sentences, or names what is wrong."""

import bz2
import csv
import gzip
import io
import json
import lzma
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wordgeom import WordgeomError
from wordgeom.options import Options
from wordgeom.text import corpora
from wordgeom.text import files as text_files
from wordgeom.text.corpora import load_corpus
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
    with pytest.raises(WordgeomError, match=r"line 2 .* --encoding cp1252"):
        read(path)
    assert read(path, encoding="cp1252")[1:] == TEXTS


REFUSED = {
    "empty.txt": ("", {}, "is empty"),
    "header.csv": ("id,text\n", {}, "no rows"),
    "two.csv": ("question,answer\nIs it red?,It is not red.\n", {}, "--column: question,answer"),
    "misspelt.csv": (table(), {"column": "txet"}, "did you mean 'text'"),
    "beyond.csv": (table(), {"column": "4"}, "has no column '4'"),
    "twins.csv": (table(("text", "text", "n")), {"column": "text"}, "several columns"),
    "ragged.csv": ("id,text\n1,A cat.\n2,Well, a dog.\n3,A fox.\n", {}, "line 3 .* 3 cells"),
    "cut.txt.gz": (gzip.compress(PLAIN.encode())[:-12], {}, "cut short"),
    "bad.jsonl": (json_lines() + '{"text": "cut', {}, "line 5 .* not JSON"),
    "nested.jsonl": ('{"text": ["a", "b"]}', {"column": "text"}, "a list or an object"),
    "surrogate.jsonl": ('{"text": "a \\ud83d b"}', {}, "half of a Unicode character"),
    "book.xlsx": (b"PK\x03\x04rest", {}, "Office file"),
    "no_mark.txt": ("A cat.".encode("utf-16-le"), {}, "--encoding utf-16-le"),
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
    with pytest.raises(WordgeomError, match="--max-sentences"):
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

import io
import re

import numpy as np
import pandas as pd
import pytest

from wordgeom import WordgeomError
from wordgeom.static.benchmark_files import read_benchmark_file

PAIRS = [("null", "NA"), ("007", "café"), ("cat", "dog")]
PLAIN = "null NA 1.5\n007 café 8\ncat dog -0.25\n"
TABS = PLAIN.replace(" ", "\t")
PAIR_FORMS = {
    "spaces": PLAIN,
    "tabs": TABS,
    "decimal commas": PLAIN.replace(".", ","),
    "comments": "# my pairs\n# word word score\n" + TABS,
    "header": "Word 1\tWord 2\tHuman (mean)\n" + TABS,
    "unfamiliar header": "left\tright\tVote\n" + TABS,
    "excel": "\ufeffMy pairs;;\r\n;;\r\nWORD1;WORD2;SCORE\r\n"
    + PLAIN.replace(" ", ";").replace(".", ",").replace("\n", "\r\n"),
    "title": "Ratings from March\n\n" + TABS,
    "utf-16": TABS.encode("utf-16"),
    "pandas": ",word1,word2,similarity\n0,null,NA,1.5\n1,007,café,8\n2,cat,dog,-0.25\n",
    "more columns": "word1,word2,POS,score,SD\nnull,NA,N,1.5,1\n007,café,N,8,2\ncat,dog,N,-.25,1\n",
    "r": '"word1" "word2" "score"\n"1" "null" "NA" 1.5\n"2" "007" "café" 8\n"3" "cat" "dog" -.25\n',
    "numbered by floats": "0\t1\t2.0\n" + TABS,
    "rating first": "1.5\tnull\tNA\n8\t007\tcafé\n-0.25\tcat\tdog\n",
}


@pytest.mark.parametrize("form", PAIR_FORMS)
def test_every_form_gives_the_same_pairs(write, form):
    found = read_benchmark_file(write(PAIR_FORMS[form]))
    assert (found.pairs, found.gold) == (PAIRS, [1.5, 8, -0.25])


@pytest.mark.parametrize(
    "text",
    [
        ": pets\ncat cats dog dogs\n\n: places\nRome Italy Oslo Norway\n",
        ",type,word1,word2,word3,target\n0,pets,cat,cats,dog,dogs\n1,places,Rome,Italy,Oslo,Norway",
        "a;b;c;d;category\ncat;cats;dog;dogs;pets\nRome;Italy;Oslo;Norway;places\n",
        ": pets,,,\ncat,cats,dog,dogs\n: places,,,\nRome,Italy,Oslo,Norway\n",
    ],
)
def test_every_form_gives_the_same_analogies(write, text):
    assert read_benchmark_file(write(text)).questions == [
        ("cat", "cats", "dog", ("dogs",), "pets"),
        ("Rome", "Italy", "Oslo", ("Norway",), "places"),
    ]


@pytest.mark.parametrize("text", ["a b c d\na b c zzz\n", "one 1 two 2\n2 two 1 one\n"])
def test_letters_and_numbers_can_be_a_questions_words(write, text):
    found = read_benchmark_file(write(text)).questions
    assert [[*q[:3], *q.answers] for q in found] == [line.split() for line in text.splitlines()]


@pytest.mark.parametrize(
    "text",
    [
        "word1,word2,word3,word4,difficulty\ncat,cats,dog,dogs,3\n",
        "A,B,C,answer\ncat,cats,dog,dogs\n",
        "a,a*,b,b*\ncat,cats,dog,dogs\n",
    ],
)
def test_other_headers_of_analogies(write, text):
    found = read_benchmark_file(write(text), score_column="meant for another file")
    assert found.questions == [("cat", "cats", "dog", ("dogs",), "")]


def test_an_empty_column_keeps_its_number(write):
    assert read_benchmark_file(write("cat,dog,,75,1\nant,bee,,5,2\n"), score_column="4").gold == [
        75,
        5,
    ]


def test_a_phrase_is_one_word_in_a_table(write):
    assert read_benchmark_file(write("T cell,blood,7\n#tag,#,1\n")).pairs == [
        ("T cell", "blood"),
        ("#tag", "#"),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "neither pairs"),
        ("cat dog\nant bee\n", "neither pairs"),
        ("word1,word2,score\n", "neither pairs"),
        ("cat dog 1\nant bee high\ncow pig 2\nelk yak 3\n", "line 2 .* 'high'"),
        ("cat,dog,\nant,bee,1\ncow,pig,2\n", "line 1 .* ''"),
        ("word1,word2,score\ncat,dog,high\nant,bee,1\ncow,pig,2\n", "line 2 .* 'high'"),
        ("cat,dog,#DIV/0!\nant,bee,1\ncow,pig,2\n", "line 1 .* '#DIV/0!'"),
        ("big cat dog 1\nant bee 1\ncow pig 2\n", "line 1 .* 4 fields"),
        (": pets\ncat cats\nant ants bee bees\ncow cows pig pigs\n", "line 2 .* 2 fields"),
        ("cat dog 1\nant bee\ncow pig 2\n", "line 2 .* 2 fields"),
        ("cat,dog,1\nant,,2\n", "line 2 .* lacks a word"),
        ("id,word1,word2,vote\n7,cat,dog,75%\n9,ant,bee,5%\n", "no column of plain numbers"),
        (",word1,word2\n0,cat,dog\n1,ant,bee\n", "no column of plain numbers"),
        ("cat\tn\tdog\tn\t75\nant\tn\tbee\tn\t5\n", "word1, word2"),
        ("x,y,ann,bob\ncat,dog,1,2\nant,bee,2,1\n", "ann, bob with score_column="),
        ("café thé 1\n".encode("cp1252"), "line 1 .* encoding="),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(write, content, message):
    with pytest.raises(WordgeomError, match=message):
        read_benchmark_file(write(content))


def test_the_flags_that_the_messages_name_work(write):
    table = write("x,y,ann,bob\ncafé,dog,1,2\nant,bee,2,1\n".encode("cp1252"))
    found = read_benchmark_file(table, "cp1252", "Bob")
    assert (found.pairs[0], found.gold) == (("café", "dog"), [2, 1])
    assert read_benchmark_file(write(PLAIN), "cp1252").pairs == PAIRS


RATED = [(*pair, gold) for pair, gold in zip(PAIRS, [1.5, 8, -0.25], strict=True)]
ASKED = [("cat", "cats", "dog", "dogs"), ("Rome", "Italy", "Oslo", "Norway")]


def saved_forms(frame):
    indexes = [frame, frame.set_axis([7, 3, 12][: len(frame)]), frame.rename_axis("id")]
    for table in [*indexes, frame.reset_index(), frame.reset_index(names="Unnamed: 0")]:
        for sep in ",;\t ":
            if sep != " " or "Unnamed: 0" not in table:
                yield "a.csv", table.to_csv(sep=sep)
        for orient in ("columns", "index", "split", "records", "table"):
            if orient != "table" or "index" not in table:  # pandas cannot write that
                yield "a.json", table.to_json(orient=orient)
    for index in (True, False):
        yield "a.csv", frame.to_csv(index=index, header=False)
        yield "a.txt", frame.to_string(index=index)
    yield "a.csv", frame.to_csv(index=False)
    yield "a.csv", frame.set_axis(list("xyz")[: len(frame)]).to_csv()
    yield "a.json", frame.to_json(orient="values")
    yield "a.jsonl", frame.to_json(orient="records", lines=True)
    file = io.StringIO()
    np.savetxt(file, frame, "%s", header=" ".join(map(str, frame)))
    yield "a.txt", file.getvalue()


@pytest.mark.parametrize(
    "names", [None, [1, 2, 5], ["word1", "word2", "score"], ["left", "right", "vote"]]
)
def test_pairs_as_pandas_and_numpy_save_them(write, names):
    for name, content in saved_forms(pd.DataFrame(RATED, columns=names)):
        found = read_benchmark_file(write(content, name))
        assert (found.pairs, found.gold) == (PAIRS, [1.5, 8, -0.25]), content


@pytest.mark.parametrize("names", [None, list("abcd"), ["V1", "V2", "V3", "V4"]])
def test_analogies_as_pandas_and_numpy_save_them(write, names):
    for name, content in saved_forms(pd.DataFrame(ASKED, columns=names)):
        found = read_benchmark_file(write(content, name)).questions
        assert [(*q[:3], *q.answers) for q in found] == ASKED, content


@pytest.mark.parametrize(
    ("content", "notice"),
    [
        ("0,1,2\ncat,dog,7.5\n", "line 1 of .* as its header"),
        (",left,right,vote\n0,cat,dog,7.5\n", "words from columns left, right"),
        (",left,right,vote\n0,cat,dog,7.5\n", "ratings from column vote"),
    ],
)
def test_a_guess_is_reported(write, capsys, content, notice):
    read_benchmark_file(write(content, "a.csv"))
    assert re.search(notice, capsys.readouterr().err)


def test_the_offered_column_is_the_one_that_is_read(write):
    path = write("0,1,2,3\ncat,dog,1,5\nant,bee,2,4\n")
    with pytest.raises(WordgeomError, match="2, 3 with score_column="):
        read_benchmark_file(path)
    assert read_benchmark_file(path, score_column="3").gold == [5, 4]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (",word,score\n0,cat,7.5\n1,dog,2\n", "neither pairs"),
        ('[["cat", "dog", 1], ["ant", null, 2]]', "item 2 .* lacks a word"),
        ('[["cat", "dog", 1], ["ant", ["bee"], 2]]', "item 2 .* a list"),
        ('cat\t"dog\nant"\t1\ncow\tpig\t2\n', "line 1 .* spans lines"),
    ],
)
def test_a_saved_table_of_something_else_is_refused(write, content, message):
    with pytest.raises(WordgeomError, match=message):
        read_benchmark_file(write(content))

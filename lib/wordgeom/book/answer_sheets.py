"""The two tests of Mikolov, Yih and Zweig, item by item, so that two models can be paired."""

from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import DisjointSet

import wordgeom as wg
from wordgeom import Vectors

COMMON_WORDS = 36_000  # the size of the vocabulary in the paper's Table 3


def msr_answers(vectors: Vectors, **options: Any) -> pd.DataFrame:
    """Make the `answer_sheet` of the MSR test, with each question's tags, such as NN_NNS."""
    tags = pd.read_csv(wg.data_file("msr_analogies/msr.csv")).iloc[:, 1]
    return answer_sheet(vectors, wg.read_benchmark("msr"), **options).assign(pattern=tags)


def answer_sheet(vectors: Vectors, test: Any, **options: Any) -> pd.DataFrame:
    """Give each question a row, without its words. A rule's column is 1 where it is right."""
    answer = partial(wg.answer_analogies, vectors, test, **options)
    offset, allowed = answer(), answer(question_words="allowed")
    nearest, common = answer(analogy="nearest"), answer(candidates=COMMON_WORDS)
    flags = {
        "covered": offset["covered"],
        "right": offset["right"],
        "3cosmul": answer(analogy="3cosmul")["right"],
        "allowed": allowed["right"],
        "nearest": nearest["right"],
        "common_covered": common["covered"],
        "common_right": common["right"],
    }
    forms = DisjointSet(test.words())
    for pair in test.word_pairs():
        forms.merge(*pair)
    given = (table["answer"].str.lower() for table in (offset, nearest, allowed))
    asked = list(zip(test.questions, *given, strict=True))
    rank = {word.lower(): n for n, word in reversed(list(enumerate(vectors, 1)))}
    rarest = [max(rank.get(w.lower(), 0) for w in (*q[:3], *q.answers)) for q in test.questions]
    return pd.DataFrame(
        {
            "question": range(len(asked)),
            "category": offset["category"],
            "target": pd.factorize(pd.Series([q[2:] for q in test.questions]))[0],
            "rarest": np.where(offset["covered"], rarest, 0),
            **{name: values.astype(int) for name, values in flags.items()},
            "given": [_kind(q, word, near, forms) for q, word, near, _ in asked],
            "given_if_allowed": [_role(q, word) for q, _, _, word in asked],
        }
    )


def _kind(question: Any, word: str, neighbour: str, forms: DisjointSet) -> str:
    if not word:
        return "none"
    if word in question.answers:
        return "the right word"
    for label, own in ("another form of c", question.c), ("another form of a", question.a):
        if word in forms and forms.connected(word, own):
            return label
    return "c's nearest neighbour" if word == neighbour else "another word"


def _role(question: Any, word: str) -> str:
    roles = dict(zip(question[:3], "abc", strict=True)) | {"": "none"}
    return "the right word" if word in question.answers else roles.get(word, "another word")


def semeval_scores(vectors: Vectors) -> pd.DataFrame:
    """Give a row to each test relation, formula and way with unknown words."""
    test, tables = wg.read_benchmark("semeval2012"), []
    for formula, unknown in product(("analogy", "offsets"), ("mean", "skip")):
        table = wg.score_relations(vectors, test, relations=formula, unknown=unknown)
        tables.append(table.assign(formula=formula, unknown=unknown))
    return pd.concat(tables, ignore_index=True)

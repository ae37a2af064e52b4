"""The two tests of Mikolov, Yih and Zweig, item by item, so that two models can be paired."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import torch
from scipy.cluster.hierarchy import DisjointSet
from torch import Tensor

from wordgeom.models.devices import choose_device
from wordgeom.options import Policy
from wordgeom.static.benchmarks import (
    Analogies,
    Question,
    Relation,
    Relations,
    msr,
    msr_patterns,
    ratings_in,
    semeval,
)
from wordgeom.static.scoring import Lexicon, answer, rate_pairs, score_ratings
from wordgeom.static.vectors import Vectors, searching_first

COMMON_WORDS = 36_000  # the size of the vocabulary in the paper's Table 3


def msr_answers(vectors: Vectors, policy: Policy) -> pd.DataFrame:
    return answer_sheet(vectors, msr(), policy).assign(pattern=msr_patterns())


def answer_sheet(vectors: Vectors, test: Analogies, policy: Policy) -> pd.DataFrame:
    """A row for each question, without its words. A column for a rule is 1 where it is right."""
    lexicon, common = (
        Lexicon(searching_first(vectors, searched), policy.case, choose_device(policy.device))
        for searched in (len(vectors), COMMON_WORDS)
    )
    offset, among_common = answer(lexicon, test, policy), answer(common, test, policy)
    allowed = answer(lexicon, test, replace(policy, question_words="allowed"))
    nearest = answer(lexicon, test, replace(policy, analogy="nearest"))
    flags = {
        "covered": offset.covered,
        "right": offset.right,
        "3cosmul": answer(lexicon, test, replace(policy, analogy="3cosmul")).right,
        "allowed": allowed.right,
        "nearest": nearest.right,
        "common_covered": among_common.covered,
        "common_right": among_common.right,
    }
    spelt = [*map(str.lower, vectors.words), ""]
    forms = DisjointSet(test.words())
    for pair in test.word_pairs():
        forms.merge(*pair)
    asked = list(zip(test.questions, offset.rows, nearest.rows, allowed.rows, strict=True))
    rarest = [max(map(lexicon.row, (*q[:3], *q.answers))) + 1 for q in test.questions]
    return pd.DataFrame(
        {
            "question": range(len(asked)),
            "category": [question.category for question in test.questions],
            "target": pd.factorize(pd.Series([q[2:] for q in test.questions]))[0],
            "rarest": np.where(offset.covered, rarest, 0),
            **{name: values.long().numpy() for name, values in flags.items()},
            "given": [_kind(q, spelt[row], spelt[near], forms) for q, row, near, _ in asked],
            "given_if_allowed": [_role(q, spelt[row]) for q, _, _, row in asked],
        }
    )


def _kind(question: Question, word: str, neighbour: str, forms: DisjointSet) -> str:
    if not word:
        return "none"
    if word in question.answers:
        return "the right word"
    for label, own in ("another form of c", question.c), ("another form of a", question.a):
        if word in forms and forms.connected(word, own):
            return label
    return "c's nearest neighbour" if word == neighbour else "another word"


def _role(question: Question, word: str) -> str:
    roles = dict(zip(question[:3], "abc", strict=True)) | {"": "none"}
    return "the right word" if word in question.answers else roles.get(word, "another word")


def semeval_scores(vectors: Vectors, policy: Policy) -> pd.DataFrame:
    """A row for each test relation, formula and way with unknown words."""
    lexicon, test = Lexicon(vectors, policy.case, choose_device(policy.device)), semeval("Testing")
    tables = []
    for formula, unknown in product(("analogy", "offsets"), ("mean", "skip")):
        rate = partial(rate_pairs, lexicon, replace(policy, relations=formula, unknown=unknown))
        tables.append(_by_relation(test, rate).assign(formula=formula, unknown=unknown))
    return pd.concat(tables, ignore_index=True)


def organisers_scores(system: str) -> pd.DataFrame:
    """The same for one of the task's own baselines, "PMI" or "Random"."""
    given = ratings_in(f"Baselines/{system}/Testing")

    def rate(relation: Relation) -> tuple[Tensor, Tensor]:
        ratings = torch.tensor([given[relation.name][pair] for pair in relation.pairs])
        return ratings, torch.ones_like(ratings, dtype=torch.bool)

    return _by_relation(semeval("Testing"), rate)


def _by_relation(
    test: Relations, rate: Callable[[Relation], tuple[Tensor, Tensor]]
) -> pd.DataFrame:
    rows = []
    for relation in test.relations:
        spearman, maxdiff = score_ratings(replace(test, relations=[relation]), rate, seed=0)
        rows.append(
            [relation.name, spearman.score, maxdiff.score, spearman.covered, spearman.total]
        )
    return pd.DataFrame(rows, columns=["relation", "spearman", "maxdiff", "covered", "total"])

"""What the timings rest on. The timings themselves are not tests."""

import math
from collections import Counter

import numpy as np
import pytest
from benchmarks.random_text import like_sts
from benchmarks.timing import Row
from numpy.testing import assert_allclose

from wordgeom import read_corpus
from wordgeom.text.words import word_spans


def shape_of(sentences):
    sentences = set(sentences)
    words = [[text[a:b] for a, b in word_spans(text, "unicode")] for text in sentences]
    contexts = np.array([*Counter(word for row in words for word in set(row)).values()])
    lengths, measured = np.array([*map(len, words)]), contexts[contexts >= 5]
    sizes = [len(sentences), lengths.sum(), lengths.std(), len(contexts), contexts.max()]
    return [*sizes, len(measured), measured.sum(), (contexts >= 100).sum()]


@pytest.mark.data
def test_the_random_corpus_has_the_shape_of_sts():
    assert_allclose(shape_of(like_sts()), shape_of(read_corpus("sts")), rtol=0.1)


@pytest.mark.parametrize(
    ("row", "outcome"),
    [
        (Row("", 9, 10), "met"),
        (Row("", 11, 10), "missed"),
        (Row("", 5, 1.25, "bare", 4), "met"),
        (Row("", 1, 1.25, "bare", 0.5), "missed"),
        (Row("", 1, math.nan), ""),
    ],
)
def test_a_limit_is_on_the_ratio_where_there_is_a_baseline(row, outcome):
    assert row.outcome == outcome

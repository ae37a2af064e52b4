"""Each claim can hold, and each can fail."""

import numpy as np
import pandas as pd
import pytest

from wordgeom.book.claims import Outcome, verdict
from wordgeom.book.ethayarajh import STOP_WORDS, numbered
from wordgeom.results import Result

MEASURES = ("random_cosine", "self_sim", "self_sim_adjusted", "intra_sim_adjusted", "mev_adjusted")
RISING, FALLING = [0.1, 0.2, 0.3, 0.4], [0.4, 0.3, 0.2, 0.1]

# For each claim: a curve that bears it out, and one that does not.
CURVES = {
    "1a": (RISING, [0.04, 0.2, 0.3, 0.4]),
    "1b": (RISING, FALLING),
    "2a": ([0, 0.55, 0.65, 1], [0.6, 0.6, 0.71, 0.6]),
    "2b": ([0, 0, 0, 0.96], [1, 1, 1, 0.94]),
    "2c": (FALLING, RISING),
    "3a": ([1, 0, 0, 0], [0.9, 1, 1, 1]),
    "3b": (FALLING, [0.3, 0.4, 0.1, 0.35]),
    "3c": (RISING, FALLING),
    "4b": ([1, 1, 1, -0.04], [0, 0, 0, 0.06]),
    "6a": (RISING, FALLING),
    "6b": (FALLING, RISING),
    "6c": (FALLING, [0.3, 0.2, -0.01, 0.1]),
    "7a": (FALLING, [0.3, 0.1, 0.31, 0.1]),
    "7b": ([0.5, 0.19, 0.1, 0], [0.1, 0.1, 0.21, 0]),
    "7c": ([0.5, 0.04, -0.04, 0], [0.5, 0.5, 0, 0]),
    "8": ([0.9, 0.01, 0.04, 0.02], [0.01, 0.01, -0.3, 0.02]),
}


def result(values, margin=0.001, words=None):
    layers = pd.DataFrame({"layer": range(len(values))})
    for name in MEASURES:
        for end, shift in ("", 0), ("_low", -margin), ("_high", margin):
            layers[name + end] = np.add(values, shift)
    run = {
        "model": {"name": "toy", "depth": 3, "kind": "encoder"},
        "options": {"protocol": "standard"},
    }
    return Result({"layers": layers, "words": words}, run)


@pytest.mark.parametrize("number", [c.number for c in numbered() if c.number != "5"])
def test_a_claim_follows_the_curve(number):
    test, (good, bad) = numbered(number)[0].test, CURVES[number]
    assert test(result(good)).outcome == Outcome.HOLDS
    assert test(result(bad)).outcome == Outcome.FAILS
    assert test(result(good, margin=0.5)).outcome == Outcome.UNCLEAR
    assert test(result(good, margin=np.nan)).outcome == Outcome.UNCLEAR


@pytest.mark.parametrize(
    ("before", "outcome"), [(1, Outcome.HOLDS), (2, Outcome.FAILS), (None, Outcome.UNTESTABLE)]
)
def test_stop_words(before, outcome):
    names = [f"word{i}" for i in range(96)]
    if before:
        names[before:before] = STOP_WORDS
    words = pd.DataFrame({"word": names, "self_sim": range(len(names))})
    assert numbered("5")[0].test(result(RISING, words=words)).outcome == outcome


@pytest.mark.parametrize("number", ["1b", "2a", "2b", "2c", "7a", "7b", "8"])
def test_unmeasured_layers_decide_nothing(number):
    assert numbered(number)[0].test(result([0.3])).outcome == Outcome.UNTESTABLE


def test_standard_decides_the_verdict():
    assert verdict(Outcome.HOLDS, Outcome.FAILS) == "holds"
    assert verdict(Outcome.FAILS, Outcome.HOLDS) == "holds only under released"
    assert verdict(Outcome.FAILS, Outcome.UNCLEAR) == "does not hold"
    assert verdict(Outcome.UNCLEAR, Outcome.HOLDS) == "inconclusive"

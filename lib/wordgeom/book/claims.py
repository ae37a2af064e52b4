"""The claims of Ethayarajh (2019), each with its test. Several chapters apply the same ones."""

from collections.abc import Callable

import pandas as pd

from wordgeom.book.draw import model_of, source_of
from wordgeom.book.verdicts import (
    Claim,
    Finding,
    Outcome,
    everywhere,
    exceeds,
    in_most_layers,
    interval,
    trend,
)
from wordgeom.models.interface import BILM, DECODER
from wordgeom.models.sources import ELMO
from wordgeom.studies.released import BERT, GPT2
from wordgeom.studies.results import Result

STOP_WORDS = ["the", "of", "to", "and"]
CLAIMS: dict[str, Claim] = {}

_Test = Callable[[Result], Finding]


def claim(number: str, statement: str, *models: str) -> Callable[[_Test], _Test]:
    def register(test: _Test) -> _Test:
        CLAIMS[number] = Claim(number, statement, models, test)
        return test

    return register


def numbered(*numbers: str) -> list[Claim]:
    return [CLAIMS[number] for number in numbers]


def applies_to(made: Claim, result: Result) -> bool:
    """A new decoder is held to what the paper says of GPT-2, and a new encoder to BERT."""
    return counterpart(result) in made.models


def counterpart(result: Result) -> str:
    if source_of(result) == "author":
        return model_of(result)
    return {DECODER: GPT2, BILM: ELMO}.get(result.run["model"]["kind"], BERT)


def last_layers(result: Result, column: str, count: int) -> pd.DataFrame:
    curve = interval(result, column)
    return curve[curve.index > result.run["model"]["depth"] - count]


def word_ranks(words: pd.DataFrame) -> pd.DataFrame:
    """Each word's SelfSim averaged over layers, and the share of words at or below it."""
    mean = words.groupby("word")["self_sim"].mean().sort_values()
    return pd.DataFrame({"self_sim": mean, "share_below": mean.rank(pct=True)}).reset_index()


@claim("1a", "Every layer is anisotropic, ELMo's input aside", ELMO, BERT, GPT2)
def anisotropic(result: Result) -> Finding:
    first = 1 if counterpart(result) == ELMO else 0
    return everywhere(interval(result, "random_cosine").loc[first:], above=0.05)


@claim("1b", "Anisotropy grows with depth", ELMO, BERT, GPT2)
def anisotropy_grows(result: Result) -> Finding:
    return trend(interval(result, "random_cosine"), sign=+1)


@claim("2a", "Random words sit near 0.6 in layers 2 to 8 of 12", GPT2)
def plateau(result: Result) -> Finding:
    curve = interval(result, "random_cosine")
    twelfths = 12 * curve.index / result.run["model"]["depth"]
    return everywhere(curve[(twelfths >= 2) & (twelfths <= 8)], above=0.5, below=0.7)


@claim("2b", "Random words are near 1 in the last layer", GPT2)
def last_layer_collapses(result: Result) -> Finding:
    return everywhere(last_layers(result, "random_cosine", 1), above=0.95)


@claim("2c", "Anisotropy drops in the last layer", BERT)
def anisotropy_drops(result: Result) -> Finding:
    return last_step(result, "random_cosine", sign=-1)


@claim("3a", "SelfSim is 1 in the input layer", ELMO)
def static_input(result: Result) -> Finding:
    return everywhere(interval(result, "self_sim").loc[:0], above=0.95)


@claim("3b", "Adjusted SelfSim falls with depth", ELMO, BERT, GPT2)
def self_similarity_falls(result: Result) -> Finding:
    return trend(interval(result, "self_sim_adjusted"), sign=-1)


@claim("3c", "Adjusted SelfSim rebounds in the last layer", BERT)
def self_similarity_rebounds(result: Result) -> Finding:
    return last_step(result, "self_sim_adjusted", sign=+1)


@claim("4b", "Adjusted SelfSim is near 0 in the last layer", GPT2)
def nothing_shared_at_the_top(result: Result) -> Finding:
    return everywhere(last_layers(result, "self_sim_adjusted", 1), above=-0.05, below=0.05)


@claim("5", "Stop words are among the least self-similar (our test: lowest 5%)", ELMO, BERT, GPT2)
def stop_words_vary_most(result: Result) -> Finding:
    ranks = result.tables["ranks"] if "ranks" in result.tables else word_ranks(result.words)
    found = ranks[ranks["word"].isin(STOP_WORDS)].sort_values("share_below")
    if len(found) < len(STOP_WORDS):
        return Finding(Outcome.UNTESTABLE, f"needs the words {', '.join(STOP_WORDS)}")
    word, share = found.iloc[-1][["word", "share_below"]]
    outcome = Outcome.HOLDS if share <= 0.05 else Outcome.FAILS
    return Finding(outcome, f"highest is “{word}”, at {share:.1%}")


@claim("6a", "Adjusted IntraSim rises with depth", ELMO)
def sentences_gather(result: Result) -> Finding:
    return trend(interval(result, "intra_sim_adjusted"), sign=+1)


@claim("6b", "Adjusted IntraSim falls with depth", BERT)
def sentences_spread(result: Result) -> Finding:
    return trend(interval(result, "intra_sim_adjusted"), sign=-1)


@claim("6c", "Adjusted IntraSim stays above 0", BERT)
def sentences_cohere(result: Result) -> Finding:
    return everywhere(interval(result, "intra_sim_adjusted"), above=0)


@claim("7a", "Adjusted IntraSim peaks at the input", GPT2)
def peak_at_the_input(result: Result) -> Finding:
    curve = interval(result, "intra_sim_adjusted")
    if 0 not in curve.index:
        return Finding(Outcome.UNTESTABLE, "layer 0 was not measured")
    evidence = f"peak {curve['value'].max():.3f} in layer {curve['value'].idxmax()}"
    return Finding(exceeds(curve.iloc[0], curve.iloc[1:]), evidence)


@claim("7b", "Adjusted IntraSim is under 0.2 in every layer after the input", GPT2)
def weak_sentences(result: Result) -> Finding:
    return everywhere(interval(result, "intra_sim_adjusted").loc[1:], below=0.2)


@claim("7c", "Adjusted IntraSim is near 0 in most layers", GPT2)
def no_sentences(result: Result) -> Finding:
    return in_most_layers(interval(result, "intra_sim_adjusted"), above=-0.05, below=0.05)


@claim("8", "Adjusted MEV is under 5% in every layer (our test: and above 0)", ELMO, BERT, GPT2)
def little_is_static(result: Result) -> Finding:
    # `standard` takes the paper's formula; the release used another. Neither plots layer 0.
    column = "mev_adjusted" if source_of(result) == "standard" else "mev_released_adjusted"
    return everywhere(interval(result, column).loc[1:], above=0, below=0.05)


def last_step(result: Result, column: str, sign: int) -> Finding:
    curve = last_layers(result, column, 2)
    if len(curve) < 2:
        return Finding(Outcome.UNTESTABLE, "the last two layers were not measured")
    lower, higher = (0, 1) if sign > 0 else (1, 0)
    before, after = curve["value"]
    return Finding(exceeds(curve.iloc[higher], curve.iloc[[lower]]), f"{before:.3f} → {after:.3f}")

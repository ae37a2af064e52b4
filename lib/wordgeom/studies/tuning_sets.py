"""The benchmarks that settings may be chosen on, less every pair that a test set also holds."""

from dataclasses import replace

from wordgeom.data import named_benchmarks as named
from wordgeom.data.benchmarks import Analogies, Relations, Similarities, WordPair
from wordgeom.data.semeval import semeval

PairBenchmark = Similarities | Analogies | Relations


def whole_tuning_sets() -> list[PairBenchmark]:
    return [named.simverb(), named.bats(), semeval("Training")]


def tuning_sets() -> list[PairBenchmark]:
    tests: list[PairBenchmark] = [
        *(named.simlex999(), named.men(), named.men_lemmas(), named.ws353(), named.rw()),
        *(named.google(), named.msr(), semeval("Testing")),
    ]
    held_out = {unordered(pair) for test in tests for pair in test.word_pairs()}
    return [b.without(lambda pair: unordered(pair) in held_out) for b in whole_tuning_sets()]


def tuning_sets_of_inflection() -> list[PairBenchmark]:
    """BATS keeps only its questions on plurals, comparatives and tenses."""
    return [
        replace(b, questions=[q for q in b.questions if q.category.startswith("I")])
        if isinstance(b, Analogies)
        else b
        for b in tuning_sets()
    ]


def unordered(pair: WordPair) -> frozenset[str]:
    return frozenset(map(str.lower, pair))

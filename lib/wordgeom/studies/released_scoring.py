"""The scoring that reproduces Ethayarajh's Table 1, with all its oddities.

Only the words of his ELMo list have vectors. Any other word becomes the mean of all vectors, and
no item is dropped.
"""

from dataclasses import replace
from functools import cache

from scipy.stats import rankdata

from wordgeom.data.author_tables import author_words
from wordgeom.data.benchmarks import Analogies, Benchmark, Question, Relations
from wordgeom.data.named_benchmarks import NAMED_BENCHMARKS, men_lemmas
from wordgeom.data.semeval import semeval
from wordgeom.static_options import Policy


@cache
def author_vocabulary() -> frozenset[str]:
    return frozenset(map(str.lower, author_words("elmo", "self_sim")["word"]))


def spelt_out(policy: Policy) -> Policy:
    choices = {"unknown": "mean", "case": "exact", "relations": "dot", "clustering": "best"}
    return replace(policy, protocol="standard", **choices)  # type: ignore[arg-type]


def named(name: str) -> Benchmark:
    if name == "semeval2012":
        return ranked_as_text(all_relations())
    return men_lemmas() if name == "men" else NAMED_BENCHMARKS[name]()


def cleaned(benchmark: Benchmark) -> Benchmark:
    """Unlike similarity pairs, analogies are lower-cased. Apostrophes go too: city's is citys."""
    if not isinstance(benchmark, Analogies):
        return benchmark

    def clean(word: str) -> str:
        return word.lower().replace("'", "")

    questions = [
        Question(clean(a), clean(b), clean(c), tuple(map(clean, answers)), category)
        for a, b, c, answers, category in benchmark.questions
    ]
    return replace(benchmark, questions=questions)


def all_relations() -> Relations:
    """The training relations too. Rated pairs are lower-cased, and prototypes are not."""
    found = semeval("Training", "Testing")
    relations = [
        relation._replace(pairs=[(c.lower(), d.lower()) for c, d in relation.pairs])
        for relation in found.relations
    ]
    return replace(found, relations=relations)


def ranked_as_text(benchmark: Relations) -> Relations:
    """The gold ratings in alphabetical order, where 8.0 beats 50.0 and -50.0 beats -10.0."""
    relations = [
        relation._replace(gold=rankdata([f"{value:.1f}" for value in relation.gold]).tolist())
        for relation in benchmark.relations
    ]
    return replace(benchmark, relations=relations)

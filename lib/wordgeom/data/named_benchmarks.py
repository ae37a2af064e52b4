"""The benchmarks that have a name. Three come with gensim, and the rest are downloaded."""

import csv
from collections.abc import Callable
from itertools import permutations
from pathlib import Path

from wordgeom.data.benchmarks import Analogies, Benchmark, Categories, Question, Similarities
from wordgeom.data.downloads import files_of, lines_of
from wordgeom.data.semeval import semeval

MSR_CATEGORIES = {"J": "adjectives", "N": "nouns", "V": "verbs"}


def simlex999() -> Similarities:
    return _similarities("simlex999", _packaged("simlex999.txt"))


def ws353() -> Similarities:
    return _similarities("ws353", _packaged("wordsim353.tsv"))


def men() -> Similarities:
    return _similarities("men", lines_of("men/MEN_dataset_natural_form_full"))


def men_lemmas() -> Similarities:
    tagged = _similarities("men", lines_of("men/MEN_dataset_lemma_form_full")[1:])
    return Similarities("men", [(one[:-2], other[:-2]) for one, other in tagged.pairs], tagged.gold)


def rw() -> Similarities:
    return _similarities("rw", lines_of("rw/EN-RW-STANFORD.txt"))


def simverb() -> Similarities:
    return _similarities("simverb", lines_of("simverb3500/SimVerb-3500.txt")[1:], score=3)


def google() -> Analogies:
    questions, category = [], ""
    for line in _packaged("questions-words.txt"):
        if line.startswith(":"):
            category = line[1:].strip()
        else:
            a, b, c, d = line.split()
            questions.append(Question(a, b, c, (d,), category))
    return Analogies("google", questions)


def msr() -> Analogies:
    rows = csv.reader(lines_of("msr_analogies/msr.csv")[1:])
    questions = [Question(a, b, c, (d,), MSR_CATEGORIES[tags[0]]) for _, tags, a, b, c, d in rows]
    return Analogies("msr", questions)


def msr_patterns() -> list[str]:
    """The tags of each question's a and b, such as NN_NNS."""
    return [row[1] for row in csv.reader(lines_of("msr_analogies/msr.csv")[1:])]


def bats() -> Analogies:
    """Each of a category's 50 pairs is the example for each other one."""
    questions = []
    for path in files_of("bats"):
        rows = (line.split() for line in lines_of(path) if line.strip())
        entries = [(word, tuple(filter(None, answers.split("/")))) for word, answers in rows]
        category = Path(path).stem
        for (a, bs), (c, ds) in permutations(entries, 2):
            questions.append(Question(a, bs[0], c, ds, category))
    return Analogies("bats", questions)


def _categories(name: str) -> Categories:
    rows = [row for row in csv.DictReader(lines_of(f"{name}/{name}.csv")) if row["word"]]
    return Categories(name, [row["word"] for row in rows], [row["category"] for row in rows])


def _similarities(name: str, lines: list[str], score: int = 2) -> Similarities:
    rows = [line.split() for line in lines if line and not line.startswith("#")]
    return Similarities(name, [(r[0], r[1]) for r in rows], [float(r[score]) for r in rows])


def _packaged(file: str) -> list[str]:
    from gensim.test.utils import datapath

    return Path(datapath(file)).read_text(encoding="utf-8").splitlines()


NAMED_BENCHMARKS: dict[str, Callable[[], Benchmark]] = {
    "simlex999": simlex999,
    "men": men,
    "ws353": ws353,
    "rw": rw,
    "simverb": simverb,
    "google": google,
    "msr": msr,
    "bats": bats,
    "semeval2012": lambda: semeval("Testing"),
    "bless": lambda: _categories("bless"),
    "ap": lambda: _categories("ap"),
}

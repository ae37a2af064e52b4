"""SemEval-2012 Task 2: 79 relations, each with prototypes and about 40 rated pairs."""

import re
from collections import defaultdict

from wordgeom.data.benchmarks import Choice, Relation, Relations, WordPair
from wordgeom.data.downloads import files_of, lines_of

_ROOT = "semeval2012_task2"


def semeval(*splits: str) -> Relations:
    """`splits` are "Training" (10 relations) and "Testing" (69)."""
    prototypes = {}
    for line in lines_of(f"{_ROOT}/subcategories-paradigms.txt"):
        number, letter, _, _, examples = line.split(", ", 4)  # one line lacks a later comma
        prototypes[number + letter] = re.findall(r"([^\s,:]+):([^\s,:]+)", examples)
    relations = []
    for split in splits:
        for name, gold in ratings_in(f"GoldRatings/{split}").items():
            answers = f"{_ROOT}/{split}/Phase2Answers/Phase2Answers-{name}.txt"
            pairs = list(gold)
            choices = _choices(answers, pairs)
            relations.append(Relation(name, prototypes[name], pairs, [*gold.values()], choices))
    return Relations("semeval2012", relations)


def ratings_in(folder: str) -> dict[str, dict[WordPair, float]]:
    """By relation: the gold ratings, or a baseline's."""
    return {
        path.rpartition("-")[2].removesuffix(".txt"): {
            _pair(pair): float(rating) for rating, pair in _rows(path, None)
        }
        for path in files_of(f"{_ROOT}/{folder}")
    }


def _choices(path: str, pairs: list[WordPair]) -> list[Choice]:
    index = {pair: i for i, pair in enumerate(pairs)}
    votes: dict[tuple[str, ...], list[list[str]]] = defaultdict(list)
    for row in _rows(path, "\t"):
        votes[tuple(row[:4])].append(row[4:6])
    choices = []
    for offered, cast in votes.items():
        least, most = (tuple(map(role.count, offered)) for role in zip(*cast, strict=True))
        choices.append(Choice(tuple(index[_pair(pair)] for pair in offered), most, least))
    return choices


def _rows(path: str, delimiter: str | None) -> list[list[str]]:
    return [line.split(delimiter) for line in lines_of(path) if line and line[0] != "#"]


def _pair(quoted: str) -> WordPair:
    one, other = quoted.strip('"').split(":")
    return one, other

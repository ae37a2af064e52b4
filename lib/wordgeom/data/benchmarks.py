"""The four kinds of benchmark."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

WordPair = tuple[str, str]


class Question(NamedTuple):
    a: str
    b: str
    c: str
    answers: tuple[str, ...]  # any of them is right
    category: str


class Choice(NamedTuple):
    """A MaxDiff question: four of a relation's pairs by index, and the votes that each got."""

    pairs: tuple[int, ...]
    most: tuple[int, ...]
    least: tuple[int, ...]


class Relation(NamedTuple):
    name: str
    prototypes: list[WordPair]
    pairs: list[WordPair]
    gold: list[float]
    choices: list[Choice]


@dataclass(frozen=True)
class Similarities:
    name: str
    pairs: list[WordPair]
    gold: list[float]

    def words(self) -> set[str]:
        return {word for pair in self.pairs for word in pair}

    def word_pairs(self) -> set[WordPair]:
        return set(self.pairs)

    def without(self, shared: Callable[[WordPair], bool]) -> Self:
        kept = [i for i, pair in enumerate(self.pairs) if not shared(pair)]
        return replace(self, pairs=[self.pairs[i] for i in kept], gold=[self.gold[i] for i in kept])


@dataclass(frozen=True)
class Analogies:
    name: str
    questions: list[Question]

    def words(self) -> set[str]:
        return {word for pair in self.word_pairs() for word in pair}

    def word_pairs(self) -> set[WordPair]:
        asked = {(q.c, q.answers) for q in self.questions}
        given = {(q.a, q.b) for q in self.questions}
        return given | {(c, d) for c, answers in asked for d in answers}

    def without(self, shared: Callable[[WordPair], bool]) -> Self:
        dropped = set(filter(shared, self.word_pairs()))
        kept = [
            q
            for q in self.questions
            if (q.a, q.b) not in dropped and dropped.isdisjoint((q.c, d) for d in q.answers)
        ]
        return replace(self, questions=kept)


@dataclass(frozen=True)
class Relations:
    name: str
    relations: list[Relation]

    def words(self) -> set[str]:
        return {word for pair in self.word_pairs() for word in pair}

    def word_pairs(self) -> set[WordPair]:
        return {pair for r in self.relations for pair in (*r.prototypes, *r.pairs)}

    def without(self, shared: Callable[[WordPair], bool]) -> Self:
        return replace(self, relations=[_without(relation, shared) for relation in self.relations])


@dataclass(frozen=True)
class Categories:
    name: str
    members: list[str]
    classes: list[str]

    def words(self) -> set[str]:
        return set(self.members)


Benchmark = Similarities | Analogies | Relations | Categories


def _without(relation: Relation, shared: Callable[[WordPair], bool]) -> Relation:
    kept = [i for i, pair in enumerate(relation.pairs) if not shared(pair)]
    return Relation(
        relation.name,
        [pair for pair in relation.prototypes if not shared(pair)],
        [relation.pairs[i] for i in kept],
        [relation.gold[i] for i in kept],
        [
            choice._replace(pairs=tuple(map(kept.index, choice.pairs)))
            for choice in relation.choices
            if set(choice.pairs) <= set(kept)
        ],
    )

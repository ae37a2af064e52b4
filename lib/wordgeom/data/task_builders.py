"""The labels of the ten probing tasks of Conneau et al. (2018).

A sentence gives a task at most one example, so none appears both changed and unchanged.
"""

import random
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from wordgeom.data.probing_tasks import Example
from wordgeom.data.treebanks import Sentence
from wordgeom.data.words import is_word, seeded_rank

LENGTHS = range(5, 29)
_LONGEST_IN_BIN = [8, 12, 16, 20, 25, 28]
_TENSES = {"VBD": "past", "VBP": "present", "VBZ": "present"}
_NUMBERS = {"NN": "singular", "NNS": "plural"}
_REPLACEABLE = {"NN", "NNS", "VB", "VBD", "VBG", "VBN", "VBP", "VBZ"}
_TOO_COMMON_TO_REPLACE = 200  # such words fit almost anywhere
_SIMILAR = 3  # two counts are similar within this factor


def sentence_length(sentences: Iterable[Sentence]) -> Iterator[Example]:
    for sentence in sentences:
        yield _example(sentence, str(bisect_left(_LONGEST_IN_BIN, len(sentence.words))))


def word_content(sentences: Iterable[Sentence], targets: set[str]) -> Iterator[Example]:
    for sentence in sentences:
        found = [word for word in map(str.lower, sentence.words) if word in targets]
        if len(found) == 1:
            yield _example(sentence, found[0])


def tree_depth(sentences: Iterable[Sentence], depths: range) -> Iterator[Example]:
    """The nodes from the root to the deepest part of speech, both counted."""
    for sentence in sentences:
        if sentence.tree and (depth := sentence.tree.height() - 1) in depths:
            yield _example(sentence, str(depth))._replace(stratum=(len(sentence.words) - 1) // 2)


def top_constituents(sentences: Iterable[Sentence], commonest: int) -> Iterator[Example]:
    """Commas are passed over. A sentence with other marks at the top, or no stop, is left out."""
    found = []
    for sentence in sentences:
        top = sentence.tree[0] if sentence.tree and sentence.tree.height() > 3 else []
        labels = [child.label().partition("-")[0] for child in top if child.label() != ","]
        if labels[-1:] == ["."] and all(map(is_word, labels[:-1])):
            found.append(_example(sentence, " ".join(labels)))
    named = dict(Counter(example.label for example in found).most_common(commonest))
    return (e if e.label in named else e._replace(label="other") for e in found)


def bigram_shift(sentences: Iterable[Sentence], seed: int) -> Iterator[Example]:
    for sentence in sentences:
        words, chance = list(sentence.words), _chance(sentence, seed)
        places = [
            i
            for i, (one, other) in enumerate(pairwise(words))
            if i and is_word(one) and is_word(other) and one != other
        ]
        if places and '"' not in words:
            i, changed = chance.choice(places), chance.random() < 0.5
            words[i : i + 2] = words[i + 1], words[i]
            yield _either(sentence, words, changed)


def tense(sentences: Iterable[Sentence]) -> Iterator[Example]:
    for sentence in sentences:
        yield from _about(sentence, [sentence.root], _TENSES)


def number(sentences: Iterable[Sentence], relation: str) -> Iterator[Example]:
    """Of the main clause's `nsubj` or `obj`, where that is a common noun with no conjunct."""
    for sentence in sentences:
        nouns = sentence.dependents(sentence.root, relation)
        if not any(sentence.dependents(noun, "conj") for noun in nouns):
            yield from _about(sentence, nouns, _NUMBERS)


def odd_man_out(
    sentences: Sequence[Sentence], text: Sequence[list[str]], seed: int
) -> Iterator[Example]:
    """`text` is in lower case, and gives the counts of words and of pairs of words."""
    tag_of = _usual_tags(sentences)
    for word, _ in Counter(w for words in text for w in words).most_common(_TOO_COMMON_TO_REPLACE):
        tag_of.pop(word, None)
    after: dict[str, Counter[str]] = defaultdict(Counter)
    before: dict[str, Counter[str]] = defaultdict(Counter)
    for first, second in (pair for words in text for pair in pairwise(words)):
        if second in tag_of:
            after[first][second] += 1
        if first in tag_of:
            before[second][first] += 1

    def rivals(left: str, word: str, right: str) -> list[str]:
        sides = after[left.lower()], before[right.lower()]
        return sorted(
            rival
            for rival in sides[0].keys() & sides[1].keys() - {word}
            if tag_of[rival] == tag_of[word]
            and all(n[word] / _SIMILAR <= n[rival] <= n[word] * _SIMILAR for n in sides)
        )

    for sentence in sentences:
        words, chance = list(sentence.words), _chance(sentence, seed)
        places = [
            i for i in range(1, len(words) - 1) if tag_of.get(words[i]) == sentence.tokens[i].tag
        ]
        for i in chance.sample(places, len(places)):
            if found := rivals(*words[i - 1 : i + 2]):
                words[i], changed = chance.choice(found), chance.random() < 0.5
                target = words[i] if changed else sentence.words[i]
                yield _either(sentence, words, changed)._replace(target=target)
                break


def coordination_inversion(sentences: Iterable[Sentence], seed: int) -> Iterator[Example]:
    for sentence in sentences:
        words, tokens = list(sentence.words), sentence.tokens
        joints = [i for i, token in enumerate(tokens) if token.tag == "CC"]
        clauses = [sentence.root, *sentence.dependents(sentence.root, "conj")]
        if not (
            len(clauses) == 2
            and len(joints) == 1
            and joints == sentence.dependents(clauses[1], "cc")
            and clauses[0] < joints[0] < clauses[1]
            and all(sentence.dependents(clause, "nsubj") for clause in clauses)
            and not {"``", "''"}.intersection(token.tag for token in tokens)
        ):
            continue
        # Both versions get their capital in the same way, so that it gives nothing away.
        if tokens[0].kind != "PROPN" and words[0] != "I":
            words[0] = words[0].lower()
        start, stop = joints[0] - (words[joints[0] - 1] == ","), joints[0] + 1
        end = len(words) - (not is_word(words[-1]))
        changed = _chance(sentence, seed).random() < 0.5
        first, second = [words[:start], words[stop:end]][:: -1 if changed else 1]
        text = " ".join([*first, *words[start:stop], *second, *words[end:]])
        longer = (len(first) > len(second)) - (len(first) < len(second))
        label = "changed" if changed else "original"
        yield Example(text[0].upper() + text[1:], label, sentence.document, stratum=longer)


def _usual_tags(sentences: Iterable[Sentence]) -> dict[str, str]:
    """Of the lower-case words that are usually nouns or verbs."""
    seen = Counter(
        (word, token.tag) for s in sentences for word, token in zip(s.words, s.tokens, strict=True)
    )
    usual = {word: tag for (word, tag), _ in reversed(seen.most_common())}
    return {w: tag for w, tag in usual.items() if tag in _REPLACEABLE and w.isalpha() & w.islower()}


def _about(sentence: Sentence, places: list[int], labels: dict[str, str]) -> Iterator[Example]:
    if len(places) == 1 and (label := labels.get(sentence.tokens[places[0]].tag)):
        yield _example(sentence, label)._replace(target=sentence.words[places[0]].lower())


def _example(sentence: Sentence, label: str) -> Example:
    return Example(" ".join(sentence.words), label, sentence.document)


def _either(sentence: Sentence, altered: list[str], changed: bool) -> Example:
    if changed:
        return Example(" ".join(altered), "changed", sentence.document)
    return _example(sentence, "original")


def _chance(sentence: Sentence, seed: int) -> random.Random:
    return random.Random(seeded_rank(seed, "change", *sentence.words))

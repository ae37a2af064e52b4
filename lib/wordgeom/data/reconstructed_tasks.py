"""The ten probing tasks, rebuilt from GUM, the English Web Treebank and Wikipedia."""

from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import sentencex

from wordgeom.data import task_builders as build
from wordgeom.data.corpora import wikipedia_files
from wordgeom.data.downloads import manifest
from wordgeom.data.paragraphs import wikipedia_paragraphs
from wordgeom.data.probing_tasks import FOLDS, Task, split_task
from wordgeom.data.treebanks import Sentence, read_treebanks, treebank_files
from wordgeom.data.words import normalise, tokens_of

_SEED = 0
_SHALLOWEST = 7  # long sentences are hardly ever shallower, so length would give the label away


class Size(NamedTuple):
    items: int  # in one round of a task, at most
    wikipedia_parts: int
    gum_documents: int | None  # None is both treebanks whole
    first_rank: int  # by articles; WC's words are the next ones of four letters or more
    words: int
    depths: int  # TreeDepth's classes
    sequences: int  # TopConst's classes, besides "other"
    rounds: int = FOLDS


FULL = Size(6000, 32, None, 1200, 100, 6, 9)
SMALL = Size(600, 4, None, 150, 10, 3, 3)
QUICK = Size(80, 1, 30, 50, 3, 2, 1, rounds=1)


def source_files(size: Size) -> dict[str, str]:
    """With their checksums."""
    treebanks = {path: manifest()[path].sha256 for path in treebank_files(size.gum_documents)}
    return treebanks | wikipedia_files(size.wikipedia_parts)


@cache
def reconstructed_tasks(size: Size) -> list[Task]:
    annotated = _usable(read_treebanks(treebank_files(size.gum_documents)))
    wikipedia = [
        Sentence(str(article), tokens_of(sentence, "unicode"))
        for article, paragraph in wikipedia_paragraphs(size.wikipedia_parts).read()
        for sentence in sentencex.segment("en", normalise(paragraph))
    ]
    text = [list(map(str.lower, sentence.words)) for sentence in wikipedia]
    plain = _usable(s for s in wikipedia if s.words[-1:] == ["."])  # the rest are mostly headings
    depths = range(_SHALLOWEST, _SHALLOWEST + size.depths)
    examples = {
        "SentLen": build.sentence_length(plain),
        "WC": build.word_content(plain, _middling_words(plain, size)),
        "TreeDepth": build.tree_depth(annotated, depths),
        "TopConst": build.top_constituents(annotated, size.sequences),
        "BShift": build.bigram_shift(plain, _SEED),
        "Tense": build.tense(annotated),
        "SubjNum": build.number(annotated, "nsubj"),
        "ObjNum": build.number(annotated, "obj"),
        "SOMO": build.odd_man_out(annotated, text, _SEED),
        "CoordInv": build.coordination_inversion(annotated, _SEED),
    }
    tasks = (split_task(name, found, size.items, _SEED) for name, found in examples.items())
    return [task._replace(rounds=task.rounds[: size.rounds]) for task in tasks]


def _middling_words(sentences: list[Sentence], size: Size) -> set[str]:
    uses = {(word.lower(), sentence.document) for sentence in sentences for word in sentence.words}
    articles = Counter(word for word, _ in uses)
    ranked = sorted(articles, key=lambda word: (-articles[word], word))[size.first_rank :]
    return set([word for word in ranked if len(word) >= 4 and word.isalpha()][: size.words])


def _usable(sentences: Iterable[Sentence]) -> list[Sentence]:
    """One copy of each, so that a repeat cannot fall into another split."""
    fitting = (sentence for sentence in sentences if len(sentence.words) in build.LENGTHS)
    return list({" ".join(sentence.words).lower(): sentence for sentence in fitting}.values())

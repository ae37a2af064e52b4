"""Every seeded choice of a geometry run. Each is made by hash, so corpus order changes none."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from wordgeom.errors import WordgeomError
from wordgeom.models.reading import Indices, Reading, places_of, sentence_starts
from wordgeom.options import Options
from wordgeom.text.words import seeded_rank

MEV_CONTEXTS = 1000
BASELINE_WORDS = 1000
BLOCKS = 20
SAMPLED_WORDS = 20_000


@dataclass(frozen=True)
class Plan:
    """An occurrence is known by its place in the list of all words of all sentences."""

    words: list[str]
    starts: Indices  # sentence -> place of its first word; one more entry closes the last
    word_at: Indices  # place -> the word that it is a context of, or -1
    block: Indices  # sentence -> its block for the interval of random-word similarity
    kept: dict[int, list[int]]  # word -> the places that its MEV uses; fewest places first
    baseline: list[int]  # places of random words from different sentences
    sample: Indices  # places of a seeded sample of all occurrences; any start of it is one too
    scratch_bytes: int

    def places(self, sentences: list[int]) -> Indices:
        return places_of(sentences, self.starts)


def make_plan(reading: Reading, width: int, options: Options) -> Plan:
    words = sorted(reading.contexts)
    starts = sentence_starts(reading)
    word_at = np.full(starts[-1], -1)
    for index, word in enumerate(words):
        word_at[reading.contexts[word]] = index

    names = _sentence_names(reading)
    shuffled, block = shuffled_into_blocks(names, options.seed)
    baseline = [
        int(starts[i] + seeded_rank(options.seed, "word", names[i]) % (starts[i + 1] - starts[i]))
        for i in shuffled[:BASELINE_WORDS]
    ]

    def mev_contexts(word: str) -> list[int]:
        places = reading.contexts[word]
        if options.protocol == "released" or len(places) <= MEV_CONTEXTS:
            return places
        sentences = np.searchsorted(starts, places, side="right") - 1
        ranks = [seeded_rank(options.seed, word, names[i]) for i in sentences]
        return [places[i] for i in np.argsort(ranks)[:MEV_CONTEXTS]]

    row_bytes = 4 * len(reading.layers) * width
    room = int(options.scratch_gb * 1e9) // row_bytes
    kept: dict[int, list[int]] = {}
    rows = len(baseline)
    for index in np.argsort([seeded_rank(options.seed, "scratch", word) for word in words]):
        places = mev_contexts(words[index])
        # Stopping, where skipping would fill the room, keeps the sample fair to frequent words.
        if rows + len(places) > room:
            break
        kept[int(index)] = places
        rows += len(places)
    if not kept:
        raise WordgeomError(f"--scratch-gb {options.scratch_gb} is too small for any word's MEV")
    if len(kept) < len(words):
        reading.warnings.append(
            f"MEV uses a seeded sample of {len(kept):,} of the {len(words):,} words, "
            f"to stay within --scratch-gb {options.scratch_gb:g}."
        )
    kept = dict(sorted(kept.items(), key=lambda item: (len(item[1]), item[0])))
    # Sentences are in their seeded order first, so that the corpus's own does not count.
    sample = np.random.default_rng(options.seed).permutation(places_of(shuffled.tolist(), starts))
    sample = sample[:SAMPLED_WORDS].copy()
    return Plan(words, starts, word_at, block, kept, baseline, sample, rows * row_bytes)


def shuffled_into_blocks(sentences: list[str], seed: int) -> tuple[Indices, Indices]:
    """The sentences in a seeded order, and the block of each."""
    shuffled = np.argsort([seeded_rank(seed, "sentence", text) for text in sentences])
    block = np.empty_like(shuffled)
    block[shuffled] = np.arange(len(sentences)) % min(BLOCKS, len(sentences) // 2)
    return shuffled, block


def _sentence_names(reading: Reading) -> list[str]:
    """The text, and which copy of it this is where repeats are kept."""
    copies: Counter[str] = Counter()
    names = []
    for sentence in reading.sentences:
        copy = copies[sentence.text]
        names.append(f"{sentence.text}\0{copy}" if copy else sentence.text)
        copies[sentence.text] += 1
    return names

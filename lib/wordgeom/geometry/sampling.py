"""Every seeded choice of a geometry run. Each is made by hash, so corpus order changes none."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wordgeom.errors import WordgeomError, flag
from wordgeom.metrics.measures import SAMPLED_WORDS
from wordgeom.metrics.tensors import Indices
from wordgeom.options import Options
from wordgeom.text.occurrences import Occurrences, protocol_of
from wordgeom.text.words import seeded_rank

BASELINE_WORDS = 1000
BLOCKS = 20


@dataclass(frozen=True)
class Plan:
    """Which rows of the table each measure uses. It is made from the table alone."""

    block: Indices  # of each sentence
    kept: dict[int, Indices]  # from a word's number to the contexts whose vectors are kept
    baseline: Indices  # random words from different sentences
    sample: Indices  # a seeded sample of all rows; any start of it is one too
    spare_rows: int  # that the scratch budget has room for besides
    warnings: list[str]

    @cached_property
    def word_rows(self) -> Indices:
        """The rows of the words and of their baseline."""
        return np.unique(np.concatenate([*self.kept.values(), self.baseline]))

    def fits_on_disk(self, rows: int) -> bool:
        return rows <= self.spare_rows


def make_plan(table: Occurrences, row_bytes: int, options: Options) -> Plan:
    """Choose every sample. One occurrence's vectors take `row_bytes`."""
    seed, names, starts = options.seed, _sentence_names(table.sentences), table.starts
    shuffled, block = _shuffled_into_blocks(names, seed)
    baseline = [
        starts[i] + seeded_rank(seed, "word", names[i]) % len(table.words[i])
        for i in shuffled[:BASELINE_WORDS]
    ]
    words, most = list(table.contexts), protocol_of(options).most_contexts

    def contexts_to_keep(word: str) -> Indices:
        rows = np.array(table.contexts[word])
        if most is None or len(rows) <= most:
            return rows
        ranks = [seeded_rank(seed, word, names[i]) for i in table.sentence_at[rows].tolist()]
        return rows[np.argsort(ranks)[:most]]

    kept, warnings = {}, []
    room = int(options.scratch_gb * 1e9) // row_bytes - len(baseline)
    for number in np.argsort([seeded_rank(seed, "scratch", word) for word in words]).tolist():
        rows = contexts_to_keep(words[number])
        # Stopping, where skipping would fill the room, keeps the sample fair to frequent words.
        if len(rows) > room:
            break
        kept[number], room = rows, room - len(rows)
    budget = flag("scratch_gb", options.scratch_gb)
    if not kept:
        raise WordgeomError(f"{budget} is too small for any word's MEV")
    if len(kept) < len(words):
        warnings.append(
            f"MEV uses a seeded sample of {len(kept):,} of the {len(words):,} words, "
            f"to stay within {budget}."
        )
    # Sentences are in their seeded order first, so that the corpus's own does not count.
    sample = np.random.default_rng(seed).permutation(table.rows_of(shuffled))[:SAMPLED_WORDS]
    return Plan(block, kept, np.array(baseline), sample.copy(), room, warnings)


def sentence_blocks(sentences: list[str], seed: int = 0) -> Indices:
    """Number each of these distinct sentences by the block that `measure` puts it in.

    There are twenty random blocks, and a measure's spread over them gives its interval.
    """
    return _shuffled_into_blocks(sentences, seed)[1]


def _shuffled_into_blocks(sentences: list[str], seed: int) -> tuple[Indices, Indices]:
    """Return a seeded order of the sentences, and the block of each."""
    shuffled = np.argsort([seeded_rank(seed, "sentence", text) for text in sentences])
    block = np.empty_like(shuffled)
    block[shuffled] = np.arange(len(sentences)) % min(BLOCKS, len(sentences) // 2)
    return shuffled, block


def _sentence_names(sentences: list[str]) -> list[str]:
    """Name each sentence by its text, and by which copy of it this is where repeats count."""
    copies: Counter[str] = Counter()
    names = []
    for text in sentences:
        names.append(f"{text}\0{copies[text]}" if copies[text] else text)
        copies[text] += 1
    return names

"""Which words `distil` gives a static vector, and from which of their occurrences."""

from collections.abc import Iterable
from dataclasses import dataclass

from wordgeom.errors import WordgeomError, flag
from wordgeom.models.reading import too_few_words
from wordgeom.options import Options, Recipe
from wordgeom.text.corpora import Corpus
from wordgeom.text.occurrences import Occurrences, protocol_of
from wordgeom.text.words import normalise, seeded_rank, spelling, words_of

_SELECTING = ("contexts", "lowercase", "max_words", "max_length")


@dataclass(frozen=True)
class Selection:
    """Which words get a static vector, and from which sentences.

    The sentences are put in one seeded order, and each word takes the first that hold it. Words
    therefore share sentences, and a word's first 4 contexts are among its first 8.
    """

    contexts: int = 1000
    lowercase: bool = False
    max_words: int | None = None
    max_length: int | None = None
    vocabulary: tuple[str, ...] | None = None

    def cased(self, text: str) -> str:
        return text.lower() if self.lowercase else text

    def eligible(self, corpus: Corpus, options: Options) -> list[str]:
        sentences = list(dict.fromkeys(corpus.sentences))
        if self.max_length is None:
            return sentences
        short = [s for s in sentences if len(words_of(s, options.words)) <= self.max_length]
        if not short:
            raise WordgeomError(
                f"every sentence is longer than {flag('max_length', self.max_length)}"
            )
        return short

    def choose(self, corpus: Corpus, options: Options) -> tuple[list[str], Corpus]:
        """Return the words, commonest first, and the sentences that they need."""
        sentences = self.eligible(corpus, options)
        counts = protocol_of(options).count_contexts(
            words_of(self.cased(text), options.words) for text in sentences
        )
        asked = counts if self.vocabulary is None else set(map(self.cased, self.vocabulary))
        # A word that is asked for by name and read alone need not be in the corpus.
        least = options.min_contexts if self.contexts or self.vocabulary is None else 0
        words = [word for word in asked if counts[word] >= least]
        words = sorted(words, key=lambda word: (-counts[word], word))[: self.max_words]
        if not words:
            raise too_few_words(corpus, options)
        if not self.contexts:
            return words, Corpus(corpus.name, words, corpus.files)

        wanted = dict.fromkeys(words, self.contexts)
        chosen = []
        for text in sorted(sentences, key=lambda text: seeded_rank(options.seed, "context", text)):
            found = {w for w in words_of(self.cased(text), options.words) if wanted.get(w)}
            for word in found:
                wanted[word] -= 1
            if found:
                chosen.append(text)
        return words, Corpus(corpus.name, chosen, corpus.files)

    def rows(self, words: list[str], table: Occurrences) -> dict[str, list[int]]:
        """Find each word's first occurrence in each of its sentences, as the model read them."""
        rows: dict[str, list[int]] = {word: [] for word in words}
        most = max(1, self.contexts)
        for start, in_sentence in zip(table.starts.tolist(), table.words, strict=False):
            for row, word in enumerate(map(self.cased, in_sentence), start):
                known = rows.get(word)
                if known is None or len(known) == most or (known and known[-1] >= start):
                    continue
                if self.contexts or len(in_sentence) == 1:
                    known.append(row)
        return {word: known for word, known in rows.items() if known}


class EveryContext(Selection):
    """The selection of a protocol that samples nothing: its table's own words and contexts."""

    def choose(self, corpus: Corpus, options: Options) -> tuple[list[str], Corpus]:
        return [], corpus

    def rows(self, words: list[str], table: Occurrences) -> dict[str, list[int]]:
        """Give the words in the order that they are met."""
        return dict(sorted(table.contexts.items(), key=lambda item: item[1][0]))


def selection_for(recipe: Recipe, options: Options, vocabulary: Iterable[str] | None) -> Selection:
    if isinstance(vocabulary, str):
        raise WordgeomError("vocabulary is a list of words, and not one string")
    if protocol_of(options).most_contexts is None:
        reason = f"the {options.protocol} protocol fixes"
        recipe.require_defaults(_SELECTING, reason)
        if vocabulary is not None:
            raise WordgeomError(f"{reason} {flag('vocabulary')}; leave it out")
        return EveryContext()
    only = (
        None if vocabulary is None else tuple(sorted({spelling(normalise(w)) for w in vocabulary}))
    )
    return Selection(**{name: getattr(recipe, name) for name in _SELECTING}, vocabulary=only)

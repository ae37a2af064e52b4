"""Which words get a static vector, and from which sentences.

The sentences are put in one seeded order, and each word takes the first that hold it. Words
therefore share sentences, and a word's first 4 contexts are among its first 8.
"""

from dataclasses import dataclass

from wordgeom.data.corpora import Corpus
from wordgeom.data.words import seeded_rank, words_of
from wordgeom.errors import WordgeomError
from wordgeom.models.interface import Encoded
from wordgeom.options import Options
from wordgeom.studies.reading import count_contexts, too_few_words


@dataclass(frozen=True)
class Selection:
    contexts: int = 1000
    lowercase: bool = False
    max_words: int | None = None
    max_length: int | None = None
    vocabulary: tuple[str, ...] | None = None

    def spelling(self, text: str) -> str:
        return text.lower() if self.lowercase else text

    def eligible(self, corpus: Corpus, options: Options) -> list[str]:
        sentences = list(dict.fromkeys(corpus.sentences))
        if self.max_length is None:
            return sentences
        short = [s for s in sentences if len(words_of(s, options.words)) <= self.max_length]
        if not short:
            raise WordgeomError(f"every sentence is longer than --max-length {self.max_length}")
        return short

    def choose(self, corpus: Corpus, options: Options) -> tuple[list[str], Corpus]:
        """The words, commonest first, and the sentences that they need."""
        sentences = self.eligible(corpus, options)
        counts = count_contexts(map(self.spelling, sentences), options.words)
        asked = counts if self.vocabulary is None else set(map(self.spelling, self.vocabulary))
        words = [word for word in asked if counts[word] >= options.min_contexts]
        words = sorted(words, key=lambda word: (-counts[word], word))[: self.max_words]
        if not words:
            raise too_few_words(corpus, options)

        wanted = dict.fromkeys(words, self.contexts)
        chosen = []
        for text in sorted(sentences, key=lambda text: seeded_rank(options.seed, "context", text)):
            found = {w for w in words_of(self.spelling(text), options.words) if wanted.get(w)}
            for word in found:
                wanted[word] -= 1
            if found:
                chosen.append(text)
        return words, Corpus(corpus.name, chosen, corpus.files)

    def places(self, words: list[str], sentences: list[Encoded]) -> dict[str, list[int]]:
        """Each word's first occurrence in each of its sentences, as the model read them."""
        places: dict[str, list[int]] = {word: [] for word in words}
        start = 0
        for sentence in sentences:
            for place, word in enumerate(map(self.spelling, sentence.words), start):
                known = places.get(word)
                if known is None or len(known) == self.contexts or (known and known[-1] >= start):
                    continue
                known.append(place)
            start += len(sentence.words)
        return {word: known for word, known in places.items() if known}

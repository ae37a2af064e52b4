"""`embed`: every occurrence of every word, with its vector in each layer."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd
import psutil
from torch import Tensor

from wordgeom.errors import WordgeomError, notify, unknown_word
from wordgeom.models.forward_pass import all_word_vectors
from wordgeom.models.loading import open_model
from wordgeom.models.reading import layers_of, pooled, warnings_of
from wordgeom.models.sources import Encoded, ModelLike, resolve
from wordgeom.options import Options, flag
from wordgeom.results import as_html, as_text
from wordgeom.text.corpora import CorpusLike, given_sentences, seeded_sample
from wordgeom.text.words import normalise, offsets_before_normalising, word_spans, words_of

_BYTES_IN_A_BATCH = 256e6
_SHARE_OF_FREE_MEMORY = 0.8  # the forward pass needs the rest


@dataclass(frozen=True, repr=False, eq=False)
class WordVectors:
    """What `embed` gives.

    `vectors` is a float32 tensor on the CPU, of shape (occurrences, layers, dimensions), in the
    order of the text. `occurrences` is a data frame, row for row, with the columns `sentence`,
    `word`, `start` and `end`: the word is `sentences[sentence][start:end]`. `layers` holds the
    numbers of the layers.
    """

    vectors: Tensor
    occurrences: pd.DataFrame
    layers: list[int]
    sentences: list[str]

    def of(self, word: str) -> Tensor:
        """Every occurrence of one word, as (n, layers, dimensions), which the kernels take."""
        words = self.occurrences["word"]
        (rows,) = (words == normalise(str(word))).to_numpy().nonzero()
        if not len(rows):
            raise unknown_word(word, words.unique(), "these sentences")
        return self.vectors[rows]

    def __len__(self) -> int:
        return len(self.vectors)

    def __repr__(self) -> str:
        return as_text(*self._summary())

    def _repr_html_(self) -> str:
        return as_html(*self._summary())

    def _summary(self) -> tuple[list[str], pd.DataFrame]:
        words, sentences = (self.occurrences[column].nunique() for column in ("word", "sentence"))
        lines = [
            f"WordVectors: {len(self):,} occurrences of {words:,} words in {sentences:,} sentences",
            f"vectors: {tuple(self.vectors.shape)}, as (occurrences, layers, dimensions)",
        ]
        return lines, self.occurrences.head(10)


def embed(model: ModelLike, corpus: CorpusLike, **options: Any) -> WordVectors:
    """The vector of every occurrence of every word, in every layer.

    Sentences are read as `measure` reads them, but all are kept, repeats too. A corpus whose
    vectors would not fit in memory is refused before the model runs.
    """
    embedding = _Embedding(model, corpus, options)
    needed, free = sum(embedding.sizes.values()), psutil.virtual_memory().available
    if needed > _SHARE_OF_FREE_MEMORY * free:
        raise WordgeomError(
            f"these vectors would take {needed / 1e9:.3g} GB, and {free / 1e9:.3g} GB of memory is "
            "free. Use embed_batches, which gives them a part at a time, or choose fewer layers."
        )
    long = needed > _BYTES_IN_A_BATCH
    found = embedding.of(list(embedding.sizes), embedding.label if long else None)
    embedding.warn()
    return found


def embed_batches(model: ModelLike, corpus: CorpusLike, **options: Any) -> Iterator[WordVectors]:
    """The same as `embed`, in parts of about 256 MB that follow the order of the text.

    A part holds whole sentences, and numbers them as the whole corpus does.
    """
    embedding = _Embedding(model, corpus, options)  # so that a mistake shows at the call

    def batches() -> Iterator[WordVectors]:
        waiting: list[int] = []
        room = _BYTES_IN_A_BATCH
        for index, size in embedding.sizes.items():
            if waiting and size > room:
                yield embedding.of(waiting)
                waiting, room = [], _BYTES_IN_A_BATCH
            waiting.append(index)
            room -= size
        yield embedding.of(waiting)
        embedding.warn()

    return batches()


class _Embedding:
    def __init__(self, model: ModelLike, corpus: CorpusLike, given: dict[str, Any]) -> None:
        self.options = options = Options.of(given)
        if options.protocol != "standard":
            raise WordgeomError("embed reads text by the standard protocol only")
        if unused := given.keys() & {"min_contexts", "scratch_gb"}:
            raise WordgeomError(f"embed keeps every occurrence, and takes no {flag(min(unused))}")
        name, self.sentences, _ = given_sentences(corpus, options)
        texts = {i: text for i, text in enumerate(map(normalise, self.sentences)) if text}
        if options.max_sentences:
            chosen = seeded_sample(texts.values(), options.max_sentences, options.seed)
            texts = {index: text for index, text in texts.items() if text in chosen}
        words = {index: len(words_of(text, options.words)) for index, text in texts.items()}
        if not any(words.values()):
            raise WordgeomError(f"there is no word in {name}")
        self.source = resolve(model, options.revision)
        self.model, self.label = open_model(self.source, options), f"{self.source.name} on {name}"
        self.layers = layers_of(self.model, self.source, options)
        # The bytes of each sentence's vectors.
        self.sizes = {i: 4 * n * len(self.layers) * self.model.width for i, n in words.items() if n}
        self.counts: Counter[str] = Counter()

    def of(self, indices: list[int], label: str | None = None) -> WordVectors:
        options, texts = self.options, [normalise(self.sentences[index]) for index in indices]
        encoded = self.model.encode(
            texts, options.words, options.start_token == "auto", self.counts
        )
        rows = [row for pair in zip(indices, encoded, strict=True) for row in self._rows(*pair)]
        sentences = [pooled(sentence, options.pooling) for sentence in encoded if sentence.words]
        vectors = all_word_vectors(self.model, sentences, self.layers, label, options.batch_tokens)
        occurrences = pd.DataFrame(rows, columns=["sentence", "word", "start", "end"])
        return WordVectors(vectors, occurrences, self.layers, self.sentences)

    def warn(self) -> None:
        for warning in warnings_of(self.sentences, self.counts, self.options):
            notify(f"{self.source.name}: {warning}")

    def _rows(self, index: int, read: Encoded) -> Iterator[tuple[int, str, int, int]]:
        # The model's words are the sentence's, less any that it lost.
        spans = iter(word_spans(read.text, self.options.words))
        kept = [next(s for s in spans if read.text[s.start : s.stop] == w) for w in read.words]
        ends = offsets_before_normalising(self.sentences[index], [e for span in kept for e in span])
        for word, start, end in zip(read.words, ends[::2], ends[1::2], strict=True):
            yield index, word, start, end

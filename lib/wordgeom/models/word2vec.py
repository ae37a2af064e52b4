"""CBOW, skip-gram and fastText, trained by gensim on the shared text."""

import tempfile
from pathlib import Path

import numpy as np
import torch

from wordgeom.data.training_text import END, UNKNOWN, TrainingText
from wordgeom.errors import notify
from wordgeom.paths import cache_folder
from wordgeom.training_options import Training

_BUCKETS_PER_WORD = 6  # for fastText's n-grams; its own 2,000,000 suit a far larger vocabulary
_TOKENS_AT_ONCE = 500_000
_LONGEST_LINE = 10_000  # gensim's limit
_USUAL_EPOCHS, _ENOUGH_TOKENS = 5, 50_000_000


def default_epochs(text: TrainingText) -> int:
    """A long text is read once, as the language models read it."""
    return min(_USUAL_EPOCHS, -(-_ENOUGH_TOKENS // len(text.shuffled)))


def train_with_gensim(method: str, text: TrainingText, options: Training) -> np.ndarray:
    """Threads race, so a seed fixes the result only on one."""
    from gensim.models import FastText, Word2Vec
    from gensim.models.callbacks import CallbackAny2Vec

    class Progress(CallbackAny2Vec):  # type: ignore[misc]
        epochs = 0

        def on_epoch_end(self, model: object) -> None:
            self.epochs += 1
            notify(f"{method}: epoch {self.epochs} of {options.epochs}")

    settings = {
        "vector_size": options.dim,
        "window": options.window,
        "alpha": options.learning_rate,
        "sg": method != "cbow",
        "min_count": 1,
        "seed": options.seed,
        "workers": torch.get_num_threads(),
    }
    if method == "fasttext":
        model = FastText(bucket=_BUCKETS_PER_WORD * len(text.words), **settings)
    else:
        model = Word2Vec(**settings)
    counts = dict(zip(text.words, text.counts[-len(text.words) :].tolist(), strict=True))
    model.build_vocab_from_freq(counts)
    with tempfile.TemporaryDirectory(dir=cache_folder("scratch")) as folder:
        path = Path(folder, "text.txt")
        _write_lines(text, path)
        model.train(
            corpus_file=str(path),
            total_words=sum(counts.values()),
            epochs=options.epochs,
            callbacks=[Progress()],
        )
    return np.asarray(model.wv[text.words])


def _write_lines(text: TrainingText, path: Path) -> None:
    """A paragraph a line. As in word2vec, a word outside the vocabulary is dropped."""
    spelt = np.array([f"{token} " for token in text.tokens], dtype=object)
    spelt[END], spelt[UNKNOWN] = "\n", ""
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for first in range(0, len(text.shuffled), _TOKENS_AT_ONCE):
            ids = text.shuffled[first : first + _TOKENS_AT_ONCE]
            for start in range(0, len(ids), _LONGEST_LINE // 2):
                some = ids[start : start + _LONGEST_LINE // 2]
                file.write("".join(spelt[some]) + ("" if END in some else "\n"))

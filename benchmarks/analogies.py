"""All 19,544 Google questions on 80,000 vectors of 300 dimensions, against gensim."""

import numpy as np
from gensim.models import KeyedVectors
from gensim.test.utils import datapath

from benchmarks.timing import Row, Setting, timed
from wordgeom.static.benchmarks import google
from wordgeom.static.evaluate import evaluate
from wordgeom.static.vectors import Vectors

WORDS, DIMENSIONS = 80_000, 300


def noisy_analogies(size: int) -> Vectors:
    """Draw vectors with an offset planted for each category, so that some answers are right."""
    generator, benchmark = np.random.default_rng(0), google()
    asked = sorted(benchmark.words())
    words = [*asked, *(f"w{i}" for i in range(size - len(asked)))]
    words = [words[i] for i in generator.permutation(size)]
    vectors = Vectors(words, generator.standard_normal((size, DIMENSIONS), dtype=np.float32))
    offsets: dict[str, np.ndarray] = {}
    for a, b, category in sorted({(q.a, q.b, q.category) for q in benchmark.questions}):
        offset = offsets.setdefault(category, generator.standard_normal(DIMENSIONS))
        vectors.matrix[words.index(b)] += 0.4 * (vectors[a] + offset)
    return vectors


def time_analogies(setting: Setting) -> list[Row]:
    """Time both sides, which start from vectors in memory and read the questions themselves."""
    vectors, device = noisy_analogies(1000 if setting.small else WORDS), str(setting.device)
    seconds, table = timed(lambda: evaluate(vectors, "google", device=device), repeats=5)
    if not setting.slow_baselines:
        return [Row("Google analogies", seconds)]
    keyed = KeyedVectors(DIMENSIONS)
    keyed.add_vectors(vectors.words, vectors.matrix)
    questions = datapath("questions-words.txt")
    gensim_seconds, (accuracy, _) = timed(lambda: keyed.evaluate_word_analogies(questions))
    if table["covered"][0] != table["total"][0] or abs(table["score"][0] - accuracy) > 1e-9:
        raise RuntimeError(f"we score {table['score'][0]}, and gensim {accuracy}")
    return [Row("Google analogies", seconds, 1 / 50, "gensim, on the CPU", gensim_seconds)]

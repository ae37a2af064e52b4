"""What a run will need, estimated before it starts."""

import time

import psutil
import torch

from wordgeom.errors import WordgeomError
from wordgeom.metrics.variance import variance_of_vectors
from wordgeom.models.cpu_tuning import tuned_cpu
from wordgeom.models.interface import Model
from wordgeom.options import Options
from wordgeom.studies.corpus_pass import default_batch_tokens, word_vectors
from wordgeom.studies.reading import Reading
from wordgeom.studies.sampling import BASELINE_WORDS

_PYTHON_AND_TORCH = 500e6
_BYTES_PER_OCCURRENCE = 250  # its word, its span, its ids and its places in the plan
_SECONDS_TO_PROBE = 1.5


def memory_bytes(model: Model, layers: int, words: int, occurrences: int, options: Options) -> int:
    weights = sum(weight.nbytes for weight in model.network.parameters() if not weight.is_meta)
    sums = 8 * words * layers * model.width
    pieces = options.batch_tokens or default_batch_tokens(model.device)
    batch = 4 * pieces * model.width * (model.depth + 3 * layers + 16)
    baseline = layers * BASELINE_WORDS * (12 * model.width + 24 * BASELINE_WORDS)
    text = occurrences * (_BYTES_PER_OCCURRENCE + 4 * layers)
    return int(_PYTHON_AND_TORCH + weights + sums + max(batch, baseline) + text)


def require_memory(model: Model, reading: Reading, options: Options) -> None:
    """On the CPU, running out ends in a silent kill, so refuse first."""
    words, occurrences = len(reading.contexts), reading.counts["word_occurrences"]
    needed = memory_bytes(model, len(reading.layers), words, occurrences, options)
    total = psutil.virtual_memory().total
    if model.device.type == "cpu" and needed > total:
        raise WordgeomError(
            f"this run needs about {needed / 1e9:.0f} GB of memory, and the machine has "
            f"{total / 1e9:.0f}. Use --layers, --max-sentences or a higher --min-contexts."
        )


@tuned_cpu()
def seconds_per_piece(model: Model, reading: Reading) -> float:
    """Times small batches of sentences of the length that a typical piece is found in."""
    by_length = sorted(reading.sentences, key=lambda sentence: len(sentence.ids))
    typical = by_length[len(by_length) * 2 // 3 :][:5000]
    pieces = default_batch_tokens(model.device) // 4
    rates, started = [], time.perf_counter()
    clock = started
    for batch in word_vectors(model, typical[: max(1, len(typical) // 2)], reading.layers, pieces):
        now = time.perf_counter()
        rates.append((now - clock) / sum(map(len, {typical[i].ids for i in batch.sentences})))
        clock = now
        if len(rates) > 1 and now - started > _SECONDS_TO_PROBE:
            break
    return min(rates)


def seconds_per_kept_vector(model: Model, layers: int) -> float:
    """Times MEV on a word of middling frequency."""
    vectors = torch.randn(200, layers, model.width, device=model.device) + 1
    started = time.perf_counter()
    variance_of_vectors(vectors).mev.cpu()
    return (time.perf_counter() - started) / len(vectors)

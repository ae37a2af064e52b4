"""`--check`: how a model will read a corpus, and what the run will cost."""

import time
from dataclasses import dataclass, replace

import psutil
import torch

from wordgeom.errors import WordgeomError
from wordgeom.geometry.layers import NEIGHBOURS
from wordgeom.geometry.own_measures import OwnMeasures
from wordgeom.geometry.sampling import BASELINE_WORDS, MEV_CONTEXTS, SAMPLED_WORDS
from wordgeom.metrics.fast_variance import variance_of_vectors
from wordgeom.models.devices import tuned_cpu
from wordgeom.models.forward_pass import default_batch_tokens, word_vectors
from wordgeom.models.job import Job
from wordgeom.models.loading import open_model
from wordgeom.models.reading import Reading, count_contexts, encode_corpus
from wordgeom.models.sources import Encoded, Runner
from wordgeom.options import Options
from wordgeom.text.words import seeded_rank

_SENTENCES_TO_ALIGN = 30_000
_WORDS_TO_SHOW = 12


@dataclass(frozen=True, repr=False)
class Preview:
    """Printing it gives the report of `wordgeom measure --check`."""

    model: str
    alignments: list[list[tuple[str, list[str]]]]
    sentences: int
    sentences_aligned: int
    pieces_per_word: float
    unknown_share: float
    lost_words: int
    qualifying_words: int
    seconds: float
    memory_bytes: int
    scratch_bytes: int
    warnings: list[str]

    def __repr__(self) -> str:
        sampled = self.sentences_aligned < self.sentences
        note = f" (in a sample of {self.sentences_aligned:,} sentences)" if sampled else ""
        time = f"{self.seconds:.0f} s" if self.seconds < 90 else f"{self.seconds / 60:.0f} min"
        facts = {
            "Sentences": f"{self.sentences:,}",
            "Pieces per word": f"{self.pieces_per_word:.2f}",
            "Unknown pieces": f"{self.unknown_share:.2%}",
            "Lost words": f"{self.lost_words:,}{note}",
            "Words that qualify": f"{self.qualifying_words:,}",
            "Expected time": f"about {time}",
            "Expected memory": f"about {self.memory_bytes / 1e9:.1f} GB",
            "Expected disk": f"{self.scratch_bytes / 1e9:.2f} GB of scratch, freed afterwards",
        }
        examples = [
            "  " + "  ".join(f"{word}[{' '.join(pieces)}]" for word, pieces in sentence)
            for sentence in self.alignments
        ]
        return "\n".join(
            [
                self.model,
                "",
                "Words, each with its pieces:",
                *examples,
                "",
                *(f"{name:<20}{value}" for name, value in facts.items()),
                *(f"\nWarning: {warning}" for warning in self.warnings),
            ]
        )


def preview(job: Job, own: OwnMeasures) -> Preview:
    options, corpus = job.options, job.corpus
    model = open_model(job.source, options)
    distinct = set(corpus.sentences)
    if options.protocol == "standard" and len(distinct) > _SENTENCES_TO_ALIGN:
        some = sorted(distinct, key=lambda text: seeded_rank(0, text))[:_SENTENCES_TO_ALIGN]
        sample = replace(corpus, sentences=some)
        reading = encode_corpus(model, job.source, sample, replace(options, min_contexts=2))
        seen = count_contexts(distinct, options.words)
        contexts = [n for n in seen.values() if n >= options.min_contexts]
        sentences = len(distinct)
    else:
        reading = encode_corpus(model, job.source, corpus, options)
        contexts = [len(places) for places in reading.contexts.values()]
        sentences = len(reading.sentences)
    counts, layers = reading.counts, len(reading.layers)
    own.try_out(options.min_contexts, layers, model.width, model.device)
    scale = sentences / len(reading.sentences)

    row_bytes = 4 * layers * model.width
    kept = sum(n if options.protocol == "released" else min(n, MEV_CONTEXTS) for n in contexts)
    kept = min(kept, int(options.scratch_gb * 1e9) // row_bytes)
    pieces = scale * sum(map(len, {sentence.ids for sentence in reading.sentences}))
    occurrences = int(scale * counts["word_occurrences"])
    examples = sorted(reading.sentences[:200], key=lambda sentence: seeded_rank(0, sentence.text))
    return Preview(
        model=f"{job.source.name}: {model.kind}, layers 0-{model.depth}, "
        f"{model.width} dimensions, on {model.device}",
        alignments=[_alignment(model, sentence) for sentence in examples[:3]],
        sentences=sentences,
        sentences_aligned=len(reading.sentences),
        pieces_per_word=counts["pieces_of_words"] / counts["word_occurrences"],
        unknown_share=counts["unknown_pieces"] / counts["pieces"],
        lost_words=counts["words_without_a_piece"] + counts["words_beyond_the_length_limit"],
        qualifying_words=len(contexts),
        seconds=(1 + own.standardised) * pieces * _seconds_per_piece(model, reading)
        + kept * _seconds_per_kept_vector(model, layers),
        memory_bytes=_memory_bytes(model, layers, len(contexts), occurrences, options, own),
        scratch_bytes=kept * row_bytes,
        warnings=reading.warnings,
    )


def _alignment(model: Runner, sentence: Encoded) -> list[tuple[str, list[str]]]:
    pairs = list(zip(sentence.words, sentence.spans, strict=True))[:_WORDS_TO_SHOW]
    return [(word, model.piece_names(sentence.ids[start:stop])) for word, (start, stop) in pairs]


_PYTHON_AND_TORCH = 500e6
_BYTES_PER_OCCURRENCE = 250  # its word, its span, its ids and its places in the plan
_SECONDS_TO_PROBE = 1.5


def _memory_bytes(
    model: Runner, layers: int, words: int, occurrences: int, options: Options, own: OwnMeasures
) -> int:
    weights = sum(weight.nbytes for weight in model.network.parameters() if not weight.is_meta)
    held = min(occurrences, 2 * SAMPLED_WORDS if own.of_layers else NEIGHBOURS)
    sums = layers * model.width * (8 * words + 8 * model.width + 4 * held)
    pieces = options.batch_tokens or default_batch_tokens(model.device)
    batch = 4 * pieces * model.width * (model.depth + 3 * layers + 16)
    baseline = layers * BASELINE_WORDS * (12 * model.width + 24 * BASELINE_WORDS)
    text = occurrences * (_BYTES_PER_OCCURRENCE + 4 * layers)
    return int(_PYTHON_AND_TORCH + weights + sums + max(batch, baseline) + text)


def require_memory(model: Runner, reading: Reading, options: Options, own: OwnMeasures) -> None:
    """On the CPU, running out ends in a silent kill, so refuse first."""
    words, occurrences = len(reading.contexts), reading.counts["word_occurrences"]
    needed = _memory_bytes(model, len(reading.layers), words, occurrences, options, own)
    total = psutil.virtual_memory().total
    if model.device.type == "cpu" and needed > total:
        raise WordgeomError(
            f"this run needs about {needed / 1e9:.0f} GB of memory, and the machine has "
            f"{total / 1e9:.0f}. Use --layers, --max-sentences or a higher --min-contexts."
        )


@tuned_cpu()
def _seconds_per_piece(model: Runner, reading: Reading) -> float:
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


def _seconds_per_kept_vector(model: Runner, layers: int) -> float:
    """Times MEV on a word of middling frequency."""
    noise = torch.randn(200, layers, model.width, generator=torch.Generator().manual_seed(0))
    vectors = noise.to(model.device) + 1
    started = time.perf_counter()
    variance_of_vectors(vectors).mev.cpu()
    return (time.perf_counter() - started) / len(vectors)

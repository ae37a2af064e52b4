"""`compare`: two models on the same occurrences of the same words."""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.linalg import matrix_norm

from wordgeom.errors import WordgeomError, notify
from wordgeom.geometry.layers import MEV_VARIANTS, Measured, layer_table, measure_items
from wordgeom.geometry.measure import Measurement, measuring_options, naming_a_lack_of_memory
from wordgeom.geometry.preview import require_memory
from wordgeom.geometry.sampling import Plan, make_plan
from wordgeom.metrics.intervals import mean_and_margin
from wordgeom.metrics.isotropy import centre
from wordgeom.metrics.tensors import as_float64
from wordgeom.models.loading import open_model
from wordgeom.models.reading import Reading, contexts_of, encode_corpus, layers_of
from wordgeom.models.sources import Encoded, ModelLike, Runner
from wordgeom.options import Options
from wordgeom.paths import cache_folder, user_path
from wordgeom.plot import picture_of_comparison
from wordgeom.results import Result, provenance
from wordgeom.store import export, key_of, require_exportable, stored
from wordgeom.text.corpora import CorpusLike, corpus_path
from wordgeom.text.words import word_spans

CKA_WORDS = 10_000


def compare(
    a: ModelLike,
    b: ModelLike,
    corpus: CorpusLike = "sts",
    out: str | Path | None = None,
    **options: Any,
) -> Result:
    """Measure two models on the occurrences that both read, and give what changed from a to b.

    The `Result` has the frames `layers` (each difference b − a, with a paired 95% interval),
    `words` and `cka`. Tokenizers and depths may differ: each layer of `a` is paired with the layer
    of `b` at the nearest relative depth. `options` are those of `measure`. With `out`, the tables
    and a picture are written to that folder.
    """
    own, chosen = measuring_options(options)
    if chosen.protocol != "standard":
        raise WordgeomError("compare needs the standard protocol, under which models share words")
    folder = None if out is None else user_path(out)
    if folder:
        require_exportable(folder, ["differences", "words", "cka"], corpus_path(corpus))
    first = replace(Measurement.of(a, corpus, chosen), own=own)
    jobs = first, first.with_model(b)
    if all(job.is_cacheable for job in jobs):
        key = key_of({"compared": [job.key for job in jobs]})
        found = stored(cache_folder("compared") / key, key, lambda: _run(*jobs))
    else:
        found = _run(*jobs)
    result = Result(found.tables, _under_these_names(found.run, *jobs))
    for warning in result.run["warnings"]:
        notify(warning)
    if folder:
        export(result, folder, {"comparison.png": picture_of_comparison(result)})
    return result


def _run(*jobs: Measurement) -> Result:
    started, options, own = time.perf_counter(), jobs[0].options, jobs[0].own
    models = [open_model(job.source, options) for job in jobs]
    layers = layers_of(models[0], jobs[0].source, options)
    partners = [int(layer * models[1].depth / max(1, models[0].depth) + 0.5) for layer in layers]
    of_b = sorted(set(partners)) if options.layers else list(range(models[1].depth + 1))
    for model, measured in zip(models, (layers, of_b), strict=True):
        own.try_out(options.min_contexts, len(measured), model.width, model.device)
    readings = [
        replace(reading, layers=measured)
        for reading, measured in zip(_read_by_both(jobs, models), (layers, of_b), strict=True)
    ]
    # One plan for both, so that they sample the same words and contexts.
    larger = max((0, 1), key=lambda side: len(readings[side].layers) * models[side].width)
    require_memory(models[larger], readings[larger], options, own)
    plan = make_plan(readings[larger], models[larger].width, options)
    with naming_a_lack_of_memory(plan):
        a, b = (
            measure_items(
                model,
                reading,
                plan,
                options.batch_tokens,
                job.label,
                own=own,
                sample_size=CKA_WORDS,
            )
            for job, model, reading in zip(jobs, models, readings, strict=True)
        )
    paired = _in_layers(b, [of_b.index(layer) for layer in partners])
    cka = pd.DataFrame(_every_cka(a.sample, b.sample), layers, of_b).stack()
    tables = {
        "differences": _differences(a, paired, layers, partners),
        "words": _moved_words(a, paired, layers, readings[0], plan),
        "cka": cka.rename_axis(["layer_a", "layer_b"]).reset_index(name="cka"),
    }
    sides = dict(zip("ab", zip(jobs, models, readings, strict=True), strict=True))
    run = {
        "models": {side: job.record(model)["model"] for side, (job, model, _) in sides.items()},
        **{name: value for name, value in jobs[0].record(models[0]).items() if name != "model"},
        "counts": readings[0].counts,
        "warnings": [f"{side}: {w}" for side, (*_, read) in sides.items() for w in read.warnings],
        "seconds": round(time.perf_counter() - started, 1),
    }
    return Result(tables, run | provenance())


def _under_these_names(run: dict[str, Any], a: Measurement, b: Measurement) -> dict[str, Any]:
    named = {
        s: job.under_these_names({"model": run["models"][s]}) for s, job in (("a", a), ("b", b))
    }
    models = {side: found["model"] for side, found in named.items()}
    return run | {"models": models, "corpus": named["a"]["corpus"]}


def _read_by_both(jobs: tuple[Measurement, ...], models: list[Runner]) -> list[Reading]:
    options = replace(jobs[0].options, layers=None)
    whole = [
        encode_corpus(model, job.source, job.corpus, options)
        for job, model in zip(jobs, models, strict=True)
    ]
    by_text = [{sentence.text: sentence for sentence in reading.sentences} for reading in whole]
    kept: list[list[Encoded]] = [[], []]
    for text in filter(by_text[1].__contains__, by_text[0]):
        known = [_known(side[text], m, options) for side, m in zip(by_text, models, strict=True)]
        if both := sorted(known[0].keys() & known[1].keys()):
            for sentences, side, index_of in zip(kept, by_text, known, strict=True):
                read, chosen = side[text], [index_of[at] for at in both]
                words, spans = [read.words[i] for i in chosen], [read.spans[i] for i in chosen]
                sentences.append(Encoded(text, read.ids, words, spans))
    contexts = contexts_of(kept[0], options)
    if not contexts:
        raise WordgeomError(
            f"{jobs[0].source.name} and {jobs[1].source.name} have no word in common: there is "
            f"none that both can read in {options.min_contexts} sentences of {jobs[0].corpus.name}"
        )
    occurrences = sum(len(sentence.words) for sentence in kept[0])
    counts = {"sentences": len(kept[0]), "word_occurrences": occurrences, "words": len(contexts)}
    for name, reading in zip("ab", whole, strict=True):
        counts[f"occurrences_of_{name}_left_out"] = reading.counts["word_occurrences"] - occurrences
    return [
        replace(reading, sentences=sentences, contexts=contexts, counts=counts)
        for reading, sentences in zip(whole, kept, strict=True)
    ]


def _known(sentence: Encoded, model: Runner, options: Options) -> dict[int, int]:
    """From a word's first character to its index, for those that are not wholly unknown pieces."""
    unknown = getattr(model.tokenizer, "unk_token_id", None)
    text, found = sentence.text, {}
    spans = iter(word_spans(text, options.words))
    for index, (word, pieces) in enumerate(zip(sentence.words, sentence.spans, strict=True)):
        start = next(span.start for span in spans if text[span.start : span.stop] == word)
        if set(sentence.ids[pieces.start : pieces.stop]) != {unknown}:
            found[start] = index
    return found


def _in_layers(found: Measured, columns: list[int]) -> Measured:
    parts = {name: part for name, part in vars(found).items() if isinstance(part, dict)}
    chosen: dict[str, Any] = {
        name: {key: values[..., columns] for key, values in part.items()}
        for name, part in parts.items()
    }
    return replace(found, **chosen)


def _differences(a: Measured, b: Measured, layers: list[int], partners: list[int]) -> pd.DataFrame:
    one, other = layer_table(layers, a), layer_table(layers, b)
    margins = dict(_paired_margins(a, b))
    tables = []
    for name in [*margins, *(n for n in a.of_layers if n not in margins and "_baseline" not in n)]:
        difference = other[name] - one[name]
        margin = margins[name].numpy() if name in margins else np.nan
        values = {"a": one[name], "b": other[name], "difference": difference}
        ends = {"low": difference - margin, "high": difference + margin}
        tables.append(
            pd.DataFrame({"layer": layers, "measure": name, **values, **ends, "layer_b": partners})
        )
    return pd.concat(tables, ignore_index=True)


def _paired_margins(a: Measured, b: Measured) -> Iterator[tuple[str, Tensor]]:
    """Half of each 95% interval, from the differences item by item."""

    def margin(differences: Tensor) -> Tensor:
        return mean_and_margin(differences)[1]

    blocks = {name: b.of_blocks[name] - a.of_blocks[name] for name in a.of_blocks}
    ours, theirs = a.of_words | a.of_sentences, b.of_words | b.of_sentences
    items = {name: margin(theirs[name] - ours[name]) for name in ours}
    random = margin(blocks["random_cosine"])
    yield "random_cosine", random
    yield from items.items()
    yield "self_sim_adjusted", items["self_sim"].hypot(random)
    yield "intra_sim_adjusted", margin(blocks["intra_sim"] - blocks["random_cosine"])
    for name in MEV_VARIANTS:
        yield f"{name}_adjusted", items[name]


def _moved_words(
    a: Measured, b: Measured, layers: list[int], reading: Reading, plan: Plan
) -> pd.DataFrame:
    """SelfSim, averaged over the layers. `layer` is where the word's changed most."""
    before, after = a.of_words["self_sim"].numpy(), b.of_words["self_sim"].numpy()
    table = pd.DataFrame(
        {
            "word": plan.words,
            "contexts": [len(reading.contexts[word]) for word in plan.words],
            "a": before.mean(axis=1),
            "b": after.mean(axis=1),
            "difference": (after - before).mean(axis=1),
            "layer": np.array(layers)[np.abs(after - before).argmax(axis=1)],
        }
    )
    return table.sort_values(
        "difference", key=abs, ascending=False, kind="stable", ignore_index=True
    )


def _every_cka(a: Tensor, b: Tensor) -> np.ndarray:
    """`linear_cka` of every two layers, with float32 products and each layer's own norm once."""

    def scaled(vectors: Tensor) -> Iterator[Tensor]:
        for layer in vectors.unbind(dim=1):
            x = centre(as_float64(layer))
            yield (x / matrix_norm(x.T @ x).sqrt()).float().to(a.device)

    others = list(scaled(b))
    rows = [torch.stack([matrix_norm(as_float64(x.T @ y)) for y in others]) for x in scaled(a)]
    return torch.stack(rows).square().clamp(max=1).cpu().numpy()

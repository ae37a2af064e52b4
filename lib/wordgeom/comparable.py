"""Setting results side by side: cutting them to the same words, and saying what still differs."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from wordgeom.metrics.intervals import mean_and_margin
from wordgeom.metrics.measures import MEASURES
from wordgeom.metrics.similarity import static_share
from wordgeom.results import Result

# Of the smallest vocabulary. Two languages share only a few names, which stand for neither.
_LEAST_SHARED = 0.5
_OPTIONS = ("protocol", "words", "pooling", "special_tokens", "dtype")


def on_shared_words(results: Sequence[Result], column: str) -> list[Result]:
    """Average a column of each result again, over only the words that all of them have.

    A larger corpus lets rarer words qualify, and that alone moves a layer's mean. Each new result
    has that one column of `layers`, with its interval. The results come back as they are if the
    column is no mean over words, if they share under half of the fewest words, or if the column
    needs a matched baseline, which `words` does not hold.
    """
    measure = _word_column(results, column)
    if measure is None or "_matched_" in column or column.endswith("_baseline"):
        return list(results)
    vocabularies = [set(result.words["word"]) for result in results]
    shared, sizes = set.intersection(*vocabularies), list(map(len, vocabularies))
    if len(shared) == max(sizes) or len(shared) < _LEAST_SHARED * min(sizes):
        return list(results)
    return [_cut(result, shared, measure, column) for result in results]


def what_differs(results: Sequence[Result], column: str) -> str:
    """Say in a line or two, for a figure, why these results' curves are not like for like."""
    lines = []
    if obstacles := list(_obstacles(results, column)):
        lines.append(f"Not comparable: different {' and '.join(obstacles)}")
    elif shared := results[0].run.get("shared_words"):
        lines.append(f"On the {shared:,} words that all share")
    inputs = {
        "sentences": _differ(results, "corpus", "sha256"),
        "start token": _differ(results, "model", "start_token"),
        **{name: _differ(results, "options", name) for name in _OPTIONS},
    }
    if names := [name for name, differs in inputs.items() if differs]:
        lines.append(f"Inputs differ: {', '.join(names)}")
    return "\n".join(lines)


def _obstacles(results: Sequence[Result], column: str) -> Iterator[str]:
    """Name what differs and moves this column by itself, whatever the models are."""
    if measure := _word_column(results, column):
        if len({frozenset(result.words["word"]) for result in results}) > 1:
            yield "words"
        elif measure.startswith("mev") and _differ(results, "corpus", "sha256"):
            yield "numbers of contexts"
    for sampled in (m for m in MEASURES if m.per == "layer" and not isinstance(m.kernel, type)):
        counts = [r.run["counts"]["word_occurrences"] for r in results if "counts" in r.run]
        if column in sampled.labels and len({min(n, sampled.sample) for n in counts}) > 1:
            yield "sizes of sample"


def _differ(results: Sequence[Result], part: str, name: str) -> bool:
    records: list[dict[str, Any]] = [result.run.get(part, {}) for result in results]
    return len({record[name] for record in records if name in record}) > 1


def _word_column(results: Sequence[Result], column: str) -> str | None:
    """Find the column of `words` that a column of `layers` is made from, if all results have it."""
    name = "self_sim" if column == "static_share" else column
    name = name.removesuffix("_adjusted").removesuffix("_matched_baseline").removesuffix("_matched")
    return name if all(name in r.tables.get("words", ()) for r in results) else None


def _cut(result: Result, shared: set[str], measure: str, column: str) -> Result:
    words, layers = result.words[result.words["word"].isin(shared)], result.layers
    by_word = words.pivot(index="word", columns="layer", values=measure)[layers["layer"]]
    value, margin = mean_and_margin(torch.tensor(by_word.to_numpy()))

    def of_layers(name: str) -> Tensor:
        return torch.tensor(layers[name].to_numpy())

    random = of_layers("random_cosine")
    random_margin = of_layers("random_cosine_high") - random
    if column == "static_share":
        value, margin = static_share(value, margin, random, random_margin)
    elif column != measure and f"{measure}_baseline" in layers:
        value = value - of_layers(f"{measure}_baseline")
    elif column != measure:
        value, margin = value - random, margin.hypot(random_margin)
    ends = {column: value, f"{column}_low": value - margin, f"{column}_high": value + margin}
    table = pd.DataFrame({"layer": layers["layer"], **{k: v.numpy() for k, v in ends.items()}})
    return Result({"layers": table, "words": words}, result.run | {"shared_words": len(shared)})

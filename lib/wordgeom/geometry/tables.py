"""From the values of each word and sentence to the table of layers and the table of words."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from wordgeom.geometry.accumulate import Measured
from wordgeom.metrics.intervals import mean_and_margin
from wordgeom.metrics.similarity import static_share
from wordgeom.text.occurrences import Occurrences

HEADLINE = [
    *("layer", "random_cosine", "self_sim", "intra_sim", "mev", "mev_baseline"),
    *("self_sim_adjusted", "intra_sim_adjusted", "mev_adjusted"),
]


def layer_table(layers: Sequence[int], found: Measured) -> pd.DataFrame:
    """Average each measure over its items, with its interval and its adjusted forms."""
    random = found.values["random_cosine"]
    _, random_margin = mean_and_margin(found.random_by_block)
    columns = {"layer": torch.tensor(layers), **_interval("random_cosine", random, random_margin)}
    for measure in found.measures:
        for name in measure.labels:
            values = found.values[name]
            if measure.per == "layer":
                columns[name] = values
                continue
            mean, margin = mean_and_margin(values)
            columns |= _interval(name, mean, margin)
            if measure.is_cosine:
                columns |= _interval(f"{name}_adjusted", mean - random, margin.hypot(random_margin))
            if measure.baseline:
                columns[f"{name}_baseline"] = baseline = found.baselines[name]
                columns |= _interval(f"{name}_adjusted", mean - baseline, margin)
                excess, its_margin = mean_and_margin(values - found.matched_baselines[name])
                columns[f"{name}_matched_baseline"] = mean - excess
                columns |= _interval(f"{name}_matched_adjusted", excess, its_margin)
    share = static_share(*mean_and_margin(found.values["self_sim"]), random, random_margin)
    columns |= _interval("static_share", *share)
    table = pd.DataFrame({name: values.numpy() for name, values in columns.items()})
    return table[list(dict.fromkeys([*HEADLINE, *columns]))]


def word_table(table: Occurrences, layers: Sequence[int], found: Measured) -> pd.DataFrame:
    names = [name for m in found.measures if m.per == "word" for name in m.labels]
    return pd.DataFrame(
        {
            "word": [word for word in table.contexts for _ in layers],
            "layer": np.tile(layers, len(table.contexts)),
            "contexts": np.repeat(list(map(len, table.contexts.values())), len(layers)),
            **{name: found.values[name].numpy().ravel() for name in names},
        }
    )


def _interval(name: str, value: Tensor, margin: Tensor) -> dict[str, Tensor]:
    return {name: value, f"{name}_low": value - margin, f"{name}_high": value + margin}

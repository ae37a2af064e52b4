"""Figures 1 to 4 from one pass: the table of layers and the table of words."""

import numpy as np
import pandas as pd
import torch
from scipy import stats
from torch import Tensor

from wordgeom.models.cpu_tuning import tuned_cpu
from wordgeom.models.interface import Model
from wordgeom.studies.corpus_pass import Batch, dealt, word_vectors
from wordgeom.studies.cosine_sums import CosineSums
from wordgeom.studies.kept_vectors import KeptVectors
from wordgeom.studies.reading import Reading
from wordgeom.studies.sampling import Plan
from wordgeom.studies.team import ALONE, Team
from wordgeom.studies.word_rows import word_rows

VARIANTS = ("mev", "mev_centred", "mev_released")
HEADLINE = ["layer", "random_cosine", "self_sim", "intra_sim", "mev", "mev_baseline"]


@tuned_cpu()
def measure_geometry(
    model: Model,
    reading: Reading,
    plan: Plan,
    batch_tokens: int | None,
    label: str | None,
    team: Team = ALONE,
) -> dict[str, pd.DataFrame]:
    shape, readers = (len(reading.layers), model.width), dealt(reading.sentences, team.size)
    own = np.flatnonzero(readers == team.rank).tolist()
    sums = CosineSums(plan, *shape, model.device)
    with word_rows(
        plan.kept, readers.repeat(np.diff(plan.starts)), shape, model.device, team
    ) as rows:
        kept = KeptVectors(plan, rows, model.device)
        for batch in word_vectors(
            model, reading.sentences, reading.layers, batch_tokens, label, own
        ):
            sums.add(batch)
            kept.add(batch)
        team.add_up(*sums.totals())
        shares = kept.word_shares()
    per_word = {"self_sim": sums.self_similarity(), **dict(zip(VARIANTS, shares, strict=True))}
    return {
        "layers": _layer_table(reading.layers, sums, per_word, *kept.baseline_shares()),
        "words": _word_table(reading, plan, per_word),
    }


def _word_table(reading: Reading, plan: Plan, per_word: dict[str, Tensor]) -> pd.DataFrame:
    depth = len(reading.layers)
    return pd.DataFrame(
        {
            "word": [word for word in plan.words for _ in range(depth)],
            "layer": np.tile(reading.layers, len(plan.words)),
            "contexts": np.repeat([len(reading.contexts[word]) for word in plan.words], depth),
            **{name: values.cpu().numpy().ravel() for name, values in per_word.items()},
        }
    )


def cosine_table(vectors: Tensor, reading: Reading, plan: Plan) -> pd.DataFrame:
    """Figures 1 to 3 from all the words' vectors, which may have been changed since the pass."""
    sums = CosineSums(plan, len(reading.layers), vectors.shape[2], vectors.device)
    for some in torch.arange(len(reading.sentences)).split(100):
        own = vectors[plan.places(some.tolist())]
        sums.add(Batch(some.tolist(), own, torch.linalg.vector_norm(own, dim=-1)))
    return pd.DataFrame({"layer": reading.layers, **_cosine_columns(sums)})


def _cosine_columns(sums: CosineSums) -> dict[str, np.ndarray]:
    random = sums.random_similarity().cpu().numpy()
    _, random_margin = mean_and_margin(sums.random_similarity_by_block())
    columns = with_interval("random_cosine", random, random_margin)
    measures = {"self_sim": sums.self_similarity(), "intra_sim": sums.intra_similarity()}
    for name, values in measures.items():
        mean, margin = mean_and_margin(values)
        columns |= with_interval(name, mean, margin)
        columns |= with_interval(f"{name}_adjusted", mean - random, np.hypot(margin, random_margin))
    return columns


def with_interval(name: str, value: np.ndarray, margin: np.ndarray) -> dict[str, np.ndarray]:
    return {name: value, f"{name}_low": value - margin, f"{name}_high": value + margin}


def _layer_table(
    layers: list[int],
    sums: CosineSums,
    per_word: dict[str, Tensor],
    baselines: Tensor,
    matched: Tensor,
) -> pd.DataFrame:
    columns = {"layer": np.array(layers), **_cosine_columns(sums)}
    for name, baseline, at_own_n in zip(VARIANTS, baselines.cpu().numpy(), matched, strict=True):
        mean, margin = mean_and_margin(per_word[name])
        columns |= with_interval(name, mean, margin)
        columns[f"{name}_baseline"] = baseline
        columns |= with_interval(f"{name}_adjusted", mean - baseline, margin)
        excess = mean_and_margin(per_word[name] - at_own_n)
        columns[f"{name}_matched_baseline"] = mean - excess[0]
        columns |= with_interval(f"{name}_matched_adjusted", *excess)
    columns["norm_ratio"] = sums.norm_ratio().double().cpu().numpy()
    adjusted = ["self_sim_adjusted", "intra_sim_adjusted", "mev_adjusted"]
    return pd.DataFrame(columns)[list(dict.fromkeys([*HEADLINE, *adjusted, *columns]))]


def mean_and_margin(samples: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean over its defined values, and half the width of its 95% interval."""
    table = pd.DataFrame(samples.cpu().numpy())
    margin = stats.t.ppf(0.975, table.count() - 1) * table.sem().to_numpy(dtype=float)
    return table.mean().to_numpy(dtype=float), margin

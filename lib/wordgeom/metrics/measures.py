"""The one list of measures. Tables, plots, comparisons and the cache's key follow from it."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from torch import Tensor

from wordgeom.metrics.accumulator import Accumulator
from wordgeom.metrics.isotropy import (
    NormRatio,
    intrinsic_dimension,
    shape_of_cloud,
)
from wordgeom.metrics.similarity import (
    IntraSentenceSimilarity,
    RandomWordSimilarity,
    SelfSimilarity,
)
from wordgeom.metrics.variance import explainable_variance, explainable_variance_of_groups

SAMPLED_WORDS = 20_000
UNREPEATED_WORDS = 2000
Values = Tensor | tuple[Tensor, ...]  # one for each column


class Measure(NamedTuple):
    """One or more columns of a result.

    `kernel` is an accumulator, or else a function from (n, ..., d) to (...). A function's vectors
    are kept until the pass is over: each word's contexts, or for a layer a sample of all words.
    """

    labels: dict[str, str]  # from a column's name to its label on an axis
    per: Literal["word", "sentence", "layer"]
    kernel: type[Accumulator] | Callable[..., Values]
    is_cosine: bool = False  # it is adjusted by subtracting random-word similarity
    # The kernel's mean over groups of random words, by size. It is then adjusted by that.
    baseline: Callable[..., Values] | None = None
    takes_padding: bool = False  # the kernel's second argument says how many rows are real
    unrepeated: bool = False  # its sample is a smaller one, in which no start of a text repeats
    needs_all_layers: bool = False  # at once, as a caller's function is promised


MEASURES = [
    Measure({"random_cosine": "mean cosine of random words"}, "layer", RandomWordSimilarity),
    Measure({"self_sim": "SelfSim"}, "word", SelfSimilarity, is_cosine=True),
    Measure({"intra_sim": "IntraSim"}, "sentence", IntraSentenceSimilarity, is_cosine=True),
    Measure(
        {"mev": "uncentred MEV", "mev_centred": "centred MEV", "mev_released": "released MEV"},
        "word",
        explainable_variance,
        baseline=explainable_variance_of_groups,
        takes_padding=True,
    ),
    Measure({"norm_ratio": "longest vector over the median"}, "layer", NormRatio),
    Measure(
        {
            "effective_rank": "effective rank",
            "iso_score": "IsoScore",
            "top_dimension_share": "top dimension's share",
        },
        "layer",
        shape_of_cloud,
    ),
    Measure(
        {"intrinsic_dimension": "intrinsic dimension"},
        "layer",
        intrinsic_dimension,
        unrepeated=True,
    ),
]

# What the pictures and the printed tables show: the paper's four figures, as the book advises.
FOUR_FIGURES = (
    "random_cosine",
    "self_sim_adjusted",
    "intra_sim_adjusted",
    "mev_centred_matched_adjusted",
)

# Measured on request, after each dimension is z-scored.
STANDARDISED = [
    Measure({"self_sim_standardised": "SelfSim, z-scored"}, "word", SelfSimilarity),
    Measure({"intra_sim_standardised": "IntraSim, z-scored"}, "sentence", IntraSentenceSimilarity),
]


def labels() -> dict[str, str]:
    """Return the axis label of every built-in column, but for baselines and adjusted forms."""
    measured = {name: text for m in (*MEASURES, *STANDARDISED) for name, text in m.labels.items()}
    return measured | {"static_share": "static share of the variance"}

"""The kernels: tensors in, tensors out, on any device.

The first axis runs over word occurrences and the last over dimensions. Axes between them, such as
layers, are batch axes and are kept in the result. A measure is float64 on the vectors' device, or
on the CPU for MPS, which has no float64. An undefined value is NaN.
"""

from wordgeom.metrics.accumulator import Batch, Layout
from wordgeom.metrics.intervals import bootstrap_interval, mean_and_margin, resampled_means
from wordgeom.metrics.isotropy import (
    Spectrum,
    effective_rank,
    intrinsic_dimension,
    iso_score,
    remove_top_components,
    top_dimension_share,
    z_score,
)
from wordgeom.metrics.probes import Split, probe_answers
from wordgeom.metrics.scores import maxdiff_accuracy, relation_ratings, spearman
from wordgeom.metrics.shift import shift_between_halves
from wordgeom.metrics.similarity import (
    IntraSentenceSimilarity,
    RandomWordSimilarity,
    SelfSimilarity,
    intra_sentence_similarity,
    linear_cka,
    random_word_similarity,
    self_similarity,
    similarity_by_dimension,
)
from wordgeom.metrics.tensors import unit
from wordgeom.metrics.variance import (
    best_direction,
    explained_shares,
    first_singular_vector,
    maximum_explainable_variance,
)

__all__ = [
    "Batch",
    "IntraSentenceSimilarity",
    "Layout",
    "RandomWordSimilarity",
    "SelfSimilarity",
    "Spectrum",
    "Split",
    "best_direction",
    "bootstrap_interval",
    "effective_rank",
    "explained_shares",
    "first_singular_vector",
    "intra_sentence_similarity",
    "intrinsic_dimension",
    "iso_score",
    "linear_cka",
    "maxdiff_accuracy",
    "maximum_explainable_variance",
    "mean_and_margin",
    "probe_answers",
    "random_word_similarity",
    "relation_ratings",
    "remove_top_components",
    "resampled_means",
    "self_similarity",
    "shift_between_halves",
    "similarity_by_dimension",
    "spearman",
    "top_dimension_share",
    "unit",
    "z_score",
]

"""The kernels: tensors in, tensors out, on any device.

The first axis runs over word occurrences and the last over dimensions. Axes between them, such as
layers, are batch axes and are kept in the result. A measure is float64 on the vectors' device, or
on the CPU for MPS, which has no float64. An undefined value is NaN.
"""

from wordgeom.metrics.intervals import bootstrap_interval, mean_and_margin
from wordgeom.metrics.isotropy import (
    effective_rank,
    intrinsic_dimension,
    iso_score,
    remove_top_components,
    top_dimension_share,
    z_score,
)
from wordgeom.metrics.probes import Split, probe_answers
from wordgeom.metrics.scores import relation_ratings
from wordgeom.metrics.similarity import (
    intra_sentence_similarity,
    linear_cka,
    random_word_similarity,
    self_similarity,
    similarity_by_dimension,
)
from wordgeom.metrics.tensors import unit
from wordgeom.metrics.variance import first_singular_vector, maximum_explainable_variance

__all__ = [
    "Split",
    "bootstrap_interval",
    "effective_rank",
    "first_singular_vector",
    "intra_sentence_similarity",
    "intrinsic_dimension",
    "iso_score",
    "linear_cka",
    "maximum_explainable_variance",
    "mean_and_margin",
    "probe_answers",
    "random_word_similarity",
    "relation_ratings",
    "remove_top_components",
    "self_similarity",
    "similarity_by_dimension",
    "top_dimension_share",
    "unit",
    "z_score",
]

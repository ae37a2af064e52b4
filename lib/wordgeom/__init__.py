"""Measure the geometry of word vectors.

The names in `__all__` are the public API. Every submodule is private and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wordgeom.book.building import build
    from wordgeom.data.downloads import fetch
    from wordgeom.errors import WordgeomError
    from wordgeom.metrics.similarity import (
        intra_sentence_similarity,
        random_word_similarity,
        self_similarity,
    )
    from wordgeom.metrics.variance import maximum_explainable_variance
    from wordgeom.studies.commands import measure
    from wordgeom.studies.distil_command import distil
    from wordgeom.studies.evaluation import evaluate
    from wordgeom.studies.results import read_result
    from wordgeom.studies.training import train

__all__ = [
    "WordgeomError",
    "build",
    "distil",
    "evaluate",
    "fetch",
    "intra_sentence_similarity",
    "maximum_explainable_variance",
    "measure",
    "random_word_similarity",
    "read_result",
    "self_similarity",
    "train",
]

# Imported on first use, so that `wordgeom --help` does not wait for torch.
_MODULE_OF = {
    "WordgeomError": "errors",
    "build": "book.building",
    "distil": "studies.distil_command",
    "evaluate": "studies.evaluation",
    "fetch": "data.downloads",
    "intra_sentence_similarity": "metrics.similarity",
    "maximum_explainable_variance": "metrics.variance",
    "measure": "studies.commands",
    "random_word_similarity": "metrics.similarity",
    "read_result": "studies.results",
    "self_similarity": "metrics.similarity",
    "train": "studies.training",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'wordgeom' has no attribute {name!r}")
    return getattr(import_module(f"wordgeom.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__

"""Measure the geometry of word vectors.

The names in `__all__` here, in `wordgeom.metrics` and in `wordgeom.book` are the public API.
Every other submodule is private and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wordgeom.errors import WordgeomError
    from wordgeom.geometry.callback import GeometryCallback
    from wordgeom.geometry.compare import compare
    from wordgeom.geometry.measure import measure
    from wordgeom.geometry.sampling import sentence_blocks
    from wordgeom.geometry.track import track
    from wordgeom.metrics import (
        intra_sentence_similarity,
        maximum_explainable_variance,
        random_word_similarity,
        self_similarity,
    )
    from wordgeom.models.backend import Backend, Encoded
    from wordgeom.models.embedding import embed, embed_batches
    from wordgeom.models.loading import load_model
    from wordgeom.models.sources import Model
    from wordgeom.paths import book_sources, cache_folder
    from wordgeom.plot import (
        plot_cka,
        plot_differences,
        plot_layers,
        plot_scores,
        plot_steps,
        plotted_curves,
    )
    from wordgeom.probing.probe import accuracy_table, probe, probe_profiles
    from wordgeom.results import Result, read_result, write_table
    from wordgeom.site.build import build
    from wordgeom.static.blending import blend, neighbour_vectors
    from wordgeom.static.distil import distil, distil_layers
    from wordgeom.static.evaluate import evaluate, read_benchmark
    from wordgeom.static.items import answer_analogies, score_relations
    from wordgeom.static.lesson import lesson_vectors
    from wordgeom.static.scoring import shared_vocabulary
    from wordgeom.static.vector_files import read_vectors
    from wordgeom.static.vectors import Vectors
    from wordgeom.text.corpora import read_corpus, wikipedia_paragraphs
    from wordgeom.text.downloads import DataUnavailableError, data_file, fetch
    from wordgeom.training.bilm import train_bilm, untrained_bilm
    from wordgeom.training.train import count_neighbours, train
    from wordgeom.versions import METHOD_VERSIONS
    from wordgeom.word_vectors import WordVectors

# Imported on first use, so that a call waits only for what it needs.
_NAMES_IN = {
    "errors": ["WordgeomError"],
    "geometry.callback": ["GeometryCallback"],
    "geometry.compare": ["compare"],
    "geometry.measure": ["measure"],
    "geometry.sampling": ["sentence_blocks"],
    "geometry.track": ["track"],
    "metrics": [
        "intra_sentence_similarity",
        "maximum_explainable_variance",
        "random_word_similarity",
        "self_similarity",
    ],
    "models.backend": ["Backend", "Encoded"],
    "models.embedding": ["embed", "embed_batches"],
    "models.loading": ["load_model"],
    "models.sources": ["Model"],
    "paths": ["book_sources", "cache_folder"],
    "plot": [
        "plot_cka",
        "plot_differences",
        "plot_layers",
        "plot_scores",
        "plot_steps",
        "plotted_curves",
    ],
    "probing.probe": ["accuracy_table", "probe", "probe_profiles"],
    "results": ["Result", "read_result", "write_table"],
    "site.build": ["build"],
    "static.blending": ["blend", "neighbour_vectors"],
    "static.distil": ["distil", "distil_layers"],
    "static.evaluate": ["evaluate", "read_benchmark"],
    "static.items": ["answer_analogies", "score_relations"],
    "static.lesson": ["lesson_vectors"],
    "static.scoring": ["shared_vocabulary"],
    "static.vector_files": ["read_vectors"],
    "static.vectors": ["Vectors"],
    "text.corpora": ["read_corpus", "wikipedia_paragraphs"],
    "text.downloads": ["DataUnavailableError", "data_file", "fetch"],
    "training.bilm": ["train_bilm", "untrained_bilm"],
    "training.train": ["count_neighbours", "train"],
    "versions": ["METHOD_VERSIONS"],
    "word_vectors": ["WordVectors"],
}
_MODULE_OF = {name: module for module, names in _NAMES_IN.items() for name in names}

__all__ = [
    "METHOD_VERSIONS",
    "Backend",
    "DataUnavailableError",
    "Encoded",
    "GeometryCallback",
    "Model",
    "Result",
    "Vectors",
    "WordVectors",
    "WordgeomError",
    "accuracy_table",
    "answer_analogies",
    "blend",
    "book_sources",
    "build",
    "cache_folder",
    "compare",
    "count_neighbours",
    "data_file",
    "distil",
    "distil_layers",
    "embed",
    "embed_batches",
    "evaluate",
    "fetch",
    "intra_sentence_similarity",
    "lesson_vectors",
    "load_model",
    "maximum_explainable_variance",
    "measure",
    "neighbour_vectors",
    "plot_cka",
    "plot_differences",
    "plot_layers",
    "plot_scores",
    "plot_steps",
    "plotted_curves",
    "probe",
    "probe_profiles",
    "random_word_similarity",
    "read_benchmark",
    "read_corpus",
    "read_result",
    "read_vectors",
    "score_relations",
    "self_similarity",
    "sentence_blocks",
    "shared_vocabulary",
    "track",
    "train",
    "train_bilm",
    "untrained_bilm",
    "wikipedia_paragraphs",
    "write_table",
]


def __getattr__(name: str) -> Any:
    if name == "metrics":
        return import_module("wordgeom.metrics")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'wordgeom' has no attribute {name!r}")
    return getattr(import_module(f"wordgeom.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__

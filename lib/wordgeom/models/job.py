"""One model on one corpus under one set of options: what `measure` and `distil` start from."""

from dataclasses import dataclass, replace
from typing import Any, Self

from wordgeom.models.devices import choose_device
from wordgeom.models.loading import dtype_of
from wordgeom.models.reading import recipe_for, require_enough_words
from wordgeom.models.sources import ModelLike, Runner, Source, resolve
from wordgeom.options import Options
from wordgeom.store import key_of
from wordgeom.text.corpora import Corpus, CorpusLike, load_corpus

# Raise this when a change alters what a run measures, so that no cached result is reused.
METHOD_VERSION = 1


@dataclass(frozen=True)
class Job:
    source: Source
    corpus: Corpus
    options: Options

    @classmethod
    def of(
        cls, model: ModelLike, corpus: CorpusLike, options: Options, any_size: bool = False
    ) -> Self:
        """Makes every check that needs no model."""
        choose_device(options.device)
        text = load_corpus(corpus, options, any_size)
        require_enough_words(text, options)
        return cls(_source(model, options), text, options)

    def with_model(self, model: ModelLike) -> Self:
        return replace(self, source=_source(model, self.options))

    @property
    def key(self) -> str:
        return key_of(
            {
                "method_version": METHOD_VERSION,
                "model": self.source.revision + ("" if self.source.trained else ", untrained"),
                "corpus": self.corpus.checksum,
                **self.options.group("method"),
                "layers": self.options.layer_numbers(),
                "scratch_gb": float(self.options.scratch_gb),
            }
        )

    @property
    def label(self) -> str:
        return f"{self.source.name} on {self.corpus.name}"

    def record(self, model: Runner) -> dict[str, Any]:
        """What run.json says of the inputs."""
        shape = {"kind": model.kind, "depth": model.depth, "width": model.width}
        found = self.under_these_names({"model": {"revision": self.source.revision, **shape}})
        if self.source.in_memory:
            found["options"]["dtype"] = dtype_of(model)
        return {"method_version": METHOD_VERSION, **found}

    def under_these_names(self, run: dict[str, Any]) -> dict[str, Any]:
        """The same weights and sentences may have gone by other names when they were cached."""
        corpus = self.corpus
        return run | {
            "model": {"name": None, **run["model"]} | {"name": self.source.name},
            "corpus": {"name": corpus.name, "sha256": corpus.checksum, "files": corpus.files},
            "options": self.options.group("method") | self.options.group("corpus"),
        }


def _source(model: ModelLike, options: Options) -> Source:
    source = resolve(model, options.revision)
    if options.protocol == "released":
        recipe_for(source)
    return source

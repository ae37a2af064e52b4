"""One model on one corpus under one set of options: its cache key, and its run."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from wordgeom.data.corpora import Corpus, load_corpus
from wordgeom.errors import WordgeomError, notify
from wordgeom.models.devices import choose_device, is_out_of_memory
from wordgeom.models.interface import Model
from wordgeom.models.loading import load_model
from wordgeom.models.sources import Source, resolve
from wordgeom.options import Options
from wordgeom.paths import cache_folder
from wordgeom.studies import released
from wordgeom.studies.costs import require_memory
from wordgeom.studies.geometry import measure_geometry
from wordgeom.studies.provenance import provenance
from wordgeom.studies.reading import Reading, read_corpus, require_enough_words
from wordgeom.studies.results import Result
from wordgeom.studies.sampling import Plan, make_plan
from wordgeom.studies.store import key_of, stored, stored_under
from wordgeom.studies.team import ALONE, Team

# Raise this when a change alters what a run measures, so that no cached result is reused.
METHOD_VERSION = 1


@dataclass(frozen=True)
class Job:
    source: Source
    corpus: Corpus
    options: Options

    @classmethod
    def of(
        cls, model: str | Path, corpus: str | Path, options: Options, any_size: bool = False
    ) -> "Job":
        """Makes every check that needs no model."""
        choose_device(options.device)
        text = load_corpus(corpus, options, any_size)
        require_enough_words(text, options)
        return cls(_source(model, options), text, options)

    def with_model(self, model: str | Path) -> "Job":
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

    def prepare(self) -> tuple[Model, Reading, Plan]:
        model = load_model(self.source, self.options)
        reading = read_corpus(model, self.source, self.corpus, self.options)
        require_memory(model, reading, self.options)
        plan = make_plan(reading, model.width, self.options)
        if len(plan.kept) < len(plan.words):
            reading.warnings.append(
                f"MEV uses a seeded sample of {len(plan.kept):,} of the {len(plan.words):,} words, "
                f"to stay within --scratch-gb {self.options.scratch_gb:g}."
            )
        return model, reading, plan

    def run(self, team: Team = ALONE) -> Result:
        started = time.perf_counter()
        model, reading, plan = self.prepare()
        for warning in reading.warnings if team.leads else []:
            notify(f"{self.source.name}: {warning}")
        label = f"{self.source.name} on {self.corpus.name}" if team.leads else None
        try:
            tables = measure_geometry(model, reading, plan, self.options.batch_tokens, label, team)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            raise WordgeomError(
                f"the sums for {len(plan.words):,} words do not fit in memory; choose fewer "
                "--layers, a higher --min-contexts or a lower --batch-tokens"
            ) from error
        run = {
            "method_version": METHOD_VERSION,
            "model": {
                "name": self.source.name,
                "revision": self.source.revision,
                "kind": model.kind,
                "depth": model.depth,
                "width": model.width,
            },
            **self._inputs(),
            "counts": {**reading.counts, "words_with_mev": len(plan.kept)},
            "warnings": reading.warnings,
            "device": str(model.device),
            "processes": team.size,
            "threads": torch.get_num_threads(),
            "seconds": round(time.perf_counter() - started, 1),
            "scratch_bytes": plan.scratch_bytes,
            **provenance(),
        }
        return Result(tables, run)

    def cached(self, team: Team = ALONE) -> Result:
        """Run, unless the same weights have already been measured on the same sentences.

        Only a team's leader reads and writes the cache.
        """
        folder = cache_folder("geometry") / self.key
        if team.size == 1:
            known, result = folder.exists(), stored(folder, self.key, self.run)
        else:
            found = stored_under(folder, self.key) if team.leads else None
            keys, results = zip(*team.gathered((self.key, found)), strict=True)
            if len(set(keys)) > 1:
                raise WordgeomError("the processes were given different models, corpora or options")
            known, made = results[0] is not None, results[0] or self.run(team)
            result = stored(folder, self.key, lambda: made) if team.leads else made
        for warning in result.run["warnings"] if known and team.leads else []:
            notify(f"{self.source.name}: {warning}")
        # The same weights and sentences may have gone by other names then.
        model = {**result.run["model"], "name": self.source.name}
        return Result(result.tables, {**result.run, "model": model, **self._inputs()})

    def _inputs(self) -> dict[str, object]:
        corpus = self.corpus
        return {
            "corpus": {"name": corpus.name, "sha256": corpus.checksum, "files": corpus.files},
            "options": self.options.group("method") | self.options.group("corpus"),
        }


def _source(model: str | Path, options: Options) -> Source:
    source = resolve(model, options.revision)
    if options.protocol == "released":
        released.recipe_for(source)
    return source

"""`wordgeom.train`: any of the seven methods, on the one shared text."""

import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import torch

from wordgeom.data.paragraphs import Paragraphs, paragraphs_of
from wordgeom.data.training_text import FIRST_WORD, TrainingText, write_training_text
from wordgeom.data.vector_output import require_room, save_vectors
from wordgeom.data.vectors import Vectors
from wordgeom.errors import WordgeomError, notify
from wordgeom.models import counts, training_run
from wordgeom.models.devices import choose_device, resources
from wordgeom.models.language_models import NNLM, RNNLM, LanguageModel
from wordgeom.models.trainer import Rates, Trainer
from wordgeom.models.word2vec import default_epochs, train_with_gensim
from wordgeom.paths import cache_folder, user_path
from wordgeom.studies.store import clear_abandoned_drafts, key_of, locked, replacing
from wordgeom.training_options import LANGUAGE_MODELS, Training

# Raise this when a change alters the shared text or what a method learns.
TRAINING_VERSION = 1


@dataclass(frozen=True)
class Trained:
    vectors: Vectors
    curve: pd.DataFrame  # tokens seen and time; a language model has several rows, and perplexity


def train(
    method: str, corpus: str | Path = "wikipedia", *, out: str | Path, **options: Any
) -> Path:
    """Train static vectors, write them to `out` as `distil` does, and return that path.

    `options` are the flags of `wordgeom train`, spelt with underscores. A language model that
    was stopped goes on from its last checkpoint when it is asked for again.
    """
    settings, path = Training.of(options).for_method(method), user_path(out)
    choose_device(settings.device)
    require_room(path, user_path(corpus))
    found = trained(method, paragraphs_of(corpus, settings.column, settings.encoding), settings)
    last = found.curve.iloc[-1]
    if not np.isnan(last.get("perplexity", np.nan)):
        notify(f"held-out perplexity {last['perplexity']:.1f} after {last['tokens']:,.0f} tokens")
    save_vectors(found.vectors, path)
    return path


def trained(
    method: str, corpus: Paragraphs, options: Training, watch: training_run.Watch | None = None
) -> Trained:
    """From the cache, if the same run has been made before."""
    options = options.for_method(method)
    if options.power is not None and options.power != 1:  # one SVD serves for every power
        found = trained(method, corpus, replace(options, power=1.0))
        matrix = counts.with_power(found.vectors.matrix, options.power)
        return Trained(found.vectors.with_matrix(matrix), found.curve)

    text = training_text(corpus, options)
    inputs = {"text": text_key(corpus, options), "method": method, **options.group("training")}
    # A run that was not watched lacks the columns that `watch` would add to its curve.
    key = key_of(inputs | {"device": None, "watched": watch is not None})
    name = f"{method}-{options.dim}-{key}"
    if method in LANGUAGE_MODELS:
        checkpoint = cache_folder("checkpoints") / f"{name}.safetensors"
        trainer, label = new_trainer(method, text, options), f"{method} on {corpus.name}"
        with locked(checkpoint):
            curve = training_run.run(trainer, text.held_out, checkpoint, label, watch)
        return Trained(vectors_of(trainer.model, text), pd.DataFrame(curve))

    folder = cache_folder("trained") / name
    clear_abandoned_drafts(folder.parent)
    with locked(folder):
        try:
            matrix, cost = np.load(folder / "vectors.npy"), pd.read_csv(folder / "cost.csv")
        except (OSError, ValueError, EOFError):
            matrix, cost = _learn(method, text, options)
            with replacing(folder) as draft:
                np.save(draft / "vectors.npy", matrix)
                cost.to_csv(draft / "cost.csv", index=False)
    return Trained(Vectors(text.words, matrix), cost)


def training_text(corpus: Paragraphs, options: Training) -> TrainingText:
    folder = cache_folder("texts") / text_key(corpus, options)
    clear_abandoned_drafts(folder.parent)
    with locked(folder):
        try:
            return TrainingText.open(folder)
        except (OSError, ValueError, BadZipFile):
            with replacing(folder) as draft:
                write_training_text(corpus, options, draft)
        return TrainingText.open(folder)


def new_trainer(method: str, text: TrainingText, options: Training) -> Trainer:
    unigrams = torch.from_numpy(text.counts)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(options.seed)
        window = options.window or 1
        model = (
            RNNLM(unigrams, options.dim)
            if method == "rnnlm"
            else NNLM(unigrams, options.dim, window)
        )
    model.to(choose_device(options.device))
    rates = Rates(options.learning_rate or 0, options.output_rate or 0, options.weight_decay or 0)
    return Trainer(model, text, options.epochs or 1, rates, options.seed)


def vectors_of(model: LanguageModel, text: TrainingText) -> Vectors:
    return Vectors(text.words, model.get_buffer("inputs")[FIRST_WORD:].cpu().numpy())


def _learn(method: str, text: TrainingText, options: Training) -> tuple[np.ndarray, pd.DataFrame]:
    wall, cpu = time.perf_counter(), time.process_time()
    if method in ("lsa", "ppmi-svd"):
        epochs, matrix = 1, _from_counts(method, text, options)
    else:
        epochs = options.epochs or default_epochs(text)
        matrix = train_with_gensim(method, text, replace(options, epochs=epochs))
    if not np.isfinite(matrix).all():
        raise WordgeomError("training diverged; lower --learning-rate")
    cost = {
        "tokens": len(text.ordered) * epochs,
        "seconds": round(time.perf_counter() - wall, 1),
        "cpu_seconds": round(time.process_time() - cpu, 1),
        **resources(),
    }
    return matrix, pd.DataFrame([cost])


def _from_counts(method: str, text: TrainingText, options: Training) -> np.ndarray:
    blocks: counts.Blocks
    if method == "lsa":
        unit = str(options.document)
        rank = min(len(text.words), len(text.starts[unit]) - 1)
        blocks = counts.weighted_documents(text, unit, str(options.weighting))
    else:
        rank, matrix = len(text.words), counts.word_ppmi(text, options.window or 1)
        blocks = partial(iter, [matrix])
    if options.dim > rank:
        raise WordgeomError(f"this text gives {method} at most {rank:,} dimensions; lower --dim")
    vectors, values = counts.truncated_svd(blocks, len(text.words), options.dim, options.seed)
    return np.asarray(vectors * values, dtype=np.float32)


def text_key(corpus: Paragraphs, options: Training) -> str:
    """A file's name is part of it, since that decides how the file is read."""
    return key_of({"version": TRAINING_VERSION, "files": corpus.files, **options.group("corpus")})

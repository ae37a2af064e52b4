"""`wordgeom.train`: any of the seven methods, on the one shared text."""

import time
from dataclasses import dataclass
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
from wordgeom.models.devices import choose_device
from wordgeom.models.language_models import NNLM, RNNLM, LanguageModel
from wordgeom.models.trainer import Trainer
from wordgeom.models.word2vec import train_with_gensim
from wordgeom.paths import cache_folder, user_path
from wordgeom.studies.store import clear_abandoned_drafts, key_of, locked, replacing
from wordgeom.training_options import Training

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
    options = options.for_method(method)
    text = training_text(corpus, options)
    if method in ("rnnlm", "nnlm"):
        inputs = {"text": _text_key(corpus, options), "method": method}
        key = key_of(inputs | options.group("training") | {"device": None})
        checkpoint = cache_folder("checkpoints") / f"{method}-{options.dim}-{key}.safetensors"
        trainer, label = new_trainer(method, text, options), f"{method} on {corpus.name}"
        with locked(checkpoint):
            curve = training_run.run(trainer, text.held_out, checkpoint, label, watch)
        return Trained(vectors_of(trainer.model, text), pd.DataFrame(curve))

    wall, cpu = time.perf_counter(), time.process_time()
    learn = _from_counts if method in ("lsa", "ppmi-svd") else train_with_gensim
    matrix = learn(method, text, options)
    if not np.isfinite(matrix).all():
        raise WordgeomError("training diverged; lower --learning-rate")
    cost = {
        "tokens": len(text.ordered) * (options.epochs or 1),
        "seconds": round(time.perf_counter() - wall, 1),
        "cpu_seconds": round(time.process_time() - cpu, 1),
    }
    return Trained(Vectors(text.words, matrix), pd.DataFrame([cost]))


def training_text(corpus: Paragraphs, options: Training) -> TrainingText:
    folder = cache_folder("texts") / _text_key(corpus, options)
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
    return Trainer(model, text, options.epochs or 1, options.learning_rate or 0, options.seed)


def vectors_of(model: LanguageModel, text: TrainingText) -> Vectors:
    return Vectors(text.words, model.inputs[FIRST_WORD:].cpu().numpy())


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
    return np.asarray(vectors * values**options.power, dtype=np.float32)


def _text_key(corpus: Paragraphs, options: Training) -> str:
    """A file's name is part of it, since that decides how the file is read."""
    return key_of({"version": TRAINING_VERSION, "files": corpus.files, **options.group("corpus")})

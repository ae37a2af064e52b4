"""A small model of ELMo's architecture, trained here and saved in the format of ELMo's weights."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import torch

from wordgeom.data.paragraphs import Paragraphs
from wordgeom.data.training_text import TrainingText
from wordgeom.models import training_run
from wordgeom.models.devices import choose_device
from wordgeom.models.elmo_weights import write_weights
from wordgeom.models.trainer import Rates, Trainer
from wordgeom.models.two_way_model import TwoWayModel
from wordgeom.paths import cache_folder
from wordgeom.studies.store import key_of, locked, replacing
from wordgeom.studies.training import text_key, training_text
from wordgeom.training_options import DEFAULTS, Training


class Shape(NamedTuple):
    projection: int  # a layer's vector is twice this
    cells: int
    filters: int  # for each span of one to five characters

    def options(self) -> dict[str, Any]:
        """As in AllenNLP's options.json."""
        return {
            "lstm": {
                "projection_dim": self.projection,
                "dim": self.cells,
                "n_layers": 2,
                "use_skip_connections": True,
                "cell_clip": None,
                "proj_clip": None,
            },
            "char_cnn": {
                "embedding": {"dim": 16},
                "filters": [[span, self.filters] for span in range(1, 6)],
                "activation": "relu",
                "n_highway": 1,
                "max_characters_per_token": 16,
            },
        }


def bilm_trainer(text: TrainingText, shape: Shape, device: str = "auto") -> Trainer:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        model = TwoWayModel(text, shape.options())
    rates = Rates(inputs=0, outputs=DEFAULTS["rnnlm"]["output_rate"], decay=0)
    return Trainer(model.to(choose_device(device)), text, epochs=1, rates=rates, seed=0)


def trained_bilm(corpus: Paragraphs, shape: Shape) -> tuple[Path, pd.DataFrame]:
    """A folder that `measure` takes as a model, and the learning curve. It resumes if stopped."""
    text = training_text(corpus, Training())
    name = "bilm-" + key_of({"text": text_key(corpus, Training()), **shape.options()})
    checkpoint = cache_folder("checkpoints") / f"{name}.safetensors"
    trainer, folder = bilm_trainer(text, shape), cache_folder("trained") / name
    with locked(checkpoint):
        curve = training_run.run(trainer, text.held_out, checkpoint, f"biLM on {corpus.name}")
        assert isinstance(trainer.model, TwoWayModel)
        with replacing(folder) as draft:
            (draft / "options.json").write_text(json.dumps(shape.options()), encoding="utf-8")
            write_weights(draft / "weights.hdf5", trainer.model.for_any_text())
    return folder, pd.DataFrame(curve)

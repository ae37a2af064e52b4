import random
from collections import Counter

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from wordgeom import measure
from wordgeom.models.elmo import Elmo
from wordgeom.models.loading import open_model
from wordgeom.models.sources import resolve
from wordgeom.options import Options, Training
from wordgeom.text.corpora import paragraphs_of
from wordgeom.training.bilm import Shape, bilm_trainer, train_bilm
from wordgeom.training.text import END
from wordgeom.training.train import training_text
from wordgeom.training.trainer import perplexity

SHAPE = Shape(projection=16, cells=32, filters=8)


@pytest.fixture
def paragraphs(write):
    """Whichever way a line is read, only one of its four tokens is a surprise."""
    generator, sounds = random.Random(0), {"cat": "purrs", "dog": "barks", "owl": "hoots"}
    lines = [f"{animal} often {sounds[animal]}" for animal in generator.choices([*sounds], k=900)]
    return paragraphs_of(write(lines, "animals.txt"), None, None)


@torch.no_grad()
def test_the_trainer_reads_a_text_as_elmo_reads_a_sentence(paragraphs):
    text = training_text(paragraphs, Training())
    model = bilm_trainer(text, SHAPE, "cpu").model
    model.outputs.normal_(std=5, generator=torch.Generator().manual_seed(0))
    tokens = text.held_out[text.held_out != END][:21]  # over several steps of the trainer
    elmo = Elmo(model.for_any_text())
    ids = elmo.token_ids([text.tokens[token].upper() for token in tokens])
    ahead, back = elmo.hidden_states([ids])[2][0].chunk(2, dim=1)
    scores = model.log_probabilities(torch.stack([ahead[:-2], back[2:]]))
    expected = np.exp(-scores[:, range(21), tokens.tolist()].mean().item())
    assert perplexity(model, tokens) == pytest.approx(expected, rel=1e-5)


def test_it_learns_both_ways_and_is_measured_as_elmo_is(paragraphs, corpus):
    folder, curve = train_bilm(paragraphs, *SHAPE)
    assert curve["perplexity"].iloc[-1] == pytest.approx(3 ** (1 / 4), abs=0.05)
    result = measure(folder, corpus)
    assert (result.run["model"]["kind"], result.run["model"]["width"]) == ("bidirectional LSTM", 32)
    assert result.layers["self_sim"][0] == pytest.approx(1) != result.layers["self_sim"][2]
    assert resolve(train_bilm(paragraphs, *SHAPE)[0]).revision == result.run["model"]["revision"]


def test_the_saved_weights_give_the_same_vectors(paragraphs, monkeypatch):
    trainer = bilm_trainer(training_text(paragraphs, Training()), SHAPE, "cpu")
    trainer.updates = 3
    monkeypatch.setattr("wordgeom.training.bilm.bilm_trainer", lambda *_: trainer)
    loaded = open_model(resolve(train_bilm(paragraphs, *SHAPE)[0]), Options(device="cpu"))
    one, other = (
        elmo.hidden_states([elmo.encode(["An owl, hooting."], Options(), Counter())[0].ids])
        for elmo in (loaded, Elmo(trainer.model.for_any_text()))
    )
    assert_allclose(torch.stack(one), torch.stack(other), atol=1e-6)

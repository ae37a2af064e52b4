import json
import shutil

import h5py
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import tiny
from wordgeom import WordgeomError, measure
from wordgeom.models.loading import open_model
from wordgeom.models.sources import resolve
from wordgeom.options import Options
from wordgeom.text.downloads import data_file


@pytest.fixture
def folder(tmp_path):
    return tiny.save_elmo(tmp_path / "my-elmo")


@pytest.mark.data
@torch.inference_mode()
def test_matches_allennlps_fixture(tmp_path):
    for name in ("options.json", "lm_weights.hdf5"):
        shutil.copy(data_file(f"elmo_fixture/{name}"), tmp_path)
    elmo = open_model(resolve(tmp_path), Options(device="cpu"))
    streams = json.loads(data_file("elmo_fixture/sentences.json").read_text())
    states = None  # AllenNLP carries them from batch to batch, and its fixture depends on that
    for step, batch in enumerate(zip(*streams, strict=True)):
        ids = [elmo.token_ids(sentence.split()) for sentence in batch]
        layers, states = elmo.bilm(*elmo.embed(ids), states)
        for stream, row in enumerate(ids):
            with h5py.File(data_file(f"elmo_fixture/lm_embeddings_{stream}.hdf5")) as file:
                expected = np.concatenate(file[str(step)][...], axis=-1)  # the two directions
            assert_allclose(layers[2][stream, 1 : len(row) - 1], expected, rtol=0, atol=1e-5)
    assert step == 9


def test_a_batch_gives_each_sentences_own_vectors(folder):
    elmo = open_model(resolve(folder), Options(device="cpu"))
    rows = [elmo.token_ids(text.split()) for text in ("the red fox ran", "물", "x" * 80 + " cat")]
    together = torch.stack(elmo.hidden_states(rows))
    for index, row in enumerate(rows):
        alone = torch.stack(elmo.hidden_states([row]))
        assert_allclose(together[:, index, : len(row)], alone[:, 0], atol=1e-5)


@pytest.mark.parametrize("options", [{}, {"protocol": "released"}, {"start_token": "none"}])
def test_only_the_input_layer_is_static(folder, corpus, options):
    layers = measure(folder, corpus, **options).layers
    assert_allclose(layers["self_sim"][0], 1, atol=1e-6)
    assert (layers["self_sim"][1:] < 0.999).all()


def test_the_name_elmo_asks_for_the_official_files(folder, corpus, monkeypatch):
    monkeypatch.setattr("wordgeom.models.elmo.data_file", lambda path: folder / path.split("/")[1])
    record = measure("elmo", corpus).run["model"]
    assert (record["name"], record["depth"], record["revision"][:13]) == (
        "elmo",
        2,
        "sha256:a6b92b",
    )


def test_options_that_belong_to_other_weights(folder, corpus):
    options = folder / "options.json"
    options.write_text(options.read_text().replace('"dim": 6', '"dim": 8'))
    with pytest.raises(WordgeomError, match="not a matching pair"):
        measure(folder, corpus)

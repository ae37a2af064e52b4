"""Every model that the manual lists, against a sentence-by-sentence pass: `make test-models`."""

from collections import Counter

import numpy as np
import pytest

import naive
import wordgeom as wg
from wordgeom.models.forward_pass import stream_from_model
from wordgeom.models.loading import open_model
from wordgeom.models.sources import resolve
from wordgeom.options import Options

KINDS = {
    "google-bert/bert-base-cased": "encoder",
    "google-bert/bert-base-uncased": "encoder",
    "google-bert/bert-base-multilingual-cased": "encoder",
    "distilbert/distilbert-base-uncased": "encoder",
    "FacebookAI/roberta-base": "encoder",
    "FacebookAI/xlm-roberta-base": "encoder",
    "sentence-transformers/all-MiniLM-L6-v2": "encoder",
    "answerdotai/ModernBERT-base": "encoder",
    "google-t5/t5-small": "encoder of an encoder-decoder",
    "openai-community/gpt2": "decoder",
    "distilbert/distilgpt2": "decoder",
    "HuggingFaceTB/SmolLM2-135M": "decoder",
    "EleutherAI/pythia-70m": "decoder",
}
SENTENCES = [
    "p53 binds DNA",
    "the cat sat",
    "물 컵",
    "red \u200b fox",
    "Yes",
    "She said, \"Don't lean on the city's well-known bridge (built in 1907 for $3.5 million).\"",
    "Über den Wolken muss die Straßenbahn wohl grenzenlos sein.",
    "A quokka, an axolotl and a very unremarkable pigeon walked into the same sentence.",
]


@pytest.mark.hub_models
@pytest.mark.parametrize("name", KINDS)
def test_batched_vectors_equal_single_ones(name):
    model = open_model(resolve(name), Options(device="cpu"))
    assert model.kind == KINDS[name]
    encoded = model.encode(SENTENCES, Options(), Counter())
    (batch,) = stream_from_model(model, encoded, list(range(model.depth + 1))).batches()
    order = list(dict.fromkeys(batch.sentence))
    reader = naive.Reader(name, causal=KINDS[name] == "decoder")
    alone = [pair for index in order for pair in reader.read(SENTENCES[index])]
    assert [word for word, _ in alone] == [w for i in order for w in encoded[i].words]
    expected = np.array([states for _, states in alone])
    gap = np.linalg.norm(batch.vectors.numpy() - expected, axis=-1)
    assert (gap / np.linalg.norm(expected, axis=-1)).max() < 1e-3

    for layer in (0, 1, model.depth - 1):
        rows = [sentence.ids for sentence in encoded]
        assert len(model.hidden_states(rows, layer)) == layer + 1
        (early,) = stream_from_model(model, encoded, [layer]).batches()
        assert early.vectors[:, 0].equal(batch.vectors[:, layer])

    (long,) = model.encode(["word " * 9000], Options(), Counter())
    parts = [long.ids[start:stop] for start, stop in long.part_spans()]
    assert len(long.words) == 9000
    assert len(parts[0]) == model.max_length <= 8192
    if model.max_length <= 512:  # where a wrong limit would index past the position table
        assert model.hidden_states(parts[:1])[-1].isfinite().all()


@pytest.mark.hub_models
def test_instruction_tuning_hardly_changes_the_middle_of_smollm2():
    """With each model's own start token, CKA is 0.35 and the effective rank falls to under half."""
    base = "HuggingFaceTB/SmolLM2-135M"
    found = wg.compare(base, f"{base}-Instruct", "sample", max_sentences=70, layers=16)
    (rank,) = found.layers.query("measure == 'effective_rank'").itertuples()
    assert found.cka["cka"][0] > 0.9
    assert rank.b == pytest.approx(rank.a, rel=0.1)

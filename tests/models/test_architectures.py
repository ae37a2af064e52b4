"""Every text architecture is right or refused. `make test-models` tries them all."""

import copy

import pytest
import torch

import census
import tiny
import wordgeom as wg
from architectures import text_architectures, tiny_model
from census import BOUND, SENTENCES, examine, gap, read_alone
from wordgeom.models.loading import open_model
from wordgeom.options import Options

QUICK = {
    "bert": "padded",
    "gpt2": "padded",
    "t5": "padded",
    "mixtral": "padded",
    "mobilebert": "by length",
    "mamba": "padded",
    "fnet": "by length",
    "convbert": "by length",
    "funnel": "",
    "canine": "",
}


def held(network):
    return wg.load_model(network, tokenizer=tiny.wordpiece())


def batching(network):
    return open_model(held(network)._source, Options()).batching


def stored():
    return wg.read_result(census.FOLDER).tables["architectures"].set_index("architecture")


@pytest.mark.parametrize("architecture", QUICK)
def test_a_varied_few(architecture):
    row = examine(architecture)
    assert row["outcome"] == ("right" if QUICK[architecture] else "refused"), row["cause"]
    assert row["batches"] == QUICK[architecture]


@pytest.mark.hub_models
@pytest.mark.parametrize("architecture", text_architectures())
def test_all_of_them(architecture, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)  # some look for kernels
    row = examine(architecture)
    assert row["outcome"] != "wrong", row["cause"]
    assert row["outcome"] == stored()["outcome"].get(architecture), "run `make census`"


def test_the_stored_census_is_whole_and_has_no_wrong_model():
    table = stored()
    assert list(table.index) == text_architectures(), "run `make census`"
    assert set(table["outcome"]) <= {"right", "refused", "not built"}
    assert table.loc[table["outcome"] == "right", "gap"].max() < BOUND


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("architecture", ["bert", "gpt2", "convbert", "mamba"])
def test_half_precision_is_batched_as_float32_is(architecture, dtype):
    network = tiny_model(architecture).to(dtype)
    assert batching(network) == QUICK[architecture]
    found = wg.embed(held(network), SENTENCES).vectors
    assert gap(found, read_alone(network, tiny.wordpiece())) < 8 * torch.finfo(dtype).eps


def test_a_leak_below_half_precisions_rounding_is_found():
    network = tiny_model("convbert", initializer_range=0.02).to(torch.bfloat16)
    assert batching(network) == "by length"


@pytest.mark.parametrize("depth", [1, 3])
def test_mambas_layer_0_is_its_embedding(depth):
    network = tiny_model("mamba", num_hidden_layers=depth)
    model, expected = held(network), read_alone(network, tiny.wordpiece())
    assert wg.measure(model, tiny.sentences()).layers["self_sim"][0] == pytest.approx(1)
    for layer in range(depth + 1):
        found = wg.embed(model, SENTENCES, layers=[layer]).vectors
        assert gap(found, expected[:, layer : layer + 1]) < BOUND


def test_a_model_whose_rows_affect_each_other_reads_one_at_a_time():
    network = tiny_model("bert")
    network.encoder.layer[0].output.register_forward_hook(lambda _, __, out: out + out.mean(0))
    assert batching(network) == "one at a time"
    found = wg.embed(held(network), SENTENCES).vectors
    assert gap(found, read_alone(network, tiny.wordpiece())) < BOUND


def test_a_model_that_draws_random_numbers_is_refused():
    network, noise = tiny_model("bert"), torch.Generator().manual_seed(0)
    network.encoder.layer[0].output.register_forward_hook(
        lambda _, __, out: out + torch.randn(out.shape, generator=noise)
    )
    with pytest.raises(wg.WordgeomError, match="other vectors each time"):
        held(network)


LONG_ROPE = {
    "rope_type": "longrope",
    "rope_theta": 1e4,
    "short_factor": [1.0] * 8,
    "long_factor": [9.0] * 8,
}


@pytest.mark.parametrize(
    ("architecture", "changes"),
    [
        ("phi3", {"rope_parameters": LONG_ROPE, "original_max_position_embeddings": 14}),
        ("big_bird", {"block_size": 2, "num_random_blocks": 1}),
    ],
)
def test_a_model_that_changes_beyond_some_length(tmp_path, architecture, changes):
    network, tokenizer = tiny_model(architecture, **changes), tiny.wordpiece()
    network.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    texts = [*SENTENCES, " ".join(SENTENCES)]
    for model in (tmp_path, held(network)):
        assert gap(wg.embed(model, texts).vectors, read_alone(network, tokenizer, texts)) < BOUND


def test_a_model_that_rescales_its_own_weights_is_handed_back_as_it_was():
    network = tiny_model("rwkv", rescale_every=1).train()
    before = copy.deepcopy(network)
    found = wg.embed(held(network), SENTENCES).vectors
    assert all(map(torch.equal, network.parameters(), before.parameters()))
    assert gap(found, read_alone(before.eval(), tiny.wordpiece())) < BOUND


def test_a_model_that_puts_a_prompt_before_the_text_is_refused():
    network = tiny_model("fnet")
    network.embeddings.register_forward_hook(
        lambda _, __, out: torch.cat([torch.ones_like(out[:, :1]), out], dim=1)
    )
    with pytest.raises(wg.WordgeomError, match="vectors of its own before"):
        held(network)

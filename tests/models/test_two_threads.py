"""A long pass on a CPU runs in two threads, and gives what one thread gives."""

import threading

import pytest
import torch
import transformers
from numpy.testing import assert_allclose

from wordgeom import WordgeomError, embed, load_model
from wordgeom.devices import in_turns
from wordgeom.models import forward_pass
from wordgeom.models.loading import open_model
from wordgeom.models.sources import resolve
from wordgeom.options import Options


@pytest.fixture(autouse=True)
def two_cores(set_threads):
    set_threads(2)


@pytest.fixture
def readers(monkeypatch):
    """Each model that read a batch, with the thread that it ran in."""
    found, states = set(), forward_pass._states

    def noted(model, *others):
        found.add((model, threading.current_thread()))
        return states(model, *others)

    monkeypatch.setattr(forward_pass, "_states", noted)
    monkeypatch.setattr(forward_pass, "_FEWEST_BATCHES_FOR_THREADS", 2)
    return found


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
@pytest.mark.parametrize("layers", [None, 1])
@pytest.mark.parametrize("family", ["wordpiece", "bpe"])
def test_two_replicas_give_the_vectors_of_one_model(models, corpus, readers, family, layers, mode):
    with mode():
        found = embed(models[family], corpus, batch_tokens=128, layers=layers)
    assert len({model for model, _ in readers}) == 2
    assert threading.current_thread() not in {thread for _, thread in readers}
    assert torch.get_num_threads() == 2
    torch.set_num_threads(1)
    expected = embed(models[family], corpus, layers=layers)
    assert_allclose(found.vectors, expected.vectors, atol=1e-5)


def test_a_replica_shares_the_weights_and_no_module(models):
    model = open_model(resolve(models["bpe"], None), Options(device="cpu"))
    one, other = model.network, model.replica().network
    assert set(one.parameters()) == set(other.parameters())
    assert set(one.modules()).isdisjoint(other.modules())


def test_a_callers_model_stays_in_the_callers_thread(models, corpus, readers):
    network = transformers.AutoModel.from_pretrained(models["bpe"])
    tokenizer = transformers.AutoTokenizer.from_pretrained(models["bpe"])
    embed(load_model(network, tokenizer=tokenizer), corpus, batch_tokens=128)
    assert {thread for _, thread in readers} == {threading.current_thread()}


def test_a_failure_in_a_thread_is_one_line(models, corpus, readers, monkeypatch):
    def fail(*_):
        raise IndexError("no such position")

    monkeypatch.setattr(forward_pass, "_states", fail)
    with pytest.raises(WordgeomError, match=r"the model fails on .* no such position"):
        embed(models["bpe"], corpus, batch_tokens=128)


def test_sources_of_unequal_length_take_turns():
    assert "".join(in_turns(iter("acef"), iter("bd"))) == "abcdef"

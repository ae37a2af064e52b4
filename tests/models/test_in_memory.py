"""A model that the caller holds is measured as it is, and handed back as it was."""

import copy

import matplotlib
import peft
import pytest
import torch
import transformers
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import tiny
import wordgeom as wg

TEXTS = tiny.sentences(30)
WITH_HEADS = {
    "wordpiece": transformers.AutoModelForMaskedLM,
    "bpe": transformers.AutoModelForCausalLM,
    "unigram": transformers.AutoModelForSeq2SeqLM,
}


def live(models, family):
    network = WITH_HEADS[family].from_pretrained(models[family]).train()
    return network, transformers.AutoTokenizer.from_pretrained(models[family])


def state_of(network, tokenizer):
    modules = [
        {name: list(value) if isinstance(value, dict) else id(value) for name, value in own.items()}
        for own in map(vars, network.modules())
    ]
    weights = [(w.requires_grad, w.grad, w.tolist()) for w in network.parameters()]
    return modules, weights, network.config.to_dict(), tokenizer.backend_tokenizer.to_str()


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_with_a_head_and_in_training_it_gives_the_saved_models_numbers(models, family):
    network, tokenizer = live(models, family)
    next(iter(network.children())).eval()  # some parts train, and some do not
    list(network.modules())[-2].train()
    tokenizer(TEXTS, truncation=True, max_length=3)
    before = state_of(network, tokenizer)
    model = wg.load_model(network, tokenizer=tokenizer)
    found, expected = wg.measure(model, TEXTS), wg.measure(models[family], TEXTS)
    wg.distil(model, TEXTS)
    assert_allclose(found.layers, expected.layers, atol=1e-5)
    assert found.run["model"]["kind"] == expected.run["model"]["kind"] == model.kind
    assert model.network is network
    assert state_of(network, tokenizer) == before


def test_training_goes_on_as_if_it_had_never_been_measured(models):
    def trained(look):
        (network, tokenizer), _ = live(models, "bpe"), torch.manual_seed(0)
        optimiser, ids = torch.optim.SGD(network.parameters(), 0.1), torch.tensor([[5, 6, 7, 8]])
        for _ in range(2):
            loss = network(ids, labels=ids).loss
            look(network, tokenizer)
            loss.backward()
            optimiser.step()
        return torch.cat([weight.flatten() for weight in network.parameters()])

    measured = trained(lambda net, tok: wg.embed(wg.load_model(net, tokenizer=tok), TEXTS))
    assert measured.equal(trained(lambda *_: None))


def test_it_is_handed_back_after_a_failure_too(models):
    network, tokenizer = live(models, "bpe")
    model = wg.load_model(network, tokenizer=tokenizer)
    network.transformer.h[1].register_forward_hook(lambda *_: 1 / 0)
    before = state_of(network, tokenizer)
    with pytest.raises(wg.WordgeomError, match="division by zero"):
        wg.embed(model, TEXTS)
    assert state_of(network, tokenizer) == before


def test_a_lora_adapter_counts_and_a_prompt_is_refused(models):
    network, tokenizer = live(models, "wordpiece")
    plain = wg.embed(models["wordpiece"], TEXTS).vectors
    settings = peft.LoraConfig(target_modules=["value"], init_lora_weights=False, lora_dropout=0.5)
    adapted = peft.get_peft_model(network, settings)
    model = wg.load_model(adapted, tokenizer=tokenizer)
    merged = wg.load_model(copy.deepcopy(adapted).merge_and_unload(), tokenizer=tokenizer)
    assert_allclose(wg.embed(model, TEXTS).vectors, wg.embed(merged, TEXTS).vectors, atol=1e-4)
    assert not torch.allclose(wg.embed(model, TEXTS).vectors, plain, atol=1e-2)
    with adapted.disable_adapter():
        assert_allclose(wg.embed(model, TEXTS).vectors, plain, atol=1e-5)
    prompts = peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2)
    with pytest.raises(wg.WordgeomError, match="learnt prompts"):
        wg.load_model(peft.get_peft_model(live(models, "bpe")[0], prompts), tokenizer=tiny.bpe())


@pytest.mark.parametrize("wrapper", ["compile", "compile in place", "parallel"])
def test_a_wrapped_model_is_found_and_never_compiled(models, wrapper):
    def never(*_):
        pytest.fail("it was compiled")

    network, tokenizer = live(models, "bpe")
    if wrapper == "compile in place":
        network.transformer.compile(backend=never)
    elif wrapper == "compile":
        network = torch.compile(network, backend=never)
    else:
        network = torch.nn.DataParallel(network)
    found = wg.embed(wg.load_model(network, tokenizer=tokenizer), TEXTS)
    assert_allclose(found.vectors, wg.embed(models["bpe"], TEXTS).vectors, atol=1e-5)


@pytest.mark.parametrize("loaded_here", [False, True])
def test_changed_weights_are_never_served_from_the_cache(models, write, loaded_here):
    network, tokenizer = live(models, "bpe")
    given = (models["bpe"], None) if loaded_here else (network, tokenizer)
    model = wg.load_model(given[0], tokenizer=given[1])
    splits = ["tr"] * 4 + ["va", "te"]
    task = write([f"{splits[i % 6]}\t{len(t) % 2}\t{t}" for i, t in enumerate(tiny.sentences(200))])

    def numbers():
        accuracy = wg.probe(model, task)["accuracy"].tolist()
        return (
            wg.measure(model, TEXTS).layers["mev"][1],
            wg.distil(model, TEXTS)["the"][0],
            accuracy,
        )

    before = numbers()
    assert numbers() == before
    model.network.get_input_embeddings().weight.data.normal_(generator=torch.manual_seed(0))
    assert all(now != was for now, was in zip(numbers(), before, strict=True))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_it_runs_where_it_is_and_in_its_own_precision(models, device):
    network, tokenizer = live(models, "wordpiece")
    model = wg.load_model(network, tokenizer=tokenizer)
    network.to(device, torch.bfloat16)
    run = wg.measure(model, TEXTS).run
    assert (run["options"]["dtype"], run["device"].partition(":")[0]) == ("bfloat16", device)
    assert (network.dtype, network.device.type) == (torch.bfloat16, device)
    with pytest.raises(wg.WordgeomError, match="runs as it is"):
        wg.measure(model, TEXTS, dtype="float16")


def test_mistakes_name_their_cause(models):
    network, tokenizer = live(models, "bpe")
    twins = torch.nn.ModuleList([network, copy.deepcopy(network)])
    for mistake, cause in [
        (lambda: wg.load_model(network), "needs its tokenizer"),
        (lambda: wg.measure(network, TEXTS), r"load_model\(model, tokenizer"),
        (lambda: wg.load_model(twins, tokenizer=tokenizer), "holds 2 models"),
        (
            lambda: wg.load_model(torch.nn.Linear(2, 2), tokenizer=tokenizer),
            "fails on input_ids and attention_mask",
        ),
        (lambda: wg.load_model(models["bpe"], pooling="last"), "has no option 'pooling'"),
        (lambda: wg.load_model(network, tokenizer=tokenizer, untrained=True), "name or folder"),
    ]:
        with pytest.raises(wg.WordgeomError, match=cause):
            mistake()


def test_no_call_changes_the_callers_settings(models, tmp_path, write):
    def settings():
        backends = torch.backends
        switches = backends.mkldnn.matmul.fp32_precision, backends.cuda.matmul.fp32_precision
        modes = torch.is_grad_enabled(), torch.get_num_threads(), torch.get_default_dtype()
        loud = transformers.logging.get_verbosity()
        return torch.get_rng_state().tolist(), switches, modes, loud, matplotlib.rcParams.copy()

    network, tokenizer = live(models, "wordpiece")
    network.save_pretrained(folder := tmp_path / "with a head")
    tokenizer.save_pretrained(folder)
    task = write([f"{s}\t{i % 2}\t{TEXTS[i]}" for i, s in enumerate(["tr", "tr", "va", "te"] * 3)])
    calls = [
        lambda: wg.load_model(folder, untrained=True),
        lambda: wg.measure(folder, TEXTS, check=True),
        lambda: wg.plot_layers(wg.measure(folder, TEXTS), ax=Figure().subplots()),
        lambda: next(batches),
        lambda: wg.probe(folder, task),
        lambda: wg.plot_scores(wg.evaluate(wg.distil(folder, TEXTS), "ws353"), ax=Figure().gca()),
        *(lambda m=method: wg.train(m, TEXTS, dim=2) for method in ("lsa", "rnnlm", "nnlm")),
    ]
    batches = wg.embed_batches(wg.load_model(network, tokenizer=tokenizer), TEXTS)
    matplotlib.get_backend()  # which is settled on first use
    with torch.no_grad():
        before = settings()
        for number, call in enumerate(calls):
            call()
            assert settings() == before, number
    assert network.training

"""Adapters, bare vocabularies, wrappers and the other forms that a saved model comes in."""

import json
import shutil

import peft
import pytest
import torch
import transformers
from numpy.testing import assert_allclose
from safetensors.torch import load_file, save_file

import tiny
import wordgeom as wg
from architectures import tiny_model
from census import BOUND, SENTENCES, gap, read_alone
from wordgeom.models.sources import resolve

ADAPTED = {
    "bare": ("wordpiece", "AutoModel", {"target_modules": ["value", "dense"]}),
    "masked": ("wordpiece", "AutoModelForMaskedLM", {"target_modules": ["value", "dense"]}),
    "classifier": ("wordpiece", "AutoModelForSequenceClassification", {"task_type": "SEQ_CLS"}),
    "causal": ("bpe", "AutoModelForCausalLM", {"task_type": "CAUSAL_LM", "fan_in_fan_out": True}),
    "pattern": ("wordpiece", "AutoModelForMaskedLM", {"target_modules": r"bert\..*\.value"}),
    "seq2seq": ("unigram", "AutoModelForSeq2SeqLM", {"task_type": "SEQ_2_SEQ_LM"}),
}


@pytest.fixture
def folder(models, tmp_path):
    return shutil.copytree(models["wordpiece"], tmp_path / "checkpoint")


def vectors(model, **options):
    return wg.embed(model, SENTENCES, **options).vectors


def save_adapter(base, folder, loader="AutoModel", added_tokens=0, **settings):
    """Gives the vectors of the merged model."""
    network = getattr(transformers, loader).from_pretrained(base)
    if added_tokens:
        network.resize_token_embeddings(network.config.vocab_size + added_tokens)
    adapted = peft.get_peft_model(network, peft.LoraConfig(init_lora_weights=False, **settings))
    adapted.save_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(base)
    return vectors(wg.load_model(adapted.merge_and_unload(), tokenizer=tokenizer))


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def rename_weights(path, rename):
    save_file({rename(key): weight for key, weight in load_file(path).items()}, path)


@pytest.mark.parametrize("beside_its_base", [True, False])
@pytest.mark.parametrize("kind", ADAPTED)
def test_an_adapter_gives_the_merged_models_vectors(models, tmp_path, kind, beside_its_base):
    family, loader, settings = ADAPTED[kind]
    saved = tmp_path / "adapter"
    if beside_its_base:
        shutil.copytree(models[family], saved)
    merged = save_adapter(models[family], saved, loader, **settings)
    assert_allclose(vectors(saved), merged, atol=1e-4)
    assert not torch.allclose(merged, vectors(models[family]), atol=1e-2)


def test_an_adapter_with_added_tokens(folder, tmp_path):
    merged = save_adapter(folder, tmp_path / "adapter", added_tokens=3)
    assert_allclose(vectors(tmp_path / "adapter"), merged, atol=1e-4)


def test_an_adapter_is_not_lost_in_offloaded_weights(folder, tmp_path):
    merged = save_adapter(folder, tmp_path / "adapter")
    spread = {"device": "cpu", "device_map": "auto"}
    assert_allclose(vectors(tmp_path / "adapter", **spread), merged, atol=1e-4)
    with pytest.raises(wg.WordgeomError, match="offloaded"):
        vectors(tmp_path / "adapter", **spread, max_memory="cpu=0.00002")


def test_a_revision_covers_the_adapter_and_its_base(folder, tmp_path):
    revisions = {resolve(folder).revision}
    for change in (
        lambda: save_adapter(folder, tmp_path / "adapter"),
        lambda: save_adapter(folder, tmp_path / "adapter"),
        lambda: tiny.save_model("wordpiece", folder, seed=1),
    ):
        change()
        revisions.add(resolve(tmp_path / "adapter").revision)
    assert len(revisions) == 4


def test_an_adapter_that_cannot_be_applied_is_refused(folder, tmp_path):
    settings, weights = "adapter_config.json", "adapter_model.safetensors"

    def drop_one(f):
        save_file(dict(list(load_file(f / weights).items())[1:]), f / weights)

    save_adapter(folder, tmp_path / "good")
    for spoil, cause in [
        (lambda f: edit(f / settings, base_model_name_or_path=None), "names no base model"),
        (lambda f: edit(f / settings, base_model_name_or_path="./gone"), "no folder ./gone"),
        (lambda f: edit(f / settings, base_model_name_or_path=str(f)), "itself an adapter"),
        (lambda f: edit(f / settings, r=3), "does not fit"),
        (lambda f: (f / settings).write_text("{"), "not a JSON object"),
        (lambda f: (f / weights).unlink(), "no adapter_model.safetensors"),
        (lambda f: rename_weights(f / weights, lambda k: k.replace("encoder", "x")), "no weight"),
        (lambda f: rename_weights(f / weights, lambda k: k.replace(".1.", ".7.")), "no place"),
        (drop_one, "lacks weights"),
    ]:
        spoil(shutil.copytree(tmp_path / "good", tmp_path / "bad"))
        with pytest.raises(wg.WordgeomError, match=cause):
            vectors(tmp_path / "bad")
        shutil.rmtree(tmp_path / "bad")


def test_a_cased_vocabulary_without_its_config_is_refused(folder):
    for path in folder.glob("tokenizer*"):
        path.unlink()
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *tiny.WHOLE_WORDS, "apple"]
    texts = [f"{word} Apple apple" for word in tiny.WHOLE_WORDS]
    (folder / "vocab.txt").write_text("\n".join(pieces))
    assert not wg.measure(folder, texts).run["warnings"]

    (folder / "vocab.txt").write_text("\n".join([*pieces, "Apple"]))
    network = transformers.AutoModel.from_pretrained(folder)

    def in_memory(*_):
        return wg.load_model(network, tokenizer=transformers.AutoTokenizer.from_pretrained(folder))

    for call in (wg.measure, wg.embed, lambda model, _: wg.load_model(model), in_memory):
        with pytest.raises(wg.WordgeomError, match=r'has capitals.*"do_lower_case": false'):
            call(folder, texts)

    (folder / "tokenizer_config.json").write_text('{"do_lower_case": true}')
    for model in (folder, in_memory()):
        assert torch.allclose(*wg.embed(model, ["Apple", "apple"]).vectors)

    (folder / "tokenizer_config.json").write_text('{"do_lower_case": false}')
    assert not wg.measure(folder, texts).run["warnings"]
    assert not torch.allclose(*wg.embed(folder, ["Apple", "apple"]).vectors)


@pytest.mark.parametrize("architecture", ["bert", "t5", "llama", "deberta-v2", "bart"])
def test_return_dict_false_changes_nothing(tmp_path, architecture):
    expected = read_alone(tiny_model(architecture), tiny.wordpiece())
    network = tiny_model(architecture, return_dict=False)
    network.save_pretrained(tmp_path)
    for model in (tmp_path, network):
        assert gap(vectors(wg.load_model(model, tokenizer=tiny.wordpiece())), expected) < BOUND
    assert network.config.return_dict is False


@pytest.mark.parametrize("architecture", ["bert", "llama", "gpt2", "t5"])
def test_a_folder_without_a_tokenizer(tmp_path, architecture):
    tiny_model(architecture).save_pretrained(tmp_path / "bare")
    with pytest.raises(wg.WordgeomError, match=r"^bare has no tokenizer\. Save one beside it"):
        vectors(tmp_path / "bare")


def test_clip_is_measured_by_its_text_half(tmp_path):
    network = tiny_model("clip")
    network.save_pretrained(tmp_path)
    expected = read_alone(network.text_model, tiny.wordpiece())
    for model in (tmp_path, network):
        assert gap(vectors(wg.load_model(model, tokenizer=tiny.wordpiece())), expected) < BOUND


def test_a_model_in_a_subfolder(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "sentences" / "0_Transformer")
    assert vectors(tmp_path / "sentences").equal(vectors(folder))
    assert resolve(tmp_path / "sentences").name == "sentences"
    with pytest.raises(wg.WordgeomError, match=r"such as .*checkpoint\.$"):
        vectors(tmp_path)


def test_byt5_is_refused_for_its_tokenizer(tmp_path):
    tiny_model("t5", vocab_size=384).save_pretrained(tmp_path)
    transformers.ByT5Tokenizer().save_pretrained(tmp_path)
    with pytest.raises(wg.WordgeomError, match="ByT5Tokenizer, which does not say which char"):
        vectors(tmp_path)


@pytest.mark.parametrize("prefix", ["module.", "_orig_mod.", "module._orig_mod.", "backbone."])
def test_a_wrappers_prefix_is_named(folder, prefix):
    rename_weights(folder / "model.safetensors", lambda key: prefix + key)
    with pytest.raises(wg.WordgeomError, match=f"the prefix '{prefix}'"):
        vectors(folder)

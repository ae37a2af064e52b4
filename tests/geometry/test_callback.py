"""The callback under the settings of real training runs."""

import pytest
import torch
import transformers
from pandas.testing import assert_frame_equal

import tiny
import wordgeom as wg

TEXTS = list(dict.fromkeys(tiny.sentences()))
SETTINGS = {"per_device_train_batch_size": 8, "learning_rate": 0.01, "use_cpu": True}


def llama():
    transformers.set_seed(0)
    tokenizer = tiny.bpe()
    tokenizer.pad_token = tokenizer.eos_token
    shape = tiny.bert_shape() | {"attention_dropout": 0.1}
    config = transformers.LlamaConfig(vocab_size=len(tokenizer), **shape)
    return transformers.LlamaForCausalLM(config), tokenizer


def trainer(folder, callbacks, **settings):
    model, tokenizer = llama()
    rows = torch.tensor(tokenizer(" ".join(TEXTS))["input_ids"][:320]).view(-1, 16)
    data = [{"input_ids": row, "labels": row} for row in rows]
    return transformers.Trainer(
        model,
        transformers.TrainingArguments(folder, **SETTINGS, **settings),
        train_dataset=data,
        eval_dataset=data[:2],
        processing_class=tokenizer,
        callbacks=callbacks,
    )


def test_gradient_checkpointing_changes_no_number():
    model, tokenizer = llama()
    expected = wg.measure(wg.load_model(model, tokenizer=tokenizer), TEXTS).layers
    model.gradient_checkpointing_enable()
    model.enable_input_require_grads()
    assert_frame_equal(
        wg.measure(wg.load_model(model, tokenizer=tokenizer), TEXTS).layers, expected
    )


def test_autocast_changes_no_number():
    model = wg.load_model(llama()[0], tokenizer=llama()[1])
    with torch.autocast("cpu", torch.bfloat16):
        found = wg.measure(model, TEXTS).layers
    assert_frame_equal(found, wg.measure(model, TEXTS).layers)


@pytest.mark.parametrize("strategy", ["steps", "epoch"])
def test_the_step_at_which_a_run_stops_early_is_measured(tmp_path, strategy):
    callback = wg.GeometryCallback(TEXTS, every=100)
    stopping = transformers.EarlyStoppingCallback(2, early_stopping_threshold=100)
    when = {"eval_strategy": strategy, "save_strategy": strategy, "eval_steps": 3, "save_steps": 3}
    # The best checkpoint is then the first, and is loaded at the end.
    best = {
        "load_best_model_at_end": True,
        "metric_for_best_model": "loss",
        "greater_is_better": True,
    }
    trainer(tmp_path, [callback, stopping], max_steps=50, **when, **best).train()
    assert list(callback.steps["step"].unique()) == [0, 9]
    saved = wg.track(tmp_path / "checkpoint-9", TEXTS).steps
    assert_frame_equal(callback.steps.query("step == 9").reset_index(drop=True), saved, atol=1e-5)


def test_a_resumed_run_with_other_settings_is_refused(tmp_path):
    out, settings = tmp_path / "out", {"max_steps": 4, "save_steps": 2}
    trainer(tmp_path, [wg.GeometryCallback(TEXTS, every=2, out=out)], **settings).train()
    before = wg.read_result(out).steps
    other = wg.GeometryCallback(TEXTS, every=2, out=out, pooling="last")
    with pytest.raises(wg.WordgeomError, match="another pooling"):
        trainer(tmp_path, [other], **settings).train(str(tmp_path / "checkpoint-2"))
    assert_frame_equal(wg.read_result(out).steps, before)


def test_sharded_weights_are_refused_at_the_start(tmp_path):
    run = trainer(tmp_path, [wg.GeometryCallback(TEXTS)], max_steps=2)
    next(run.model.parameters()).ds_id = 0  # as DeepSpeed's ZeRO-3 marks them
    with pytest.raises(wg.WordgeomError, match="sharded"):
        run.train()
    assert run.state.global_step == 0


def test_trls_weights_and_logs_are_those_of_a_run_without_it(tmp_path):
    import datasets
    import trl

    def trained(callbacks):
        model, tokenizer = llama()
        settings = trl.SFTConfig(tmp_path, max_steps=6, logging_steps=3, bf16=False, **SETTINGS)
        assert settings.gradient_checkpointing
        data = datasets.Dataset.from_dict({"text": TEXTS})
        run = trl.SFTTrainer(
            model, settings, train_dataset=data, processing_class=tokenizer, callbacks=callbacks
        )
        run.train()
        return model, [entry for entry in run.state.log_history if "loss" in entry]

    callback = wg.GeometryCallback(TEXTS, every=2)
    (plain, expected), (followed, logs) = trained([]), trained([callback])
    assert all(map(torch.equal, plain.parameters(), followed.parameters()))
    assert logs == expected
    assert "mean_token_accuracy" in logs[0]
    assert list(callback.steps["step"].unique()) == [0, 2, 4, 6]

"""The direct test of static vectors, against plain forward passes with a hook."""

import ast
from types import SimpleNamespace

import matplotlib
import pandas as pd
import pytest
import torch
import transformers
from numpy.testing import assert_allclose

import wordgeom as wg
from cells import code_cells, run_cell
from wordgeom.book.stored_results import stored_results

DEFINING = {"held-out", "language-model", "means", "centroids", "tables", "substitute", "kept"}
MODELS = ["distilbert/distilgpt2", "distilbert/distilbert-base-uncased"]


@pytest.fixture(scope="module")
def note():
    """The chapter's functions and classes, without its runs."""
    names = {}
    with matplotlib.rc_context():
        for number, cell in enumerate(code_cells("five_percent")):
            if number < 2 or cell.id in DEFINING:
                tree = ast.parse(cell.source)
                tree.body = [n for n in tree.body if "chapter.stored" not in ast.unparse(n)]
                run_cell(ast.unparse(tree), names)
    return SimpleNamespace(**names)


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
@torch.no_grad()
def test_a_loss_is_that_of_a_plain_pass_with_the_tokens_means_put_in(note, name):
    sentences = wg.read_corpus("sample")
    texts = [" ".join(sentences[first : first + 8]) for first in range(0, 80, 8)]
    model = note.LanguageModel(name)
    (fit_ids, _), (ids, targets) = model.encode(texts[:8]), model.encode(texts[8:])
    means = note.Means(model, fit_ids, keep_layers=[])

    kind = "AutoModelForMaskedLM" if model.is_masked else "AutoModelForCausalLM"
    network = getattr(transformers, kind).from_pretrained(name)
    fitted = network(fit_ids, output_hidden_states=True).hidden_states[2]
    known = [token for token in ids.unique() if (fit_ids == token).sum() >= note.FEWEST_USES]
    assert len(known) > 5

    def put_in(block, inputs, states):
        for token in known:
            states[ids == token] = fitted[fit_ids == token].mean(dim=0)

    body = network.base_model
    (body.transformer.layer if model.is_masked else body.h)[1].register_forward_hook(put_in)
    logits = network(ids).logits.transpose(1, 2)
    expected = torch.nn.functional.cross_entropy(logits, targets, reduction="none").sum(dim=1)

    intact = model.states(ids)[1]
    given = means.token[1, means.row[ids]].where(means.is_known[ids][..., None], intact)
    assert_allclose(model.losses(2, given, ids, targets), expected, rtol=1e-3)
    assert (model.losses(2, intact, ids, targets) - expected).abs().max() > 0.01


def test_the_share_kept_runs_from_the_layers_mean_to_the_intact_model(note):
    by_condition = {"intact": [1, 3], "layer mean": [5, 7], "token": [3, 3]}
    losses = (
        pd.DataFrame(by_condition).reset_index(names="text").melt("text", None, "condition", "loss")
    )
    found = note.shares_kept(losses.assign(layer=1))["layers"].set_index("condition")
    assert found.kept.to_dict() == {"intact": 1, "layer mean": 0, "token": 0.75}
    assert found.loc["token", ["kept_low", "kept_high"]].tolist() == [0.5, 1]


@pytest.mark.parametrize("name", ["bert-base-cased", "gpt2"])
def test_the_notes_formula_is_the_librarys_column(name):
    ours = wg.read_result(stored_results() / "static_share" / name).layers.query(
        "weights == 'words'"
    )
    library = wg.read_result(stored_results() / f"geometry/{name}/sample/standard").layers
    assert_allclose(ours["formula"], library["static_share"], atol=1e-3)


@pytest.mark.parametrize("name", ["bert-base-cased", "gpt2", "SmolLM2-135M"])
def test_the_means_were_fitted_on_half_a_million_tokens(name):
    counts = wg.read_result(stored_results() / "substitutes" / name).tables["counts"]
    assert counts["fitted"].item() >= 500_000

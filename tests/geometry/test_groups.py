"""`by=`: each group is measured as if its occurrences were the only words."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import naive
import tiny
import wordgeom as wg
from wordgeom.models.transformer import Transformer

TEXTS = tiny.sentences(120)
# The last rows repeat sentences of one genre in the other.
FRAME = pd.DataFrame(
    {"text": TEXTS + TEXTS[2:12:2], "genre": ["=news", "$web$"] * 59 + ["rare"] * 2 + ["$web$"] * 5}
)


@pytest.mark.parametrize("by", ["genre", "position", "frequency"])
def test_a_group_is_a_measurement_of_its_own_vectors(models, by):
    how = {"layers": [2], "standardised": by == "genre"}
    result, found = wg.measure(models["bpe"], FRAME, by=by, **how), wg.embed(models["bpe"], FRAME)
    pd.testing.assert_frame_equal(wg.measure(found, by=by, **how).groups, result.groups, atol=1e-4)
    table = found.occurrences.assign(text=[found.sentences[i] for i in found.occurrences.sentence])
    distinct = table[table["sentence"].isin(table.drop_duplicates("text")["sentence"])]
    counts = {
        "position": table.groupby("sentence").cumcount() + 1,
        "frequency": table["word"].map(distinct["word"].value_counts()),
    }
    for row in result.groups.to_dict("records"):
        ends = row["group"].split("–")
        is_in = (
            counts[by].between(int(ends[0]), int(ends[-1]))
            if by in counts
            else table[by] == ends[0]
        )
        sentences = {
            own["text"].iloc[0]: list(
                zip(own["word"], found.vectors[own.index].numpy(), strict=True)
            )
            for _, own in table[is_in].groupby("sentence")
        }
        if row["group"] != "1":  # where no sentence has an IntraSim
            expected, _ = naive.geometry(list(sentences.values()), 2)
            assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-5)
        own = wg.WordVectors(found.vectors[is_in], table[is_in], found.layers, found.sentences)
        alone = wg.measure(own, **how).layers
        np.testing.assert_allclose(
            [row[name] for name in alone], alone.iloc[0], atol=2e-4, rtol=1e-3
        )


def test_one_pass_serves_all_groups_and_leaves_the_whole_as_it_was(models, monkeypatch):
    read, forward = [], Transformer.hidden_states
    monkeypatch.setattr(
        Transformer, "hidden_states", lambda *given: read.extend(given[1]) or forward(*given)
    )
    model = wg.load_model(models["wordpiece"])
    read.clear()
    plain, once = wg.measure(model, FRAME), len(read)
    grouped = wg.measure(model, FRAME, by="genre")
    assert len(TEXTS) - 10 < once <= len(read) <= 2 * once
    pd.testing.assert_frame_equal(grouped.layers, plain.layers)


def test_groups_are_saved_drawn_and_listed_if_too_small(models, tmp_path, capsys):
    result = wg.measure(models["bpe"], FRAME, tmp_path, by="genre", layers=[1])
    size = sum(len(text.split()) for text in TEXTS[-2:])
    assert result.run["groups_too_small"] == {"rare": size}
    assert f"rare ({size})" in capsys.readouterr().err
    assert list(result.groups) == ["group", *result.layers]
    pd.testing.assert_frame_equal(wg.read_result(tmp_path).groups, result.groups)
    ax = wg.plot_layers(wg.read_result(tmp_path), "random_cosine", ax=Figure().subplots())
    assert [line.get_label() for line in ax.get_lines()] == ["$web$", "=news"]
    assert [line.get_ydata()[0] for line in ax.get_lines()] == [*result.groups["random_cosine"]]
    swapped = FRAME.assign(genre=FRAME["genre"].replace("rare", "=news"))
    assert not wg.measure(models["bpe"], swapped, by="genre", layers=[1]).run["groups_too_small"]


@pytest.mark.parametrize(
    ("by", "cause"), [("genres", "no column 'genres'.*genre"), ("id", "0 of them")]
)
def test_a_column_that_is_missing_or_too_fine_is_refused(models, by, cause):
    with pytest.raises(wg.WordgeomError, match=cause):
        wg.measure(models["bpe"], FRAME.assign(id=range(len(FRAME))), by=by)

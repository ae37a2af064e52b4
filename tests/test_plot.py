import io

import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import tiny
import wordgeom as wg

AWKWARD = "_mine $x^{$"


@pytest.fixture
def results(models):
    return [wg.measure(models[family], tiny.sentences()) for family in ("bpe", "wordpiece")]


def legend_of(ax):
    ax.figure.savefig(io.BytesIO())  # which fails on a label that is taken for TeX
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_curves_and_intervals_go_on_the_given_axes(results):
    ax, layers = Figure().subplots(), results[0].layers
    assert wg.plot_layers({AWKWARD: results[0]}, "mev", ax=ax, c="red", ms=9) is ax
    (line,), (band,) = ax.get_lines(), ax.collections
    assert_allclose(line.get_xydata(), layers[["layer", "mev"]])
    heights = band.get_paths()[0].vertices[:, 1]
    assert (heights.min(), heights.max()) == (layers["mev_low"].min(), layers["mev_high"].max())
    assert (line.get_color(), ax.get_xlabel(), ax.get_ylabel()) == ("red", "layer", "uncentred MEV")
    wg.plot_layers(results[0], "mev", ax=ax)
    assert legend_of(ax) == [AWKWARD, "bpe"]


def test_models_of_different_depths_share_an_axis_of_relative_depth(results):
    ax = wg.plot_layers(results)
    pyplot.close(ax.figure)
    assert [line.get_xdata()[-1] for line in ax.get_lines()] == [1, 1]
    assert ax.get_xlabel() == "relative depth"


def test_scores_are_marks_on_a_row_for_each_benchmark(write):
    vectors = wg.Vectors(["a", "b", "c", "d"], [[1, 0], [1, 1], [0, 1], [-1, 1]])
    pairs = write("a b 3\na c 1\na d 2\nb d 0\n", "$^$.txt")
    scores = wg.evaluate({AWKWARD: vectors, "few": vectors.only(["a"])}, [pairs, "ws353"])
    ax = wg.plot_scores(scores, ax=Figure().subplots())
    assert legend_of(ax) == [AWKWARD, "few"]
    assert_allclose(ax.get_lines()[0].get_xdata(), scores["score"][:2])
    assert [t.get_text() for t in ax.get_yticklabels()] == [
        "$^$.txt (spearman)",
        "ws353 (spearman)",
    ]
    assert [text.get_text() for text in ax.texts] == ["undefined"] * 3


def test_mistakes_name_their_cause(results):
    with pytest.raises(wg.WordgeomError, match="did you mean 'self_sim'"):
        wg.plot_layers(results, "selfsim")
    with pytest.raises(wg.WordgeomError, match="what measure gives"):
        wg.plot_layers(results[0].layers)
    with pytest.raises(wg.WordgeomError, match="evaluate's table"):
        wg.plot_scores(results[0].layers)

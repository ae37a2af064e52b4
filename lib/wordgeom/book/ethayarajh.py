"""Ethayarajh (2019): his claims with their tests, and his released values beside ours."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.figure import Figure

import wordgeom as wg
from wordgeom import Result
from wordgeom.book import draw
from wordgeom.book.chapters import chapter
from wordgeom.book.claims import (
    Answer,
    Claim,
    Entry,
    Finding,
    Outcome,
    everywhere,
    exceeds,
    finding_cell,
    in_most_layers,
    interval,
    marked,
    near,
    trend,
    verdict,
)
from wordgeom.book.draw import look_of, model_of, source_of
from wordgeom.book.model_names import BERT, ELMO, GPT2

__all__ = [
    "STOP_WORDS",
    "agreement_figure",
    "agreement_table",
    "answer",
    "author_result",
    "author_table_1",
    "author_words",
    "binned_counts",
    "carried_over",
    "compare_with_author",
    "last_layers",
    "numbered",
    "paper_verdicts",
    "reproduced",
    "word_ranks",
]

STOP_WORDS = ["the", "of", "to", "and"]
_STANDARD_ERRORS = 3  # and not 2, because all 13 layers must pass
_ROUNDING = 0.0005  # he gives three decimals
_CLAIMS: dict[str, Claim] = {}

_Test = Callable[[Result], Finding]


def _claim(
    number: str, statement: str, *models: str, bound_is_ours: bool = True
) -> Callable[[_Test], _Test]:
    def register(test: _Test) -> _Test:
        _CLAIMS[number] = Claim(number, statement, models, test, bound_is_ours)
        return test

    return register


def numbered(*numbers: str) -> list[Claim]:
    """List those claims, or with no number all that a single result can test."""
    return [_CLAIMS[number] for number in numbers or _CLAIMS]


def applies_to(made: Claim, result: Result) -> bool:
    """Tell whether a claim is about this kind of model.

    A new decoder is held to what the paper says of GPT-2, and a new encoder to BERT.
    """
    return counterpart(result) in made.models


def counterpart(result: Result) -> str:
    if source_of(result) == "author":
        return model_of(result)
    return {"decoder": GPT2, "bidirectional LSTM": ELMO}.get(result.run["model"]["kind"], BERT)


def last_layers(result: Result, column: str, count: int) -> pd.DataFrame:
    curve = interval(result, column)
    return curve[curve.index > result.run["model"]["depth"] - count]


def word_ranks(words: pd.DataFrame) -> pd.DataFrame:
    """Give each word's SelfSim averaged over layers, and the share of words at or below it."""
    mean = words.groupby("word")["self_sim"].mean().sort_values()
    return pd.DataFrame({"self_sim": mean, "share_below": mean.rank(pct=True)}).reset_index()


@_claim("1a", "Every layer is anisotropic, ELMo's input aside", ELMO, BERT, GPT2)
def anisotropic(result: Result) -> Finding:
    first = 1 if counterpart(result) == ELMO else 0
    return everywhere(interval(result, "random_cosine").loc[first:], above=0.05)


@_claim("1b", "Anisotropy grows with depth", ELMO, BERT, GPT2)
def anisotropy_grows(result: Result) -> Finding:
    return trend(interval(result, "random_cosine"), sign=+1)


@_claim("2a", "Random words sit near 0.6 in layers 2 to 8 of 12", GPT2)
def plateau(result: Result) -> Finding:
    curve = interval(result, "random_cosine")
    twelfths = 12 * curve.index / result.run["model"]["depth"]
    return everywhere(curve[(twelfths >= 2) & (twelfths <= 8)], above=0.5, below=0.7)


@_claim("2b", "Random words are near 1 in the last layer", GPT2)
def last_layer_collapses(result: Result) -> Finding:
    return everywhere(last_layers(result, "random_cosine", 1), above=0.95)


@_claim("2c", "Anisotropy drops in the last layer", BERT)
def anisotropy_drops(result: Result) -> Finding:
    return last_step(result, "random_cosine", sign=-1)


@_claim("3a", "SelfSim is 1 in the input layer", ELMO)
def static_input(result: Result) -> Finding:
    return everywhere(interval(result, "self_sim").loc[:0], above=0.95)


@_claim("3b", "Adjusted SelfSim falls with depth", ELMO, BERT, GPT2)
def self_similarity_falls(result: Result) -> Finding:
    return trend(interval(result, "self_sim_adjusted"), sign=-1)


@_claim("3c", "Adjusted SelfSim rebounds in the last layer", BERT)
def self_similarity_rebounds(result: Result) -> Finding:
    return last_step(result, "self_sim_adjusted", sign=+1)


@_claim("4b", "Adjusted SelfSim is near 0 in the last layer", GPT2)
def nothing_shared_at_the_top(result: Result) -> Finding:
    return everywhere(last_layers(result, "self_sim_adjusted", 1), above=-0.05, below=0.05)


@_claim("5", "Stop words are among the least self-similar (our test: lowest 5%)", ELMO, BERT, GPT2)
def stop_words_vary_most(result: Result) -> Finding:
    ranks = result.tables["ranks"] if "ranks" in result.tables else word_ranks(result.words)
    found = ranks[ranks["word"].isin(STOP_WORDS)].sort_values("share_below")
    if len(found) < len(STOP_WORDS):
        return Finding(Outcome.UNTESTABLE, f"needs the words {', '.join(STOP_WORDS)}")
    word, share = found.iloc[-1][["word", "share_below"]]
    outcome = Outcome.HOLDS if share <= 0.05 else Outcome.FAILS
    return Finding(outcome, f"highest is “{word}”, at {share:.1%}")


@_claim("6a", "Adjusted IntraSim rises with depth", ELMO)
def sentences_gather(result: Result) -> Finding:
    return trend(interval(result, "intra_sim_adjusted"), sign=+1)


@_claim("6b", "Adjusted IntraSim falls with depth", BERT)
def sentences_spread(result: Result) -> Finding:
    return trend(interval(result, "intra_sim_adjusted"), sign=-1)


@_claim("6c", "Adjusted IntraSim stays above 0", BERT)
def sentences_cohere(result: Result) -> Finding:
    return everywhere(interval(result, "intra_sim_adjusted"), above=0)


@_claim("7a", "Adjusted IntraSim peaks at the input", GPT2)
def peak_at_the_input(result: Result) -> Finding:
    curve = interval(result, "intra_sim_adjusted")
    if 0 not in curve.index:
        return Finding(Outcome.UNTESTABLE, "layer 0 was not measured")
    evidence = f"peak {curve['value'].max():.3f} in layer {curve['value'].idxmax()}"
    return Finding(exceeds(curve.iloc[0], curve.iloc[1:]), evidence)


@_claim("7b", "Adjusted IntraSim is under 0.2 in every layer after the input", GPT2)
def weak_sentences(result: Result) -> Finding:
    return everywhere(interval(result, "intra_sim_adjusted").loc[1:], below=0.2)


@_claim("7c", "Adjusted IntraSim is near 0 in most layers", GPT2)
def no_sentences(result: Result) -> Finding:
    return in_most_layers(interval(result, "intra_sim_adjusted"), above=-0.05, below=0.05)


@_claim(
    "8",
    "Adjusted MEV is under 5% in every layer (our test: and above 0)",
    ELMO,
    BERT,
    GPT2,
    bound_is_ours=False,
)
def little_is_static(result: Result) -> Finding:
    # The claim is about variance, so `standard` takes the centred MEV. It leaves out layer 0.
    column = "mev_centred_adjusted" if source_of(result) == "standard" else "mev_released_adjusted"
    return everywhere(interval(result, column).loc[1:], above=0, below=0.05)


def last_step(result: Result, column: str, sign: int) -> Finding:
    curve = last_layers(result, column, 2)
    if len(curve) < 2:
        return Finding(Outcome.UNTESTABLE, "the last two layers were not measured")
    lower, higher = (0, 1) if sign > 0 else (1, 0)
    before, after = curve["value"]
    return Finding(exceeds(curve.iloc[higher], curve.iloc[[lower]]), f"{before:.3f} → {after:.3f}")


_AUTHOR_NAMES = {ELMO: "elmo", BERT: "bert", GPT2: "gpt2"}


def author_result(model: str) -> Result:
    table = pd.read_csv(wg.book_sources() / "book/published/ethayarajh2019_released_layers.csv")
    table = table[table["model"] == _AUTHOR_NAMES[model]].reset_index(drop=True)
    table["self_sim_adjusted"] = table["self_sim"] - table["random_cosine"]
    table["intra_sim_adjusted"] = table["intra_sim"] - table["random_cosine"]
    table["mev_released_adjusted"] = table["mev_released"] - table["mev_released_baseline"]
    run = {
        "quoted": True,
        "model": {"name": model, "depth": int(table["layer"].max())},
        "corpus": {"name": "sts"},
    }
    return Result({"layers": table}, run)


def reproduced(column: str, ours: Mapping[tuple[str, str], Result]) -> Answer:
    """Judge whether our `released` runs give his values, within his own sampling error."""
    errors, outcomes, reasons = chapter.borrowed("agreement/sampling").layers, [], []
    for model in (BERT, GPT2):
        own, his = ours[model, "released"].layers[column], author_result(model).layers[column]
        error = np.hypot(errors.loc[errors["model"] == model, column].to_numpy(), _ROUNDING)
        margin, gap = pd.Series(_STANDARD_ERRORS * error), (own - his).abs()
        worst = (gap / margin).idxmax()
        outcomes.append(near(own, his, margin))
        name = "GPT-2, read with “!”" if model == GPT2 else "BERT"
        reasons.append(f"{name}: worst gap {gap[worst]:.3f}, margin {margin[worst]:.3f}.")
    return Answer.of(outcomes, " ".join(reasons))


def answer(number: str, ours: Mapping[tuple[str, str], Result], reason: str) -> Answer:
    """Give the scoreboard the appendix's verdicts on a claim, for BERT and for GPT-2."""
    claim = replace(_CLAIMS[number], models=(BERT, GPT2))
    entries = paper_verdicts([claim], {m: author_result(m) for m in claim.models}, ours)
    each = "; ".join(f"{entry.subject}: {entry.verdict}" for entry in entries)
    verdicts = {entry.verdict for entry in entries}
    shared = {str(Outcome.HOLDS): "yes", str(Outcome.FAILS): "no"}.get(entries[0].verdict)
    return Answer(shared if shared and len(verdicts) == 1 else each, " ".join(reason.split()))


def author_table_1() -> pd.DataFrame:
    """Read his Table 1, as `model`, `layer`, `benchmark` and `score`.

    GloVe and fastText have layer 0.
    """
    table = pd.read_csv(wg.book_sources() / "book/published/ethayarajh2019_table1.csv")
    names = {"ELMo": ELMO, "BERT": BERT, "GPT-2": GPT2, "FastText": "fastText"}
    table["model"] = table.pop("embedding").replace(names)
    table["layer"] = table["layer"].fillna(0).astype(int)
    long = table.melt(["model", "layer"], var_name="benchmark", value_name="score")
    return long.assign(benchmark=long["benchmark"].str.lower().str.removesuffix("_2"))


_FILES = {"self_sim": "self_similarity.csv", "mev_released": "variance_explained.csv"}


def author_words(model: str, measure: str) -> pd.DataFrame:
    """Read his values for BERT, GPT2 or ELMO, as the columns `word`, `layer` and `measure`."""
    path = wg.data_file(f"ethayarajh2019/{_AUTHOR_NAMES[model]}/{_FILES[measure]}")
    wide = pd.read_csv(path, dtype={"word": str}, keep_default_na=False)
    table = wide.melt(id_vars="word", var_name="layer", value_name=measure)
    table["layer"] = table["layer"].str.removeprefix("layer_").astype(int)
    table[measure] = pd.to_numeric(table[measure], errors="coerce")
    return table


_BINS = 50


def agreement(ours: pd.DataFrame, theirs: pd.DataFrame, measure: str) -> dict[str, pd.DataFrame]:
    """Set our words' values beside his.

    `layers` compares the words that both tables hold; `bins` counts them on a grid.
    """
    pairs = ours.merge(theirs, on=["word", "layer"], suffixes=("_ours", "_author"))
    pairs = pairs.rename(columns={f"{measure}_ours": "ours", f"{measure}_author": "author"})
    pairs = pairs.dropna(subset=["ours", "author"])
    layers = [
        {
            "layer": layer,
            "words": len(both),
            "correlation": both["ours"].corr(both["author"]),
            "mean_ours": both["ours"].mean(),
            "mean_author": both["author"].mean(),
            "median_gap": (both["ours"] - both["author"]).abs().median(),
        }
        for layer, both in pairs.groupby("layer")
    ]
    corners = np.floor(pairs[["author", "ours"]].mul(_BINS)).clip(upper=_BINS - 1) / _BINS
    bins = corners.value_counts().sort_index().rename("count").reset_index()
    return {"layers": pd.DataFrame(layers), "bins": bins}


def _beside_his(ours: Result, model: str, measure: str) -> dict[str, pd.DataFrame]:
    return agreement(ours.words, author_words(model, measure), measure)


def compare_with_author(ours: Result, model: str, measure: str) -> Result:
    """Get the stored `agreement` of our `released` run of a model with the author's."""
    path = f"agreement/{model.rpartition('/')[2]}/{measure}"
    found = chapter.stored(path, _beside_his, ours, model, measure, depends_on=["ethayarajh2019"])
    return Result(found.tables, {**found.run, "model": ours.run["model"]})


def agreement_figure(comparisons: Mapping[str, Result], label: str) -> Figure:
    figure, row = draw.panels(1, len(comparisons), 2.9)
    figure.set_layout_engine("constrained", wspace=0.08)
    edges = np.linspace(0, 1, _BINS + 1)
    for axes, comparison in zip(row, comparisons.values(), strict=True):
        look, bins = look_of(draw.model_of(comparison)), comparison.tables["bins"]
        centres = bins[["ours", "author"]].to_numpy() + 0.5 / _BINS
        counts, _ = np.histogramdd(centres, bins=(edges, edges), weights=bins["count"])
        shades = LinearSegmentedColormap.from_list("", ["#e4e4e4", look.colour, "#000000"])
        mesh = axes.pcolormesh(edges, edges, counts, norm=LogNorm(), cmap=shades, rasterized=True)
        figure.colorbar(mesh, ax=axes, label="words × layers", format="{x:,.0f}", shrink=0.8)
        axes.set(xlabel=f"author's {label} (quoted)", ylabel=f"our {label}, released", aspect=1)
        axes.set_title(look.label, color=look.colour)
    return figure


def binned_counts(comparisons: Mapping[str, Result]) -> pd.DataFrame:
    tables = {draw.label_of(found): found.tables["bins"] for found in comparisons.values()}
    table = pd.concat(tables, names=["model"]).reset_index("model")
    return table.assign(source="measured here, against the author's release (quoted)")


def agreement_table(comparisons: Mapping[str, Result]) -> pd.DataFrame:
    columns = {"correlation": "correlation", "mean_ours": "our mean", "mean_author": "his mean"}
    parts = [
        found.layers.set_index("layer")[list(columns)]
        .rename(columns=columns)
        .add_prefix(f"{draw.label_of(found)}: ")
        for found in comparisons.values()
    ]
    return pd.concat(parts, axis=1).reset_index()


def paper_verdicts(
    claims: list[Claim], author: Mapping[str, Result], ours: Mapping[tuple[str, str], Result]
) -> list[Entry]:
    """Test each claim on his values and on ours.

    `ours` is keyed by model and protocol. A model that is not in it has no verdict of ours.
    """
    entries = []
    for claim in claims:
        statement = f"{claim.number}. {claim.statement}"
        for model in claim.models:
            quoted = claim.test(author[model])
            findings: list[Finding | None] = [quoted]
            if (model, "standard") in ours:
                released, standard = (claim.test(ours[model, p]) for p in ("released", "standard"))
                findings += [released, standard]
                paper_misses = claim.bound_is_ours and quoted.outcome == Outcome.FAILS
                decision = verdict(standard.outcome, released.outcome, paper_misses)
            else:
                findings += [None, None]
                decision = "author's data only"
            texts, label = list(map(marked, findings)), look_of(model).label
            entries.append(Entry(statement, label, texts[0], texts[2], decision, texts[1]))
    return entries


def carried_over(claims: list[Claim], results: Mapping[str, Result]) -> pd.DataFrame:
    """Test the claims that apply to these runs, with a row for each and a column for each run."""
    rows = [
        [
            f"{claim.number}. {claim.statement}",
            *(finding_cell(claim.test(r)) for r in results.values()),
        ]
        for claim in claims
        if all(applies_to(claim, result) for result in results.values())
    ]
    return pd.DataFrame(rows, columns=["claim", *results], dtype=object)

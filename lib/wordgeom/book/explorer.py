"""The word explorer's two widgets. Each carries its own data, style and script."""

import base64
import json
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd

from wordgeom.book.page import show_html
from wordgeom.book.theme import Look
from wordgeom.studies.results import Result

_BASELINES = {"self_sim": "random_cosine", "mev": "mev_baseline"}
_UNDEFINED = 255


def show_word_search(
    results: Sequence[tuple[Look, Result]], shown: int, examples: Sequence[str]
) -> None:
    """The first `shown` models start switched on."""
    contexts = pd.concat(result.words for _, result in results).groupby("word")["contexts"].max()
    contexts = contexts.sort_values(ascending=False, kind="stable")
    words = contexts.index.tolist()
    models = []
    for index, (look, result) in enumerate(results):
        by_word = result.words.pivot(index="word", columns="layer").reindex(words)
        models.append(
            {
                "label": look.label,
                "colour": look.colour,
                "on": index < shown,
                "layers": result.layers["layer"].tolist(),
                "depth": result.run["model"]["depth"],
                "values": {name: _hundredths(by_word[name]) for name in _BASELINES},
                "baselines": {k: result.layers[v].round(4).tolist() for k, v in _BASELINES.items()},
            }
        )
    known = [word for word in examples if word in contexts.index] or words[:5]
    data = {"words": words, "contexts": contexts.tolist(), "examples": known, "models": models}
    _show("word_search", data)


def show_word_paths(
    points: pd.DataFrame, cosines: pd.DataFrame, sentences: Mapping[str, Mapping[str, list[str]]]
) -> None:
    """`sentences` is by word and sense, in the order in which `points` numbers them."""
    paths: dict[str, dict[str, Any]] = {}
    for (model, word), part in points.groupby(["model", "word"], sort=False):
        places = part.sort_values(["layer", "sentence"])[["x", "y"]].to_numpy().round(3)
        own = cosines[(cosines["model"] == model) & (cosines["word"] == word)]
        paths.setdefault(model, {})[word] = {
            "points": places.reshape(len(own), -1, 2).tolist(),
            "cosines": own[["same_sense", "other_sense"]].to_numpy().round(3).tolist(),
        }
    _show("word_paths", {"paths": paths, "sentences": sentences})


def _hundredths(values: pd.DataFrame) -> str:
    """One byte for each value from −1 to 1."""
    codes = (100 * values + 100).round().fillna(_UNDEFINED).to_numpy().astype(np.uint8)
    return base64.b64encode(codes.tobytes()).decode()


def _show(widget: str, data: dict[str, Any]) -> None:
    style, *scripts = (
        files(__package__).joinpath("widgets", name).read_text(encoding="utf-8")
        for name in ("widgets.css", "elements.js", f"{widget}.js")
    )
    given = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")  # a word stays text
    script = f"((root, data) => {{{''.join(scripts)}}})(document.currentScript.parentNode, {given})"
    show_html(
        f"<style>{style}</style><noscript>The explorer needs JavaScript.</noscript>"
        f"<script>{script}</script>",
        f"explorer {widget}",
    )

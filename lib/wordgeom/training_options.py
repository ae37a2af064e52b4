"""The options of `train`, and the book's settings for each method."""

from dataclasses import dataclass, fields, replace
from typing import Any

from wordgeom.errors import WordgeomError
from wordgeom.option_set import OptionSet, flag, option, suggestion

LANGUAGE_MODELS = ("nnlm", "rnnlm")
_LEARNING = {"epochs": 1, "learning_rate": 0.3, "output_rate": 0.25, "weight_decay": 0.03}
DEFAULTS: dict[str, dict[str, Any]] = {
    "lsa": {"weighting": "log-entropy", "document": "paragraph", "power": 1.0},
    "ppmi-svd": {"window": 2, "power": 0.5},
    "nnlm": {"window": 4, **_LEARNING},
    "rnnlm": _LEARNING,
    "cbow": {"window": 5, "epochs": None, "learning_rate": 0.05},
    "skipgram": {"window": 5, "epochs": None, "learning_rate": 0.025},
    "fasttext": {"window": 5, "epochs": None, "learning_rate": 0.025},
}


def _by_method(text: str, kind: type, **details: Any) -> Any:
    return option(None, text, group="training", kind=kind, **details)


@dataclass(frozen=True)
class Training(OptionSet):
    dim: int = option(80, "dimensions of a vector", group="training", least=1, most=10_000)
    epochs: int | None = _by_method("passes over the text", int, least=1)
    learning_rate: float | None = _by_method(
        "the first step size for the vectors", float, least=1e-9
    )
    output_rate: float | None = _by_method(
        "the same for a language model's output vectors", float, least=1e-9
    )
    weight_decay: float | None = _by_method(
        "the share by which a language model's first update shrinks a vector",
        float,
        least=0,
        most=1,
    )
    window: int | None = _by_method("words on each side; for nnlm, words before", int, least=1)
    weighting: str | None = _by_method(
        "of lsa's counts", str, choices=("count", "tfidf", "log-entropy", "ppmi")
    )
    document: str | None = _by_method("lsa's unit", str, choices=("paragraph", "article"))
    power: float | None = _by_method(
        "the SVD's vectors are U times S to this", float, least=0, most=2
    )
    seed: int = option(0, "seeds the training", group="training", least=0, most=2**32 - 1)
    device: str = option("auto", "for rnnlm and nnlm: auto, cpu, cuda, mps", group="training")

    max_words: int = option(82_000, "the size of the vocabulary", group="corpus", least=2)
    min_count: int = option(5, "times that a word must occur", group="corpus", least=1)
    words: str = option(
        "unicode",
        "cut words at Unicode word boundaries, or at white space",
        group="corpus",
        choices=("unicode", "whitespace"),
    )
    column: str | None = option(None, "the text column of a table", group="corpus", kind=str)
    encoding: str | None = option(
        None, "such as cp1252, for a file that is not Unicode", group="corpus", kind=str
    )

    def for_method(self, method: str) -> "Training":
        """With the method's defaults filled in. An option that it would ignore is refused."""
        if method not in DEFAULTS:
            raise WordgeomError(f"there is no method {method!r}{suggestion(method, [*DEFAULTS])}")
        given = {o.name for o in fields(self) if getattr(self, o.name) is not None}
        of_others = {name for own in DEFAULTS.values() for name in own} - DEFAULTS[method].keys()
        if useless := given & of_others:
            raise WordgeomError(f"{method} takes no {flag(min(useless))}")
        return replace(self, **{k: v for k, v in DEFAULTS[method].items() if k not in given})

"""Every option, declared and checked once for the command line, Python and notebooks."""

import re
from dataclasses import dataclass, fields, replace
from typing import Any

from wordgeom.errors import WordgeomError, flag, suggestion
from wordgeom.options.declaring import OptionSet, option


def _no_header(group: str) -> Any:
    return option(False, "a table's first line is a row, and no header", group=group)


def _read_as(group: str) -> Any:
    return option(
        None,
        "what a .txt, or a file with another unknown suffix, holds: one text on each line, "
        "hard-wrapped prose, or one of the other formats",
        group=group,
        kind=str,
        choices=("lines", "wrapped", "table", "json", "conllu"),
    )


@dataclass(frozen=True)
class Options(OptionSet):
    """The defaults are the `standard` protocol."""

    protocol: str = option(
        "standard",
        "the paper's definitions, or the recipe behind its author's released statistics",
        group="method",
        choices=("standard", "released"),
    )
    words: str = option(
        "unicode",
        "cut words at Unicode word boundaries or at white space, or take the model's tokens",
        group="method",
        choices=("unicode", "whitespace", "tokens"),
    )
    pooling: str = option(
        "mean",
        "which of a word's pieces make its vector",
        group="method",
        choices=("mean", "first", "last"),
    )
    start_token: str = option(
        "auto",
        "auto gives a causal model a start token; none puts nothing before the first word; or "
        "name a special token, such as <|endoftext|>",
        group="method",
    )
    special_tokens: str = option(
        "keep",
        "with keep, a marker such as [MASK] is the tokenizer's token and no word; with text, it is "
        "read as text",
        group="method",
        choices=("keep", "text"),
    )
    layers: str | None = option(
        None, "the layers to read, such as 0,6,12 or 0-4; else all", group="method", kind=str
    )
    min_contexts: int = option(5, "sentences that a word must occur in", group="method", least=2)
    seed: int = option(0, "seeds every sample", group="method", least=0)
    dtype: str = option(
        "float32",
        "the precision that the model runs in; word vectors are still float32",
        group="method",
        choices=("float32", "bfloat16", "float16"),
    )
    scratch_gb: float = option(
        16.0, "disk for kept vectors; beyond it MEV samples words", group="method", least=0
    )

    column: str | None = option(
        None,
        "the text column of a table: a name or a number from 1, or several joined by commas",
        group="corpus",
        kind=str,
    )
    encoding: str | None = option(
        None, "the encoding of a file that is not Unicode, such as cp1252", group="corpus", kind=str
    )
    no_header: bool = _no_header("corpus")
    read_as: str | None = _read_as("corpus")
    document: str | None = option(
        None, "the column of a table that names each text's document", group="corpus", kind=str
    )
    split_sentences: bool = option(False, "split each line or cell into sentences", group="corpus")
    language: str = option("en", "language code for splitting sentences", group="corpus")
    max_sentences: int | None = option(
        None, "use a seeded sample of this many sentences", group="corpus", kind=int, least=2
    )

    revision: str | None = option(
        None, "branch, tag or commit; the same as MODEL@REVISION", group="model", kind=str
    )
    device: str = option("auto", "where to compute: auto, cpu, cuda, cuda:1 or mps", group="model")
    device_map: str | None = option(
        None,
        "spread a large model over the GPUs, then memory, then disk",
        group="model",
        kind=str,
        choices=("auto", "balanced", "sequential"),
    )
    max_memory: str | None = option(
        None, "the GB of weights on each device of the map: 0=10,cpu=60", group="model", kind=str
    )
    batch_tokens: int | None = option(
        None,
        "pieces in a batch; else up to 2,048, or 16,384 on CUDA; it is halved whenever the "
        "device runs out of memory",
        group="model",
        kind=int,
        least=1,
    )
    trust_remote_code: bool = option(False, "run code that comes with the model", group="model")
    allow_pickle: bool = option(False, "load weights that are not safetensors", group="model")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.layer_numbers()
        if self.protocol == "released":
            fixed = ("words", "pooling", "start_token", "special_tokens")
            self.require_defaults(fixed, "the released protocol fixes")
        if not re.fullmatch(r"auto|none|<.+>|\[.+]", self.start_token):
            raise WordgeomError(
                f"{flag('start_token')} is auto, none or a special token in brackets, not "
                f"{self.start_token!r}"
            )
        if self.memory_limits() and not self.device_map:
            raise WordgeomError(f"{flag('max_memory')} needs {flag('device_map')}")

    def memory_limits(self) -> dict[int | str, int]:
        """Return `max_memory` in bytes, by a GPU's number or a device's name."""
        limits: dict[int | str, int] = {}
        for part in self.max_memory.lower().split(",") if self.max_memory else []:
            match = re.fullmatch(r"\s*(?:(cpu|mps)|(\d+))\s*=\s*(\d*\.?\d+)\s*(?:gb)?\s*", part)
            if not match:
                raise WordgeomError(
                    f"{flag('max_memory', self.max_memory)} is not like 0=10,cpu=60"
                )
            limits[match[1] or int(match[2])] = int(float(match[3]) * 1e9)
        return limits

    def layer_numbers(self) -> list[int] | None:
        if self.layers is None:
            return None
        numbers: set[int] = set()
        for part in self.layers.split(","):
            match = re.fullmatch(r"\s*(\d{1,4})(?:-(\d{1,4}))?\s*", part)
            span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
            if not span:
                raise WordgeomError(f"{flag('layers', self.layers)} is not like 0,6,12 or 0-4")
            numbers.update(span)
        return sorted(numbers)


FOR_READING_A_CORPUS = (
    "column",
    "encoding",
    "no_header",
    "read_as",
    "split_sentences",
    "language",
    "max_sentences",
    "seed",
)
FOR_LOADING_A_MODEL = (
    "revision",
    "device",
    "dtype",
    "device_map",
    "max_memory",
    "seed",
    "trust_remote_code",
    "allow_pickle",
)
NOT_FOR_PROBES = (
    *("protocol", "words", "pooling", "min_contexts", "scratch_gb"),
    *("column", "document", "no_header", "read_as", "split_sentences", "language"),
)


@dataclass(frozen=True)
class Recipe(OptionSet):
    """How contextual vectors become static ones."""

    method: str = option(
        "svd",
        "a word's first singular vector, or its mean",
        group="distilling",
        choices=("svd", "mean"),
    )
    contexts: int = option(
        1000,
        "the most sentences used for a word; with 0 it is read alone",
        group="distilling",
        least=0,
    )
    lowercase: bool = option(False, "pool a word's spellings in lower case", group="distilling")
    max_words: int | None = option(
        None, "keep only this many of the commonest words", group="distilling", kind=int, least=1
    )
    max_length: int | None = option(
        None, "skip sentences of more words than this", group="distilling", kind=int, least=1
    )
    mix_layers: bool = option(
        False, "add up the layer and all below it, each centred and at length 1", group="distilling"
    )
    scaling: str = option(
        "none",
        "centre subtracts the mean of all words; zscore also gives each dimension unit variance",
        group="distilling",
        choices=("none", "centre", "zscore"),
    )
    remove_top: int = option(
        0,
        "after any scaling, centre and project out this many principal components",
        group="distilling",
        least=0,
    )
    neighbours: float = option(
        0.0,
        "last, blend in the mean of a word's neighbours in the corpus, with this weight",
        group="distilling",
        least=0,
        most=100,
    )


@dataclass(frozen=True)
class Scoring(OptionSet):
    """How vectors are scored. The defaults are gensim's, but for `case`."""

    protocol: str = option(
        "standard",
        "released is the scoring behind Ethayarajh's Table 1, and fixes the next seven options",
        group="policy",
        choices=("standard", "released"),
    )
    unknown: str = option(
        "skip",
        "leave out an item with an unknown word, or give that word the mean of all vectors",
        group="policy",
        choices=("skip", "mean"),
    )
    case: str = option(
        "fold",
        "fold takes a word's own vector, else one in another case; first takes the file's first "
        "in any case, as gensim does; exact takes only its own; lower looks it up in lower case",
        group="policy",
        choices=("fold", "first", "exact", "lower"),
    )
    analogy: str = option(
        "3cosadd",
        "nearest ignores a and b, and answers with the nearest neighbour of c",
        group="policy",
        choices=("3cosadd", "3cosmul", "nearest"),
    )
    question_words: str = option(
        "barred",
        "whether a, b or c may be the answer",
        group="policy",
        choices=("barred", "allowed"),
    )
    candidates: int = option(
        300_000, "analogies use this many of a file's first words", group="policy", least=1
    )
    relations: str = option(
        "offsets",
        "SemEval's rating: offsets is cos(b-a, d-c), analogy is cos(b-a+c, d), and dot is the "
        "dot product (b-a).(d-c)",
        group="policy",
        choices=("offsets", "analogy", "dot"),
    )
    clustering: str = option(
        "ward",
        "Ward's method, or the purest of six clusterings",
        group="policy",
        choices=("ward", "best"),
    )
    seed: int = option(
        0, "seeds the intervals and k-means", group="policy", least=0, most=2**32 - 1
    )

    encoding: str | None = option(
        None, "the encoding of text that is not Unicode, such as cp1252", group="files", kind=str
    )
    score_column: str | None = option(
        None, "the ratings in a file of pairs: a name or a number from 1", group="files", kind=str
    )
    no_header: bool = _no_header("files")
    allow_pickle: bool = option(False, "open gensim's own files, which are pickles", group="files")
    device: str = option("auto", "where to compute: auto, cpu, cuda, cuda:1 or mps", group="files")


LANGUAGE_MODELS = ("nnlm", "rnnlm")
# They name a run only when they are set, so that a checkpoint which predates them keeps its name.
OPTIONAL_SETTINGS = ("dense_rate", "max_tokens", "dtype")
_LEARNING = {
    **{"epochs": 1, "learning_rate": 0.3, "output_rate": 0.25, "weight_decay": 0.03},
    **dict.fromkeys(OPTIONAL_SETTINGS),
}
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
    epochs: float | None = _by_method(
        "passes over the text; a language model's last may be a fraction; gensim's methods make "
        "up to 5, to see 50 million tokens",
        float,
        least=1,
    )
    learning_rate: float | None = _by_method(
        "the first step size for the vectors", float, least=1e-9
    )
    output_rate: float | None = _by_method(
        "the first step size for a language model's output vectors", float, least=1e-9
    )
    weight_decay: float | None = _by_method(
        "the share by which a language model's first update shrinks a vector",
        float,
        least=0,
        most=1,
    )
    dense_rate: float | None = _by_method(
        "Adam's step size for a language model's other weights; else 0.003", float, least=1e-9
    )
    max_tokens: int | None = _by_method(
        "a language model reads only a sample this long, with the whole text's vocabulary and "
        "held-out articles",
        int,
        least=100,
    )
    dtype: str | None = _by_method(
        "the precision of a language model's large products", str, choices=("float32", "bfloat16")
    )
    window: int | None = _by_method("words on each side; for nnlm, words before", int, least=1)
    weighting: str | None = _by_method(
        "how lsa weights its counts", str, choices=("count", "tfidf", "log-entropy", "ppmi")
    )
    document: str | None = _by_method(
        "what lsa takes for a document", str, choices=("paragraph", "article")
    )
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
        None, "the encoding of a file that is not Unicode, such as cp1252", group="corpus", kind=str
    )
    no_header: bool = _no_header("files")
    read_as: str | None = _read_as("files")

    def for_method(self, method: str) -> "Training":
        """Fill in the method's defaults, and refuse an option that it would ignore."""
        if method not in DEFAULTS:
            raise WordgeomError(f"there is no method {method!r}{suggestion(method, [*DEFAULTS])}")
        given = {o.name for o in fields(self) if getattr(self, o.name) is not None}
        of_others = {name for own in DEFAULTS.values() for name in own} - DEFAULTS[method].keys()
        if useless := given & of_others:
            raise WordgeomError(f"{method} takes no {flag(min(useless))}")
        filled = {k: v for k, v in DEFAULTS[method].items() if k not in given}
        if self.epochs is not None and self.epochs % 1 == 0:
            filled["epochs"] = int(self.epochs)  # 2.0 names the same run as 2
        elif self.epochs is not None and method not in LANGUAGE_MODELS:
            raise WordgeomError(
                f"{method} takes a whole number for {flag('epochs')}, not {self.epochs}"
            )
        return replace(self, **filled)

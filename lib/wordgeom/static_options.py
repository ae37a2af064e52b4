"""The options of `distil` and `evaluate`, declared once for the command line and Python."""

from dataclasses import dataclass, fields

from wordgeom.errors import WordgeomError
from wordgeom.option_set import OptionSet, flag, option


@dataclass(frozen=True)
class Recipe(OptionSet):
    """How contextual vectors become static ones."""

    method: str = option(
        "svd",
        "a word's first singular vector, or its mean",
        group="distilling",
        choices=("svd", "mean"),
    )
    contexts: int = option(1000, "the most sentences used for a word", group="distilling", least=1)
    lowercase: bool = option(False, "pool a word's spellings in lower case", group="distilling")
    max_words: int | None = option(
        None, "keep only this many of the commonest words", group="distilling", kind=int, least=1
    )
    max_length: int | None = option(
        None, "skip sentences of more words than this", group="distilling", kind=int, least=1
    )
    scaling: str = option(
        "none",
        "subtract the mean of all words, or also give each dimension unit variance",
        group="distilling",
        choices=("none", "centre", "zscore"),
    )
    remove_top: int = option(
        0,
        "then centre, and project out this many principal components",
        group="distilling",
        least=0,
    )


@dataclass(frozen=True)
class Policy(OptionSet):
    """How vectors are scored. The defaults are gensim's."""

    protocol: str = option(
        "standard",
        "the options below, or the scoring behind Ethayarajh's Table 1",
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
        "ignore case and use the file's first spelling; match exactly; or lower-case the benchmark",
        group="policy",
        choices=("fold", "exact", "lower"),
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
        "SemEval's rating: cos(b-a, d-c), cos(b-a+c, d), or the dot product (b-a).(d-c)",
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
        None, "such as cp1252, for text that is not Unicode", group="files", kind=str
    )
    score_column: str | None = option(
        None, "the ratings in a file of pairs: a name or a number from 1", group="files", kind=str
    )
    allow_pickle: bool = option(False, "open gensim's own files, which are pickles", group="files")
    device: str = option("auto", "auto, cpu, cuda, cuda:1, mps", group="files")

    def __post_init__(self) -> None:
        super().__post_init__()
        fixed = [o for o in fields(self) if "choices" in o.metadata or o.name == "candidates"]
        changed = [o.name for o in fixed[1:] if getattr(self, o.name) != o.default]
        if self.protocol == "released" and changed:
            raise WordgeomError(f"the released protocol fixes {flag(changed[0])}; leave it out")

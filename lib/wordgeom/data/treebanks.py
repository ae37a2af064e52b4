"""GUM and the English Web Treebank, as parsed sentences."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from wordgeom.data.downloads import files_of, obtain
from wordgeom.data.words import seeded_rank

_FIELDS = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel"]


class Token(NamedTuple):
    kind: str  # the universal part of speech
    tag: str  # the Penn Treebank's
    head: int  # its position in the sentence, or -1 for the root
    relation: str  # without its subtype


@dataclass(frozen=True)
class Sentence:
    """Plain text has only words. Only GUM has trees."""

    document: str
    words: list[str]
    tokens: tuple[Token, ...] = ()
    tree: Any = None  # nltk's

    def dependents(self, head: int, relation: str) -> list[int]:
        return [i for i, t in enumerate(self.tokens) if (t.head, t.relation) == (head, relation)]

    @property
    def root(self) -> int:
        return self.dependents(-1, "root")[0]


def treebank_files(documents: int | None = None) -> list[str]:
    """`documents` takes a seeded sample of GUM's, and leaves out the other treebank."""
    chosen = sorted(files_of("gum/dep"), key=lambda path: seeded_rank(0, path))[:documents]
    return [*chosen, *map(_trees_of, chosen), *([] if documents else files_of("ud_ewt"))]


def read_treebanks(files: list[str]) -> Iterator[Sentence]:
    def text(path: str) -> str:
        return obtain(path).read_text(encoding="utf-8")

    for path in files:
        if path.endswith(".conllu"):
            yield from parsed(text(path), text(_trees_of(path)) if path.startswith("gum/") else "")


def parsed(dependencies: str, trees: str = "") -> Iterator[Sentence]:
    """CoNLL-U, and the same sentences' bracketed trees."""
    import conllu
    from nltk import Tree

    sentences, document = conllu.parse(dependencies, _FIELDS), ""
    forest = list(Tree.fromstring(f"(ALL {trees})")) or [None] * len(sentences)
    for sentence, tree in zip(sentences, forest, strict=True):
        document = sentence.metadata.get("newdoc id", document)
        rows = [row for row in sentence if isinstance(row["id"], int)]
        tokens = (
            Token(row["upos"], row["xpos"], row["head"] - 1, row["deprel"].partition(":")[0])
            for row in rows
        )
        yield Sentence(document, [row["form"] for row in rows], tuple(tokens), tree)


def _trees_of(path: str) -> str:
    return path.replace("/dep/", "/const/").replace(".conllu", ".ptb")

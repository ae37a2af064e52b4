"""Writing vectors in word2vec's format, whole or not at all."""

import os
from pathlib import Path

from wordgeom.data.text_files import DAMAGED, opener_of
from wordgeom.data.vectors import Vectors
from wordgeom.data.word2vec_format import starts_like_word2vec
from wordgeom.errors import WordgeomError, notify
from wordgeom.paths import require_writable

_COMPRESSIONS = (".gz", ".bz2", ".xz")


def require_room(path: Path, corpus: Path) -> None:
    require_writable(path.resolve().parent)
    if path.suffix.lower() in (".zip", ".zst", ".lz4"):
        raise WordgeomError(
            f"--out cannot be {path.suffix}; use {', '.join(_COMPRESSIONS)} or none"
        )
    if path.exists() and corpus.exists() and path.samefile(corpus):
        raise WordgeomError(f"{path} is the corpus; choose another --out")
    if path.exists() and not (path.is_file() and _holds_vectors(path)):
        raise WordgeomError(f"{path} exists and is no word2vec file; choose another --out")


def save_vectors(vectors: Vectors, path: Path) -> None:
    from gensim.models import KeyedVectors

    table = KeyedVectors(vectors.matrix.shape[1])
    table.add_vectors(vectors.words, vectors.matrix)
    for rank, word in enumerate(vectors.words):  # gensim writes in the order of this attribute
        table.set_vecattr(word, "rank", -rank)
    name, target = path.name.lower(), path.resolve()
    compression = next((end for end in _COMPRESSIONS if name.endswith(end)), "")
    binary = name.removesuffix(compression).endswith(".bin")
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{os.getpid()}{compression}")
    try:
        table.save_word2vec_format(str(draft), binary=binary, sort_attr="rank")
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    notify(f"wrote {len(table):,} vectors of {table.vector_size} dimensions to {path}")


def _holds_vectors(path: Path) -> bool:
    try:
        with opener_of(path)(path, "rb") as file:
            start = file.read(1 << 18)
    except DAMAGED:
        return False
    return not start or starts_like_word2vec(start)

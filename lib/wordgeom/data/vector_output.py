"""Writing vectors in word2vec's format, whole or not at all."""

import os
from pathlib import Path

from wordgeom.data.text_files import DAMAGED, opener_of
from wordgeom.data.vectors import Vectors
from wordgeom.errors import WordgeomError, notify
from wordgeom.paths import require_writable


def require_room(path: Path) -> None:
    require_writable(path.parent)
    if path.exists() and not (path.is_file() and _looks_like_vectors(path)):
        raise WordgeomError(f"{path} exists and is no word2vec file; choose another --out")


def _looks_like_vectors(path: Path) -> bool:
    try:
        with opener_of(path)(path, "rb") as file:
            header = file.readline(40).split()
    except DAMAGED:
        return False
    return not path.stat().st_size or (len(header) == 2 and all(map(bytes.isdigit, header)))


def save_vectors(vectors: Vectors, path: Path) -> None:
    binary = path.name.removesuffix(".gz").removesuffix(".bz2").endswith(".bin")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        _write(vectors, draft, binary)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    count, dimensions = vectors.matrix.shape
    notify(f"wrote {count:,} vectors of {dimensions} dimensions to {path}")


def _write(vectors: Vectors, path: Path, binary: bool) -> None:
    from gensim.models import KeyedVectors

    table = KeyedVectors(vectors.matrix.shape[1])
    table.add_vectors(vectors.words, vectors.matrix)
    for rank, word in enumerate(vectors.words):  # gensim writes in the order of this attribute
        table.set_vecattr(word, "rank", -rank)
    table.save_word2vec_format(str(path.absolute()), binary=binary, sort_attr="rank")

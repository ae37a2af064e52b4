"""Vectors in the own formats of spaCy, gensim and fastText, which their libraries open."""

import importlib.util
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from wordgeom.data.vector_rows import RowKeeper
from wordgeom.errors import WordgeomError, first_line

_FASTTEXT = (793712314).to_bytes(4, "little")
_PICKLES = tuple(bytes([0x80, protocol]) for protocol in range(2, 6))


def is_saved_model(start: bytes) -> bool:
    return start.startswith(_FASTTEXT) or is_pickle(start)


def is_pickle(start: bytes) -> bool:
    return start.startswith(_PICKLES)


def installed_pipeline(name: str) -> Path | None:
    """The folder of an installed spaCy pipeline, found without importing it."""
    spec = importlib.util.find_spec(name) if name.isidentifier() else None
    folder = Path(spec.origin).parent if spec and spec.origin else None
    return folder if folder and (folder / "meta.json").is_file() else None


def read_spacy(folder: Path, keeper: RowKeeper) -> None:
    """Spellings may share a row. The words come in spaCy's order, which the rows do not."""
    from spacy.vocab import Vocab

    patterns = ("key2row", "vocab/key2row", "*/vocab/key2row", "*/*/vocab/key2row")
    found = [path.parent for pattern in patterns for path in folder.glob(pattern)]
    if len(found) != 1:
        raise WordgeomError(f"{keeper.name} is a folder, but not one spaCy pipeline with vectors")
    try:
        vocabulary = Vocab().from_disk(found[0], exclude=["lookups"])
        rows = [(vocabulary.strings[key], row) for key, row in vocabulary.vectors.key2row.items()]
    except Exception as error:  # a damaged file can fail with any class
        raise WordgeomError(f"spaCy cannot read {keeper.name}: {first_line(error)}") from error
    _offer(rows, vocabulary.vectors.data, keeper)


def read_saved_model(path: Path, start: bytes, keeper: RowKeeper, allow_pickle: bool) -> None:
    """Of fastText's model, only the words of its vocabulary are used, as in its .vec file."""
    from gensim.models import KeyedVectors, fasttext

    pickled = is_pickle(start)
    if pickled and not allow_pickle:
        raise WordgeomError(
            f"{keeper.name} is a pickle, as gensim saves, and opening one can run code. "
            "If you trust it, add --allow-pickle."
        )
    try:
        model = (KeyedVectors.load if pickled else fasttext.load_facebook_vectors)(
            str(path.absolute())
        )
        table = getattr(model, "wv", model)
        rows = [(str(word), row) for row, word in enumerate(table.index_to_key)]
    except Exception as error:  # likewise
        raise WordgeomError(f"gensim cannot read {keeper.name}: {first_line(error)}") from error
    _offer(rows, table.vectors, keeper)


def _offer(rows: Iterable[tuple[str, int]], matrix: Any, keeper: RowKeeper) -> None:
    for word, row in rows:
        keeper.offer(f"row {row + 1}", word, matrix[row].view)

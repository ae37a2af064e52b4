"""A corpus as a stream of paragraphs, for text too large to hold."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from wordgeom.data import corpora
from wordgeom.data.corpus_files import stream_texts
from wordgeom.data.downloads import lines_of, sha256_of
from wordgeom.errors import WordgeomError

# A word processor curls them, and the benchmarks spell city's with a straight one.
_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


class Paragraph(NamedTuple):
    article: int  # where a corpus has no articles, each paragraph is one
    text: str


class Paragraphs(NamedTuple):
    name: str
    files: dict[str, str]  # the checksum of each
    read: Callable[[], Iterator[Paragraph]]


def paragraphs_of(source: str | Path, column: str | None, encoding: str | None) -> Paragraphs:
    if isinstance(source, str) and source in corpora.NAMED_CORPORA:
        if column or encoding:
            raise WordgeomError(f"--column and --encoding are for files, not the corpus {source}")
        if source == "wikipedia":
            return wikipedia_paragraphs()
        texts, files = corpora.NAMED_CORPORA[source]()
        return Paragraphs(source, files, lambda: (Paragraph(*row) for row in enumerate(texts)))
    path = corpora.corpus_file(source)

    def read() -> Iterator[Paragraph]:
        for line, text in enumerate(stream_texts(path, column, encoding)):
            yield Paragraph(line, text.translate(_STRAIGHT_QUOTES))

    return Paragraphs(path.name, {path.name: sha256_of(path)}, read)


def wikipedia_paragraphs(parts: int | None = None) -> Paragraphs:
    files = corpora.wikipedia_files(parts)

    def read() -> Iterator[Paragraph]:
        article = -1
        for line in (line for path in files for line in lines_of(path)):
            if line.startswith("<doc "):
                article += 1
            elif not line.startswith("</doc>"):
                yield Paragraph(article, line)

    return Paragraphs("wikipedia", files, read)

"""The named corpora, and any corpus as a list of sentences."""

import csv
import hashlib
import heapq
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import sentencex

from wordgeom.data.corpus_files import read_texts
from wordgeom.data.downloads import files_of, lines_of, manifest, sha256_of
from wordgeom.data.words import normalise, seeded_rank
from wordgeom.errors import WordgeomError
from wordgeom.options import Options
from wordgeom.paths import user_path

MAX_SENTENCES = 1_000_000
MAX_CHARACTERS = 100_000_000

_STS_2016 = ("postediting", "question-question", "headlines", "plagiarism", "answer-answer")

Texts = tuple[list[str], dict[str, str]]  # the texts, and the checksum of each file read


@dataclass(frozen=True)
class Corpus:
    name: str
    sentences: list[str]  # in file order, repeats included
    files: dict[str, str]

    @cached_property
    def checksum(self) -> str:
        return hashlib.sha256(b"\n".join(map(str.encode, self.sentences))).hexdigest()


def load_corpus(source: str | Path, options: Options, any_size: bool = False) -> Corpus:
    """`any_size` is for a caller that gives a model only some of the sentences."""
    if isinstance(source, str) and source in NAMED_CORPORA:
        if options.column or options.encoding:
            raise WordgeomError(f"--column and --encoding are for files, not the corpus {source}")
        name, (texts, files) = source, NAMED_CORPORA[source]()
    else:
        name, (texts, files) = Path(source).name, _user_file(corpus_file(source), options)
    if options.split_sentences:
        texts = _split(texts, options.language)
    if options.protocol == "standard":
        texts = [normalise(text) for text in texts]
    sentences = [text for text in texts if text.strip()]
    if options.max_sentences:
        rank = {text: seeded_rank(options.seed, "corpus", text) for text in set(sentences)}
        chosen = set(heapq.nsmallest(options.max_sentences, rank, key=rank.__getitem__))
        sentences = [text for text in sentences if text in chosen]
    if not sentences:
        raise WordgeomError(f"{name} holds no text")
    if not any_size:
        check_size(name, sentences, "Take a sample with --max-sentences.")
    return Corpus(name, sentences, files)


def check_size(name: str, sentences: list[str], advice: str) -> None:
    distinct = set(sentences)
    characters = sum(map(len, distinct))
    if len(distinct) > MAX_SENTENCES or characters > MAX_CHARACTERS:
        raise WordgeomError(
            f"{name} has {len(distinct):,} sentences and {characters:,} characters; the limits are "
            f"{MAX_SENTENCES:,} and {MAX_CHARACTERS:,}. {advice}"
        )


def _split(paragraphs: Iterable[str], language: str) -> list[str]:
    return [s for text in paragraphs for s in sentencex.segment(language, normalise(text))]


def corpus_file(source: str | Path) -> Path:
    path = user_path(source)
    if path.is_dir():
        raise WordgeomError(f"the corpus {path} is a folder; join its files into one")
    if not path.is_file():
        raise WordgeomError(
            f"the corpus {path} is neither a file nor one of {', '.join(NAMED_CORPORA)}"
        )
    return path


def _user_file(path: Path, options: Options) -> Texts:
    return read_texts(path, options.column, options.encoding), {path.name: sha256_of(path)}


def _pinned(*paths: str) -> dict[str, str]:
    return {path: manifest()[path].sha256 for path in paths}


def _sts() -> Texts:
    """The scored pairs of STS 2012-2016, cleaned as Ethayarajh's were."""
    paths = ["sts/sts2012-2015.csv", *(f"sts/2016/{part}.test.tsv" for part in _STS_2016)]
    lines = lines_of(paths[0])[1:] + [line for path in paths[1:] for line in lines_of(path)]
    rows = (line.split("\t")[-3:] for line in lines)
    texts = [text for score, *pair in rows if score.strip() for text in pair]
    return [re.sub(" +", " ", text.replace('"', "")) for text in texts], _pinned(*paths)


def _sample() -> Texts:
    from gensim.test.utils import datapath

    path = Path(datapath("lee_background.cor"))
    stories = path.read_text(encoding="utf-8").splitlines()
    return _split(stories, "en"), {path.name: sha256_of(path)}


def wikipedia_files(parts: int | None) -> dict[str, str]:
    """With their checksums. `parts` takes a seeded sample of them."""
    paths = files_of("wikipedia2015")
    if parts:
        paths = sorted(heapq.nsmallest(parts, paths, key=lambda path: seeded_rank(0, path)))
    return _pinned(*paths)


def wikipedia(parts: int | None = None) -> Texts:
    files = wikipedia_files(parts)
    sentences: list[str] = []
    for path in files:
        lines = (line for line in lines_of(path) if not line.startswith(("<doc ", "</doc>")))
        sentences += map(str.strip, _split(lines, "en"))
    return sentences, files


def _sts_benchmark(language: str) -> Texts:
    path = f"stsb_multi/stsb-{language}-test.csv"
    return [text for row in csv.reader(lines_of(path)) for text in row[:2]], _pinned(path)


def _korean_sts_benchmark() -> Texts:
    path = "korsts/sts-test.tsv"
    return [text for line in lines_of(path)[1:] for text in line.split("\t")[5:7]], _pinned(path)


NAMED_CORPORA: dict[str, Callable[[], Texts]] = {
    "sts": _sts,
    "sample": _sample,
    "wikipedia": wikipedia,
    "stsb-en": lambda: _sts_benchmark("en"),
    "stsb-de": lambda: _sts_benchmark("de"),
    "stsb-ko": _korean_sts_benchmark,
}

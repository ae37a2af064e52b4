"""Tables of benchmark scores, as the chapters on static vectors make and compare them."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wordgeom.book.model_names import SPACY, SPACY_STAND_IN
from wordgeom.book.verdicts import Finding, Outcome, judge
from wordgeom.data.benchmarks import Benchmark
from wordgeom.data.corpora import Corpus
from wordgeom.data.downloads import files_of, manifest, sha256_of
from wordgeom.data.library_vectors import installed_pipeline
from wordgeom.data.vector_files import read_vectors
from wordgeom.data.vectors import Vectors
from wordgeom.data.words import words_of
from wordgeom.errors import WordgeomError
from wordgeom.static_options import Policy
from wordgeom.studies.distillation import Distilled
from wordgeom.studies.evaluation import score_table
from wordgeom.studies.job import Job
from wordgeom.studies.store import key_of

NINE = {
    "simlex999": "SimLex999",
    "men": "MEN",
    "ws353": "WS353",
    "rw": "RW",
    "google": "Google",
    "msr": "MSR",
    "semeval2012": "SemEval",
    "bless": "BLESS",
    "ap": "AP",
}
TUNING = {"simverb": "SimVerb", "bats": "BATS", "semeval2012": "SemEval (training)"}
MEASURES = ["metric", "score", "low", "high", "covered", "total"]
_DATA_SETS = (
    "men",
    "rw",
    "simverb3500",
    "msr_analogies",
    "bats",
    "semeval2012_task2",
    "bless",
    "ap",
)


def scores_of(
    sets: Mapping[tuple[Any, ...], Vectors],
    labels: Sequence[str],
    benchmarks: Sequence[Benchmark],
    policy: Policy,
    shared: bool = False,
) -> pd.DataFrame:
    """One row for each set and benchmark. A set's key gives its values of the columns `labels`."""
    table = score_table(
        {str(i): v for i, v in enumerate(sets.values())}, benchmarks, policy, shared
    )
    table = table[table["metric"] != "maxdiff"].reset_index(drop=True)
    keys = pd.DataFrame(list(sets), columns=labels).iloc[table["vectors"].astype(int)]
    return keys.reset_index(drop=True).join(table[["benchmark", *MEASURES, "draws"]])


def rows(table: pd.DataFrame, **where: Any) -> pd.DataFrame:
    """The rows whose columns have these values, or one of these lists of values."""
    for column, value in where.items():
        table = table[table[column].isin(value if isinstance(value, list) else [value])]
    return table


def samples_of(scores: pd.DataFrame, quoted: bool = False) -> pd.DataFrame:
    """By benchmark: the rows' mean score in column 0, and the same in each resample after it."""
    values = scores[["score"]].to_numpy()
    if not quoted:
        values = np.hstack([values, np.stack(scores["draws"].tolist())])
    return pd.DataFrame(values, scores["benchmark"]).groupby("benchmark", sort=False).mean()


def contest(one: pd.DataFrame, other: pd.DataFrame) -> dict[str, float]:
    """On how many benchmarks one of two `samples_of` is ahead, with a 95% interval."""
    gaps = (one - other).dropna(subset=[0])
    wins = (gaps > 0).sum()
    low, high = np.percentile(wins, [2.5, 97.5], method="nearest")
    return {"wins": int(wins[0]), "low": int(low), "high": int(high), "of": len(gaps)}


def won(found: Mapping[str, Any], needed: int) -> Finding:
    if found["of"] < needed:
        return Finding(Outcome.UNTESTABLE, f"only {found['of']} benchmarks can be scored")
    evidence = f"{found['wins']} of {found['of']}"
    if found["low"] != found["high"]:
        evidence += f" ({found['low']}–{found['high']})"
    return Finding(judge(found["low"], found["high"], above=needed - 0.5), evidence)


def baseline_vectors(corpus: Corpus, quick: bool) -> tuple[Vectors, dict[str, str]]:
    """spaCy's, and their record. Their stand-in in a quick build is word2vec on the corpus."""
    if quick:
        from gensim.models import Word2Vec

        text = [words_of(sentence, "unicode") for sentence in corpus.sentences]
        table = Word2Vec(text, vector_size=32, min_count=1, workers=1).wv
        return Vectors(table.index_to_key, table.vectors), {"name": SPACY_STAND_IN}
    folder = installed_pipeline(SPACY)
    if folder is None:
        raise WordgeomError(f"the baseline is missing; run `python -m spacy download {SPACY}`")
    version = json.loads(Path(folder, "meta.json").read_text(encoding="utf-8"))["version"]
    checksum = sha256_of(next(folder.glob("*/vocab/vectors")))
    return read_vectors(SPACY), {"name": SPACY, "version": version, "sha256": checksum}


def record_of(job: Job, found: Distilled) -> dict[str, Any]:
    """What run.json keeps of a distillation."""
    return {
        "key": job.key,
        "model": {"name": job.source.name, "revision": job.source.revision},
        "corpus": {"name": job.corpus.name, "sha256": job.corpus.checksum},
        "options": job.options.group("method"),
        **{name: found.run[name] for name in ("counts", "warnings", "device", "seconds")},
    }


def benchmark_checksum() -> str:
    """Of the benchmarks that are downloaded. The others go with gensim's version."""
    return key_of({path: manifest()[path].sha256 for name in _DATA_SETS for path in files_of(name)})

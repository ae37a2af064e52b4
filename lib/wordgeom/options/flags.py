"""The commands and their flags. `--help` and the manual's page of commands both come from here."""

import argparse
from collections.abc import Sequence
from dataclasses import Field, fields
from importlib.metadata import distributions
from typing import Any, NoReturn

from wordgeom.errors import WordgeomError
from wordgeom.options import DEFAULTS, NOT_FOR_PROBES, Options, Recipe, Scoring, Training
from wordgeom.options.declaring import OptionSet

_MODEL = "a Hugging Face name, a folder, or elmo"
_CORPUS = (
    "sts (the default), sample, gum, wikipedia, wikipedia-large, stsb-en, stsb-de, stsb-ko, "
    "or a file"
)
_VECTORS = "a word2vec, GloVe, fastText or gensim file, or a spaCy pipeline"
_OUT = (
    "in word2vec's format: binary if named .bin, and compressed by a further .gz, .bz2 or .xz; "
    "only a file of that format is replaced"
)
_FOLDER = (
    "write the tables, a picture and run.json here; a file that is yours, or that you have edited, "
    "is never replaced"
)
_GROUPS = {
    "distilling": "making static vectors",
    "training": "training",
    "policy": "scoring",
    "files": "files and device",
    "corpus": "reading the corpus",
    "model": "running the model",
    "method": "method",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise WordgeomError(f"{message} (see {self.prog} --help)")


def command_line() -> argparse.ArgumentParser:
    parser = _Parser(prog="wordgeom", description="Measure the geometry of word vectors.")
    version = next((found.version for found in distributions(name="wordgeom")), "(not installed)")
    parser.add_argument("--version", action="version", version=f"wordgeom {version}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, text: str) -> argparse.ArgumentParser:
        # An abbreviation that works today would break when a flag is added.
        return commands.add_parser(name, help=text, description=text, allow_abbrev=False)

    build = command("build", "execute the notebooks and build the book")
    build.add_argument(
        "--out",
        default="_build/html",
        metavar="DIR",
        help="a new or empty folder, or an earlier site, which is replaced once the new one is "
        "complete (default: _build/html)",
    )
    build.add_argument(
        "--model",
        dest="models",
        action="append",
        default=[],
        metavar="MODEL",
        help=f"report on this model, and draw it beside the book's: {_MODEL}; may be repeated",
    )
    build.add_argument(
        "--vectors",
        action="append",
        default=[],
        metavar="FILE",
        help=f"score these beside the book's: {_VECTORS}; may be repeated",
    )
    build.add_argument("--corpus", default="sts", help=_CORPUS)
    build.add_argument(
        "--senteval", metavar="DIR", help="probe on SentEval's own files, which lie in this folder"
    )
    build.add_argument(
        "--quick",
        action="store_true",
        help="compute everything on small models and a little text, with no verdicts",
    )
    build.add_argument(
        "--recompute",
        nargs="?",
        const=True,
        default=False,
        metavar="CHAPTER",
        help="measure every chapter again, or this one, into DIR/recomputed, and report the "
        "differences from the stored results; an interrupted run resumes",
    )
    build.add_argument(
        "--only",
        action="append",
        default=[],
        metavar="CHAPTER",
        help="build just this chapter, such as self_similarity or report; the site then holds no "
        "other; may be repeated",
    )
    add_options(build, Options)

    measure = command("measure", "measure one model, and print its table of layers")
    measure.add_argument("model", metavar="MODEL", help=_MODEL)
    measure.add_argument("--corpus", default="sts", help=_CORPUS)
    measure.add_argument("--out", metavar="DIR", help=_FOLDER)
    measure.add_argument(
        "--check", action="store_true", help="only show how the text is read, and the expected cost"
    )
    measure.add_argument(
        "--by", metavar="COLUMN", help="also each group: a column, position or frequency"
    )

    corpora = command("compare-corpora", "measure one model on two corpora")
    corpora.add_argument("model", metavar="MODEL", help=_MODEL)
    corpora.add_argument("a", metavar="A", help="a named corpus or a file")
    corpora.add_argument("b", metavar="B", help="likewise; a difference is B - A")
    corpora.add_argument("--out", metavar="DIR", help=_FOLDER)
    add_options(corpora, Options, without=["protocol"])

    compare = command(
        "compare", "measure two models by the standard protocol, and print what differs"
    )
    compare.add_argument("a", metavar="A", help=_MODEL)
    compare.add_argument("b", metavar="B", help="likewise; a difference is B - A")
    track = command("track", "measure the checkpoints of a training run")
    track.add_argument(
        "checkpoints", nargs="+", metavar="FOLDER", help="a checkpoint, or a folder of checkpoint-N"
    )
    track.add_argument("--tokenizer", help="a name or a folder, for checkpoints without their own")
    for sub in (compare, track):
        sub.add_argument("--corpus", default="sts", help=_CORPUS)
        sub.add_argument("--out", metavar="DIR", help=_FOLDER)
    for sub in (measure, compare, track):
        sub.add_argument(
            "--standardised",
            action="store_true",
            help="also SelfSim and IntraSim after z-scoring each dimension, which takes a second "
            "pass unless the vectors fit in --scratch-gb",
        )
        add_options(sub, Options)

    for sub in (measure, compare, track, corpora):
        sub.add_argument(
            "--measures",
            action="append",
            metavar="NAMES",
            help="only these columns of layers.csv, such as self_sim,sentence_share",
        )

    distil = command("distil", "make one static vector for each word, from one layer")
    distil.add_argument("model", metavar="MODEL", help=_MODEL)
    distil.add_argument("--corpus", default="sts", help=_CORPUS)
    distil.add_argument("--layer", type=int, default=1, help="0 is the input (default: 1)")
    distil.add_argument("--out", required=True, metavar="FILE", help=_OUT)
    add_options(distil, Recipe, Options, without=["layers", "document"])

    train = command("train", "train static vectors from text")
    train.add_argument("method", metavar="METHOD", help=", ".join(DEFAULTS))
    train.add_argument(
        "--corpus", default="wikipedia", help="a name (default: wikipedia) or a file"
    )
    train.add_argument("--out", required=True, metavar="FILE", help=_OUT)
    add_options(train, Training)

    evaluate = command("evaluate", "score static vectors on benchmarks")
    evaluate.add_argument("vectors", nargs="+", metavar="FILE", help=_VECTORS)
    evaluate.add_argument(
        "--benchmark",
        dest="benchmarks",
        action="append",
        metavar="NAME_OR_FILE",
        help="a name such as simlex999 or msr (default: all that can be had, but MTurk's), or "
        "your own pairs or analogies; may be repeated",
    )
    evaluate.add_argument("--shared", action="store_true", help="use only words in every FILE")
    evaluate.add_argument("--by-category", action="store_true", help="also each kind of analogy")
    evaluate.add_argument("--json", dest="as_json", action="store_true", help="print JSON")
    add_options(evaluate, Scoring)

    probe = command("probe", "test what a classifier can read from each layer")
    probe.add_argument("model", metavar="MODEL", help=_MODEL)
    probe.add_argument(
        "--task",
        dest="tasks",
        action="append",
        metavar="NAME_OR_FILE",
        help="a name such as BShift (default: all ten), or a file like SentEval's; may be repeated",
    )
    probe.add_argument("--senteval", metavar="DIR", help="use SentEval's own files, from here")
    probe.add_argument(
        "--size",
        default="full",
        help="items in each of our tasks: full (the default) up to 6,000, small 600, tiny 80",
    )
    probe.add_argument("--seeds", type=int, default=1, help="classifiers to average (default: 1)")
    probe.add_argument("--json", dest="as_json", action="store_true", help="print JSON")
    add_options(probe, Options, without=NOT_FOR_PROBES)

    fetch = command("fetch", "list the data sets, or download those named")
    fetch.add_argument("names", nargs="*", metavar="NAME", help="a data set, such as sts")
    return parser


def add_options(
    parser: argparse.ArgumentParser, *sets: type[OptionSet], without: Sequence[str] = ()
) -> None:
    groups = {name: parser.add_argument_group(title) for name, title in _GROUPS.items()}
    for option in (option for s in sets for option in fields(s) if option.name not in without):
        rules = option.metadata
        details: dict[str, Any] = {"action": "store_true", "help": rules["help"]}
        if rules["kind"] is not bool:
            details = {"type": rules["kind"], "choices": rules.get("choices")}
            details["help"] = rules["help"] + _default(option)
        groups[rules["group"]].add_argument(
            "--" + option.name.replace("_", "-"), default=argparse.SUPPRESS, **details
        )


def _default(option: Field[Any]) -> str:
    """Say an option's default, which in training may depend on the method."""
    if option.default is not None:
        return f" (default: {option.default})"
    methods: dict[object, list[str]] = {}
    for method, own in DEFAULTS.items():
        if option.metadata["group"] == "training" and own.get(option.name) is not None:
            methods.setdefault(own[option.name], []).append(method)
    each = "; ".join(f"{value} for {', '.join(names)}" for value, names in methods.items())
    return f" (default: {each})" if each else ""

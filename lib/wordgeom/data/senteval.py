"""SentEval's own probing tasks, from a user's folder."""

import re
from pathlib import Path

from wordgeom.data.probing_tasks import Example, Round, Task, at_most, shuffled
from wordgeom.data.text_files import read_text
from wordgeom.data.words import normalise
from wordgeom.errors import WordgeomError
from wordgeom.options import Options
from wordgeom.paths import user_path

FILES = {
    "SentLen": "sentence_length.txt",
    "WC": "word_content.txt",
    "TreeDepth": "tree_depth.txt",
    "TopConst": "top_constituents.txt",
    "BShift": "bigram_shift.txt",
    "Tense": "past_present.txt",
    "SubjNum": "subj_number.txt",
    "ObjNum": "obj_number.txt",
    "SOMO": "odd_man_out.txt",
    "CoordInv": "coordination_inversion.txt",
}
_SPLITS = ("tr", "va", "te")
# A spreadsheet wraps every field or those that hold a quotation mark, and doubles that mark.
_WRAPPED = re.compile(r'"(?! )((?:[^"]|"")*)"')


def senteval_files(folder: str | Path) -> dict[str, Path]:
    """Those that are there. The folder may also be SentEval's checkout."""
    root = user_path(folder)
    if not root.is_dir():
        raise WordgeomError(f"--senteval takes the folder of SentEval's files, and {root} is none")
    for inner in (root, root / "probing", root / "data" / "probing"):
        found = {
            task: inner / f"{name}{packed}"
            for task, name in FILES.items()
            for packed in (".xz", ".bz2", ".gz", "")
            if (inner / f"{name}{packed}").is_file()
        }
        if found:
            return found
    raise WordgeomError(f"{root} holds none of SentEval's files, such as {FILES['BShift']}")


def _unwrapped(field: str) -> str:
    wrapped = _WRAPPED.fullmatch(field)
    return wrapped[1].replace('""', '"') if wrapped else field


def read_senteval(name: str, path: Path, options: Options) -> Task:
    """`max_sentences` takes the same seeded share of each class in each split."""
    splits: dict[str, list[Example]] = {split: [] for split in _SPLITS}
    for number, line in enumerate(read_text(path, options.encoding, True).split("\n"), 1):
        fields = [_unwrapped(field) for field in line.strip().split("\t")]
        if fields == [""]:
            continue
        split = fields[0].strip().lower()
        if len(fields) < 3 or split not in splits or not fields[1].strip():
            raise WordgeomError(
                f"line {number} of {path} is not tr, va or te, a label and a sentence, between tabs"
            )
        text = normalise(fields[-1])
        splits[split].append(Example(text, fields[1].strip(), document=text))
    if missing := [split for split, examples in splits.items() if not examples]:
        raise WordgeomError(f"{path} has no line that starts with {missing[0]}; is it cut short?")
    classes = len({example.label for example in splits["tr"]})
    if classes < 2:
        raise WordgeomError(f"all the training lines of {path} have the same label")

    def sample(examples: list[Example]) -> list[Example]:
        share = (options.max_sentences or total) / total
        each = max(1, round(share * len(examples) / classes)) if share < 1 else total
        return at_most(shuffled(examples, options.seed), "label", each)

    total = sum(map(len, splits.values()))
    return Task(name, [Round(*map(sample, splits.values()))])

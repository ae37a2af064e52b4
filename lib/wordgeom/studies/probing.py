"""How well each layer's sentence vector answers the probing tasks."""

from collections import Counter
from collections.abc import Iterator, Sequence

import pandas as pd
import torch
from torch import Tensor
from tqdm import tqdm

from wordgeom.data.probing_tasks import Example, Task
from wordgeom.data.words import Span
from wordgeom.errors import WordgeomError
from wordgeom.metrics.probes import Split, probe_answers
from wordgeom.models.cpu_tuning import tuned_cpu
from wordgeom.models.interface import BILM, DECODER, Model
from wordgeom.models.loading import load_model
from wordgeom.models.sources import Source
from wordgeom.options import Options
from wordgeom.studies.corpus_pass import all_word_vectors
from wordgeom.studies.reading import layers_of
from wordgeom.studies.results import Result

# Raise this when a change alters the tasks or the probes.
PROBING_VERSION = 1
HIDDEN_UNITS = 50


def probe(source: Source, tasks: Sequence[Task], options: Options) -> Result:
    """`tasks` describes them, and `answers` counts each document's right answers by layer."""
    model, tasks = load_model(source, options), [task for task in tasks if task.rounds]
    layers = layers_of(model, source, options)
    texts = sorted({example.text for task in tasks for example in _examples(task)})
    features = sentence_vectors(model, texts, layers, options, f"{source.name} on the probes")
    row_of = {text: row for row, text in enumerate(texts)}
    with tuned_cpu():
        answers = [
            _answers(task, features.to(model.device), row_of, layers, options.seed)
            for task in tqdm(tasks, "training probes", unit=" tasks", delay=15, mininterval=15)
        ]
    token = "first" if _reads_first_token(model, options) else "last"
    return Result(
        {"tasks": pd.DataFrame(map(_description, tasks)), "answers": pd.concat(answers)},
        {
            "revision": source.revision,
            "depth": model.depth,
            "token": token,
            "sentences": len(texts),
        },
    )


def sentence_vectors(
    model: Model, texts: list[str], layers: list[int], options: Options, label: str | None = None
) -> Tensor:
    """(sentences, layers, width): an encoder's opening token, such as [CLS], or else the last."""
    first = _reads_first_token(model, options)
    sentences = []
    for read in model.encode(texts, "unicode", options.start_token == "auto", Counter()):
        if not read.ids:
            raise WordgeomError(f"the tokenizer leaves nothing of {read.text[:80]!r}")
        place = 0 if first else len(read.ids) - 1
        sentences.append(read._replace(words=["the sentence"], spans=[Span(place, place + 1)]))
    return all_word_vectors(model, sentences, layers, label, options.batch_tokens)


def _reads_first_token(model: Model, options: Options) -> bool:
    if model.kind in (DECODER, BILM):
        return False
    given, bare = (
        model.encode(["a"], "unicode", start, Counter())[0].ids
        for start in (options.start_token == "auto", False)
    )
    return given != bare


def _examples(task: Task) -> Iterator[Example]:
    return (example for splits in task.rounds for split in splits for example in split)


def _answers(
    task: Task, features: Tensor, row_of: dict[str, int], layers: list[int], seed: int
) -> pd.DataFrame:
    labels = {label: i for i, label in enumerate(sorted({e.label for e in _examples(task)}))}
    hidden = 0 if task.name == "WC" else HIDDEN_UNITS  # as in SentEval: 50 units lose the words
    right, documents = [], []
    for splits in task.rounds:
        train, validation, test = (
            Split(*torch.tensor([[row_of[e.text], labels[e.label]] for e in split]).T)
            for split in splits
        )
        given = probe_answers(features, train, validation, test.rows, hidden, seed)
        right.append(given.cpu() == test.labels[:, None])
        documents += [example.document for example in splits.test]
    table = pd.DataFrame(torch.cat(right).numpy(), columns=[f"layer_{n}" for n in layers])
    # A document goes by a number, since SentEval's are known only by their text.
    table = table.assign(items=1).groupby(pd.Series(documents).factorize()[0]).sum()
    return table.reset_index(names="document").assign(task=task.name)


def _description(task: Task) -> dict[str, object]:
    tested = Counter(example.label for splits in task.rounds for example in splits.test)
    return {
        "task": task.name,
        "classes": len({example.label for example in _examples(task)}),
        "rounds": len(task.rounds),
        "training_items": sum(len(splits.train) for splits in task.rounds) // len(task.rounds),
        "test_items": tested.total(),
        "majority": max(tested.values()) / tested.total(),
    }

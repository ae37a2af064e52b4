"""All of `measure` on STS against a bare forward pass. The models are random: none downloads."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers

from benchmarks.timing import Timing, timed
from wordgeom.data.corpora import load_corpus
from wordgeom.options import Options
from wordgeom.studies.corpus_pass import default_batch_tokens
from wordgeom.studies.job import Job

FAMILIES: dict[str, tuple[Any, Any]] = {
    "BERT": (transformers.BertConfig, transformers.BertTokenizer),
    "GPT-2": (transformers.GPT2Config, transformers.GPT2Tokenizer),
}


def save_random_model(family: str, sentences: list[str], folder: Path) -> None:
    """The real model's shape, with a tokenizer of its kind trained on the corpus."""
    config, tokenizer = (make() for make in FAMILIES[family])
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    trained = tokenizer.train_new_from_iterator(sentences, config.vocab_size, show_progress=False)
    trained.save_pretrained(folder)


@torch.inference_mode()
def bare_pass(folder: Path, sentences: list[str], device: torch.device) -> None:
    """Load, tokenize, and run the distinct sentences in batches of like length."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    network = transformers.AutoModel.from_pretrained(folder, use_cache=False).to(device)
    rows = sorted(tokenizer(sentences)["input_ids"], key=len, reverse=True)
    done = 0
    while done < len(rows):
        longest = len(rows[done])
        batch = rows[done : done + max(1, default_batch_tokens(device) // longest)]
        ids = torch.tensor([row + [-1] * (longest - len(row)) for row in batch], device=device)
        network(input_ids=ids.clamp(min=0), attention_mask=(ids >= 0).long())
        done += len(batch)


def time_measuring(device: torch.device) -> list[Timing]:
    options = Options(device=str(device))
    sentences = list(dict.fromkeys(load_corpus("sts", options).sentences))
    repeats, timings = 1 if device.type == "cpu" else 3, []
    for family in FAMILIES:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            save_random_model(family, sentences, folder)
            bare, _ = timed(partial(bare_pass, folder, sentences, device), repeats)
            seconds, _ = timed(Job.of(folder, "sts", options).run, repeats)
        timings.append(Timing(f"measure, {family} on STS", seconds, "bare forward pass", bare))
    return timings

"""Models with a real one's shape and random weights, so that nothing is downloaded."""

from pathlib import Path
from typing import Any

import torch
import transformers

FAMILIES: dict[str, tuple[Any, Any]] = {
    "BERT": (transformers.BertConfig, transformers.BertTokenizer),
    "GPT-2": (transformers.GPT2Config, transformers.GPT2Tokenizer),
}


def random_model(family: str, sentences: list[str], folder: Path, **shape: int) -> str:
    """Save a model with random weights, and a tokenizer trained on the sentences."""
    make_config, make_tokenizer = FAMILIES[family]
    config = make_config(**shape)
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    make_tokenizer().train_new_from_iterator(
        sentences, config.vocab_size, show_progress=False
    ).save_pretrained(folder)
    return str(folder)

"""Small random models, and text written for the tests."""

import json
import random

import h5py
import numpy as np
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

FAMILIES = ("wordpiece", "bpe", "unigram")

WHOLE_WORDS = ["the", "a", "cat", "dog", "sat", "ran", "red", "fox", "on", "mat"]
SPLIT_WORDS = ["cats", "unseen", "don't", "p53", "The", "null", "NA", "007", "물", "컵", "café"]
LETTERS = sorted({*"".join(WHOLE_WORDS + SPLIT_WORDS), *"bDNAi.,-()!"})
CHAT_TEMPLATE = (
    "{% for m in messages %}{{ bos_token }}{{ m.role }}\n{{ m.content }}{{ eos_token }}{% endfor %}"
)


def sentences(count=60, seed=0):
    generator = random.Random(seed)
    lines = ["fox", "well-known (red) cats, cats!"]
    for _ in range(count - len(lines)):
        words = generator.choices(WHOLE_WORDS + SPLIT_WORDS, k=generator.randint(2, 9))
        lines.append(" ".join(words) + generator.choice([".", "!", ""]))
    return lines


def save_model(family, folder, seed=0, dtype=torch.float32):
    tokenizer = TOKENIZERS[family]()
    torch.manual_seed(seed)
    network(family, len(tokenizer)).to(dtype).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def network(family, size):
    if family == "wordpiece":
        return transformers.BertModel(transformers.BertConfig(vocab_size=size, **bert_shape()))
    if family == "bpe":
        shape = {"n_embd": 16, "n_layer": 3, "n_head": 2, "n_positions": 128}
        ids = {"bos_token_id": 0, "eos_token_id": 0}
        config = transformers.GPT2Config(vocab_size=size, initializer_range=0.3, **shape, **ids)
        return transformers.GPT2Model(config)
    shape = {"d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 2, "num_heads": 2}
    return transformers.T5Model(transformers.T5Config(vocab_size=size, **shape))


def bert_shape(positions=64):
    return {
        "hidden_size": 16,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "intermediate_size": 32,
        "max_position_embeddings": positions,
        "initializer_range": 0.3,
    }


def wordpiece():
    special = {
        "pad_token": "[PAD]",
        "unk_token": "[UNK]",
        "cls_token": "[CLS]",
        "sep_token": "[SEP]",
    }
    pieces = [*special.values(), *WHOLE_WORDS, *LETTERS, *(f"##{c}" for c in LETTERS)]
    vocabulary = {piece: i for i, piece in enumerate(dict.fromkeys(pieces))}
    core = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    core.normalizer = normalizers.BertNormalizer(lowercase=False, strip_accents=False)
    core.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    core.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    core.decoder = decoders.WordPiece()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=core, **special)


def bpe():
    """Byte-level, with no pad token, and set to pad on the left."""
    merges = []
    for word in WHOLE_WORDS:
        for spelling in (f"Ġ{word}", word):
            merges += [(spelling[:i], spelling[i]) for i in range(1, len(spelling))]
    merges = sorted(set(merges), key=lambda pair: (not pair[0].startswith("Ġ"), pair))
    pieces = ["<|endoftext|>", *sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, merges)]
    core = Tokenizer(models.BPE({piece: i for i, piece in enumerate(pieces)}, merges))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.post_processor = processors.ByteLevel(trim_offsets=True)
    core.decoder = decoders.ByteLevel()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, eos_token="<|endoftext|>", padding_side="left"
    )


def unigram():
    special = {"pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    pieces = [*special.values(), "▁", *(f"▁{word}" for word in WHOLE_WORDS), *LETTERS]
    core = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=2))
    core.pre_tokenizer = pre_tokenizers.Metaspace()
    core.post_processor = processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", 1)])
    core.decoder = decoders.Metaspace()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=core, **special)


TOKENIZERS = {"wordpiece": wordpiece, "bpe": bpe, "unigram": unigram}


def save_elmo(folder):
    """Random weights under AllenNLP's names."""
    lstm = {"projection_dim": 4, "dim": 6, "n_layers": 2, "cell_clip": 3, "proj_clip": 3}
    cnn = {"embedding": {"dim": 3}, "filters": [[1, 2], [2, 3]], "n_highway": 1}
    options = {
        "lstm": {**lstm, "use_skip_connections": True},
        "char_cnn": {**cnn, "activation": "relu", "max_characters_per_token": 50},
    }
    shapes = {"char_embed": (261, 3), "CNN_proj/W_proj": (5, 4), "CNN_proj/b_proj": (4,)}
    for i, (span, count) in enumerate(cnn["filters"]):
        shapes |= {f"CNN/W_cnn_{i}": (1, span, 3, count), f"CNN/b_cnn_{i}": (count,)}
    for part in ("carry", "transform"):
        shapes |= {f"CNN_high_0/W_{part}": (5, 5), f"CNN_high_0/b_{part}": (5,)}
    for i in range(4):
        cell = f"RNN_{i // 2}/RNN/MultiRNNCell/Cell{i % 2}/LSTMCell"
        shapes |= {f"{cell}/W_0": (8, 24), f"{cell}/B": (24,), f"{cell}/W_P_0": (6, 4)}
    folder.mkdir()
    (folder / "options.json").write_text(json.dumps(options))
    generator = np.random.default_rng(0)
    with h5py.File(folder / "weights.hdf5", "w") as file:
        for name, shape in shapes.items():
            file[name] = generator.normal(scale=0.5, size=shape).astype("float32")
    return folder

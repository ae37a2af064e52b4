"""The definitions written out in float64 NumPy, pair by pair and sentence by sentence."""

from itertools import combinations

import numpy as np
import torch
import transformers
from unicode_segmentation_rs import unicode_words


def cosine(a, b):
    return a @ b / np.sqrt((a @ a) * (b @ b))


def self_similarity(vectors):
    return np.mean([cosine(a, b) for a, b in combinations(vectors, 2)])


def intra_similarity(vectors):
    return np.mean([cosine(vector, np.mean(vectors, axis=0)) for vector in vectors])


def random_similarity(sentences):
    return np.mean(
        [
            np.mean([cosine(a, b) for a in one for b in other])
            for one, other in combinations(sentences, 2)
        ]
    )


def explainable_variance(vectors):
    vectors = np.asarray(vectors)
    centred = vectors - vectors.mean(axis=0)
    _, singular, directions = np.linalg.svd(vectors, full_matrices=False)
    spread = np.linalg.svd(centred, compute_uv=False) ** 2
    paper = singular[0] ** 2 / (singular**2).sum()
    if np.allclose(vectors, vectors[0], atol=1e-7):
        return paper, np.nan, np.nan
    return (
        paper,
        spread[0] / spread.sum(),
        np.var(vectors @ directions[0]) / vectors.var(axis=0).sum(),
    )


class Reader:
    """Reads one sentence at a time, with none of wordgeom's code."""

    def __init__(self, name, causal):
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        model = transformers.AutoModel.from_pretrained(name, dtype=torch.float32).eval()
        self.model = model.get_encoder() if model.config.is_encoder_decoder else model
        self.causal = causal

    def read(self, text, pooling="mean", start_token=True):
        """A (word, layers by width) pair for each word."""
        found = self.tokenizer(text, return_offsets_mapping=True)
        ids, offsets = found["input_ids"], found["offset_mapping"]
        if self.causal and start_token and ids[0] != self.tokenizer.bos_token_id:
            start = self.tokenizer.bos_token_id
            ids = [self.tokenizer.eos_token_id if start is None else start, *ids]
            offsets = [(0, 0), *offsets]
        with torch.no_grad():
            states = self.model(torch.tensor([ids]), output_hidden_states=True).hidden_states
        states = torch.cat(states).double().numpy()
        names = self.tokenizer.convert_ids_to_tokens(ids)
        words, cursor = [], 0
        for word in unicode_words(text):
            start = text.index(word, cursor)
            cursor = start + len(word)
            pieces = [
                i
                for i, span in enumerate(offsets)
                if set(range(*span)) & set(range(start, cursor)) and names[i] not in ("▁", "Ġ")
            ]
            pieces = {"mean": pieces, "first": pieces[:1], "last": pieces[-1:]}[pooling]
            words.append((word, states[:, pieces].mean(axis=1)))
        return words


def geometry(sentences, layer, min_contexts=5):
    """The layer's row and its words' rows, from what `Reader.read` gave."""
    vectors = [[states[layer] for _, states in sentence] for sentence in sentences]
    contexts = {}
    for sentence in sentences:
        for word, states in dict(reversed(sentence)).items():
            contexts.setdefault(word, []).append(states[layer])
    words = {
        word: [len(found), self_similarity(found), *explainable_variance(found)]
        for word, found in contexts.items()
        if len(found) >= min_contexts
    }
    row = {
        "random_cosine": random_similarity(vectors),
        "intra_sim": np.mean([intra_similarity(v) for v in vectors if len(v) > 1]),
        "self_sim": np.mean([values[1] for values in words.values()]),
        "mev": np.mean([values[2] for values in words.values()]),
    }
    return row, words


def cka(x, y):
    """By Song's formula on Gram matrices, which is not how the library computes it."""
    n = len(x)

    def hsic(one, other):
        k, m = ((v @ v.T) * (1 - np.eye(n)) for v in (one, other))
        return (k * m).sum() + k.sum() * m.sum() / ((n - 1) * (n - 2)) - 2 * (k @ m).sum() / (n - 2)

    x, y = np.asarray(x, np.float64), np.asarray(y, np.float64)
    return hsic(x, y) / np.sqrt(hsic(x, x) * hsic(y, y))


def shape(vectors):
    variances = np.linalg.svd(vectors - vectors.mean(axis=0), compute_uv=False) ** 2
    shares = variances[variances > 0] / variances.sum()
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    first, second = np.triu_indices(len(units), 1)
    by_dimension = (units[first] * units[second]).mean(axis=0)
    return {
        "effective_rank": np.exp(-(shares * np.log(shares)).sum()),
        "top_dimension_share": by_dimension.max() / by_dimension.sum(),
    }

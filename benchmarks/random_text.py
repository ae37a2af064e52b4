"""A corpus with the size and shape of the distinct sentences of STS, which needs no download."""

from itertools import product

import numpy as np

LIKE_STS = "sts-shaped"
SENTENCES = 23_782

_LOG_WORDS = 2.255, 0.58  # the mean and deviation of the log of a sentence's length
_VOCABULARY, _ZIPF_SHIFT, _ZIPF_POWER = 30_000, 3, 1.02
# A tokenizer that is trained on this text splits no word, so commas make up BERT's further pieces.
_COMMAS_FOR_A_WORD = 0.19


def like_sts(count: int = SENTENCES) -> list[str]:
    generator = np.random.default_rng(0)
    syllables = list(map("".join, product("bdfghklmnprstv", "aeiou")))
    spellings = ["".join(parts) for size in (1, 2, 3) for parts in product(syllables, repeat=size)]
    weights = (np.arange(_VOCABULARY) + _ZIPF_SHIFT) ** -_ZIPF_POWER
    lengths = generator.lognormal(*_LOG_WORDS, count).round().clip(2, 72).astype(int)
    drawn = generator.choice(_VOCABULARY, lengths.sum(), p=weights / weights.sum())
    commas = generator.random(len(drawn)) < _COMMAS_FOR_A_WORD
    words = [spellings[word] + "," * int(comma) for word, comma in zip(drawn, commas, strict=True)]
    ends = lengths.cumsum()
    return [" ".join(words[end - n : end]) + "." for end, n in zip(ends, lengths, strict=True)]

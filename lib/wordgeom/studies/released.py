"""The recipe that reproduces Ethayarajh's released statistics, with all its oddities.

BERT's "words" are word pieces. GPT-2 gets one id for each spaCy token, looked up without a
leading space, and id 0 ("!") when the vocabulary has no such entry. Repeats count, in the
corpus and within a sentence. Punctuation takes part in IntraSim and the baselines only.
"""

import unicodedata
from collections import Counter
from functools import cache
from typing import Any

from wordgeom.data.words import Span
from wordgeom.errors import WordgeomError
from wordgeom.models.interface import Encoded, Model
from wordgeom.models.sources import Source

BERT = "google-bert/bert-base-cased"
GPT2 = "openai-community/gpt2"

_RECIPES = {BERT: "bert", "bert-base-cased": "bert", GPT2: "gpt2", "gpt2": "gpt2"}


def recipe_for(source: Source) -> str:
    recipe = "elmo" if source.elmo else _RECIPES.get(source.stands_in_for or source.location)
    if recipe is None:
        raise WordgeomError(
            f"the released protocol is the author's recipe for {BERT}, {GPT2} and elmo; "
            f"measure {source.name} with --protocol standard"
        )
    return recipe


def encode(model: Model, recipe: str, sentences: list[str], counts: Counter[str]) -> list[Encoded]:
    read = {"bert": _as_word_pieces, "gpt2": _as_single_ids, "elmo": _as_tokens}[recipe]
    encoded = [read(model, sentence, counts) for sentence in sentences]
    counts["pieces"] += sum(len(sentence.words) for sentence in encoded)
    return encoded


def is_listed(word: str) -> bool:
    """spaCy's test: a token is punctuation if all its characters are."""
    return not all(unicodedata.category(character).startswith("P") for character in word)


def _as_word_pieces(model: Any, sentence: str, counts: Counter[str]) -> Encoded:
    tokenizer = model.tokenizer
    pieces = _fitting(tokenizer.tokenize(sentence, verbose=False), model.max_length - 2, counts)
    counts["unknown_pieces"] += pieces.count(tokenizer.unk_token)
    ids = tokenizer.convert_tokens_to_ids([tokenizer.cls_token, *pieces, tokenizer.sep_token])
    return Encoded(sentence, tuple(ids), pieces, _one_position_each(pieces, first=1))


def _as_single_ids(model: Any, sentence: str, counts: Counter[str]) -> Encoded:
    tokens = _fitting(_spacy_tokens(sentence), model.max_length, counts)
    ids = [model.tokenizer.backend_tokenizer.token_to_id(token) for token in tokens]
    counts["tokens_read_as_id_0"] += ids.count(None)
    return Encoded(
        sentence, tuple(i or 0 for i in ids), tokens, _one_position_each(tokens, first=0)
    )


def _as_tokens(model: Any, sentence: str, counts: Counter[str]) -> Encoded:
    tokens = _spacy_tokens(sentence)
    return Encoded(sentence, model.token_ids(tokens), tokens, _one_position_each(tokens, first=1))


def _fitting(tokens: list[str], room: int, counts: Counter[str]) -> list[str]:
    counts["sentences_cut"] += len(tokens) > room
    counts["words_beyond_the_length_limit"] += len(tokens[room:])
    return tokens[:room]


def _one_position_each(tokens: list[str], first: int) -> list[Span]:
    return [Span(i, i + 1) for i in range(first, first + len(tokens))]


def _spacy_tokens(sentence: str) -> list[str]:
    return [token.text for token in spacy_tokenizer()(sentence)]


@cache
def spacy_tokenizer() -> Any:
    import spacy

    return spacy.blank("en").tokenizer

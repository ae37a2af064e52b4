"""A corpus as one model reads it under one protocol, before any vector is computed."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wordgeom.errors import WordgeomError
from wordgeom.models.sources import Encoded, Runner, Source
from wordgeom.options import Options
from wordgeom.text.corpora import Corpus
from wordgeom.text.words import Span, unspaced_share, words_of

Indices = NDArray[np.int64]

HIGH_UNKNOWN_SHARE = 0.05
UNSPACED_SHARE = 0.3
LOWER_CASED = (
    'The tokenizer lower-cases the text, though its vocabulary has capitals, so "Apple" is read as '
    '"apple". If the model is cased, put {"do_lower_case": false} in its tokenizer_config.json.'
)
_COUNTED = (
    "pieces",
    "unknown_pieces",
    "words_without_a_piece",
    "words_beyond_the_length_limit",
    "sentences_cut",
    "sentences_with_a_control_token",
)


@dataclass(frozen=True)
class Reading:
    sentences: list[Encoded]
    contexts: dict[str, list[int]]  # a word that qualifies -> its places among all occurrences
    layers: list[int]
    counts: dict[str, int]
    warnings: list[str]


def sentence_starts(reading: Reading) -> Indices:
    return np.cumsum([0, *(len(sentence.words) for sentence in reading.sentences)])


def places_of(sentences: list[int], starts: Indices) -> Indices:
    return np.concatenate([np.arange(starts[i], starts[i + 1]) for i in sentences])


def require_enough_words(corpus: Corpus, options: Options) -> None:
    """Refuses a hopeless corpus before a model is downloaded."""
    if options.protocol != "standard":
        return
    distinct = list(set(corpus.sentences))
    for sentences in (distinct[:1000], distinct):  # the first thousand nearly always settle it
        if (
            max(count_contexts(sentences, options.words).values(), default=0)
            >= options.min_contexts
        ):
            return
    raise too_few_words(corpus, options)


def count_contexts(sentences: Iterable[str], segmenter: str) -> Counter[str]:
    return Counter(chain.from_iterable(set(words_of(text, segmenter)) for text in sentences))


def encode_corpus(
    model: Runner,
    source: Source,
    corpus: Corpus,
    options: Options,
    contexts_in: Callable[[list[Encoded]], dict[str, list[int]]] | None = None,
) -> Reading:
    """`contexts_in` takes the place of the protocol's choice of words and contexts."""
    counts = Counter(dict.fromkeys(_COUNTED, 0))
    standard = options.protocol == "standard"
    if standard:
        texts = list(dict.fromkeys(corpus.sentences))
        encoded = model.encode(texts, options.words, options.start_token == "auto", counts)
    else:
        encoded = _encode_as_released(model, recipe_for(source), corpus.sentences, counts)
    counts["pieces_of_words"] = sum(stop - start for s in encoded for start, stop in s.spans)
    sentences = [pooled(sentence, options.pooling) for sentence in encoded if sentence.words]
    contexts = contexts_in(sentences) if contexts_in else contexts_of(sentences, options)
    if not contexts:
        raise too_few_words(corpus, options)
    counts["sentences"] = len(sentences)
    counts["repeated_sentences_dropped"] = len(corpus.sentences) - len(encoded)
    counts["sentences_without_a_word"] = len(encoded) - len(sentences)
    counts["word_occurrences"] = sum(len(sentence.words) for sentence in sentences)
    counts["words"] = len(contexts)
    warnings = warnings_of(corpus.sentences, counts, options)
    return Reading(sentences, contexts, layers_of(model, source, options), dict(counts), warnings)


def contexts_of(sentences: list[Encoded], options: Options) -> dict[str, list[int]]:
    standard = options.protocol == "standard"
    if len(sentences) < 2:
        return {}
    return {
        word: places
        for word, places in _places(sentences, first_in_sentence=standard).items()
        if len(places) >= options.min_contexts and (standard or _is_listed(word))
    }


def pooled(sentence: Encoded, pooling: str) -> Encoded:
    if pooling == "first":
        return sentence._replace(spans=[Span(start, start + 1) for start, _ in sentence.spans])
    if pooling == "last":
        return sentence._replace(spans=[Span(stop - 1, stop) for _, stop in sentence.spans])
    return sentence


def _places(sentences: list[Encoded], first_in_sentence: bool) -> dict[str, list[int]]:
    places: dict[str, list[int]] = {}
    start = 0
    for sentence in sentences:
        for place, word in enumerate(sentence.words, start):
            known = places.setdefault(word, [])
            if not (first_in_sentence and known and known[-1] >= start):
                known.append(place)
        start += len(sentence.words)
    return places


def layers_of(model: Runner, source: Source, options: Options) -> list[int]:
    layers = options.layer_numbers() or list(range(model.depth + 1))
    if layers[-1] > model.depth:
        raise WordgeomError(f"{source.name} has layers 0 to {model.depth}, and no {layers[-1]}")
    return layers


def too_few_words(corpus: Corpus, options: Options) -> WordgeomError:
    advice = "Use more text, lower --min-contexts, or add --split-sentences for paragraphs."
    if options.words == "whitespace" and unspaced_share(corpus.sentences) > UNSPACED_SHARE:
        advice = "--words whitespace needs text that already has spaces between its words."
    return WordgeomError(
        f"no word of {corpus.name} occurs in {options.min_contexts} different sentences. {advice}"
    )


def warnings_of(texts: list[str], counts: Counter[str], options: Options) -> list[str]:
    found = [LOWER_CASED] if counts["sentences_lower_cased"] else []
    unknown = counts["unknown_pieces"] / max(1, counts["pieces"])
    if unknown > HIGH_UNKNOWN_SHARE:
        found.append(
            f"{unknown:.0%} of the pieces are unknown to the model, so many different words "
            "look alike to it. Is it a model for this language?"
        )
    if options.words == "unicode" and unspaced_share(texts) > UNSPACED_SHARE:
        found.append(
            "This script puts no spaces between words, so most words here are single characters. "
            "Segment the text first, and pass --words whitespace."
        )
    if lost := counts["words_beyond_the_length_limit"]:
        found.append(
            f"{lost:,} words in {counts['sentences_cut']:,} sentences lie beyond the model's "
            "length limit and are left out. If lines are paragraphs, pass --split-sentences."
        )
    if lost := counts["words_without_a_piece"]:
        found.append(f"The tokenizer deletes {lost:,} words, which are left out.")
    if sentences := counts["sentences_with_a_control_token"]:
        found.append(f"In {sentences:,} sentences the tokenizer reads text as a control token.")
    return found


# The recipe that reproduces Ethayarajh's released statistics, with all its oddities. BERT's "words"
# are word pieces. GPT-2 gets one id for each spaCy token, looked up without a leading space, and
# id 0 ("!") when the vocabulary has no such entry. Repeats count, in the corpus and within a
# sentence. Punctuation takes part in IntraSim and the baselines only.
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


def _encode_as_released(
    model: Runner, recipe: str, sentences: list[str], counts: Counter[str]
) -> list[Encoded]:
    read = {"bert": _as_word_pieces, "gpt2": _as_single_ids, "elmo": _as_tokens}[recipe]
    encoded = [read(model, sentence, counts) for sentence in sentences]
    counts["pieces"] += sum(len(sentence.words) for sentence in encoded)
    return encoded


def _is_listed(word: str) -> bool:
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

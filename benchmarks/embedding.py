"""`embed` beside minicons, which gives the vector of one chosen word in each sentence."""

from collections.abc import Iterator

import pandas as pd
import torch

import wordgeom as wg
from benchmarks.timing import Row, Setting, timed
from wordgeom.models.released import BERT
from wordgeom.options import Options
from wordgeom.text.corpora import load_corpus

SENTENCES, FOR_EVERY_WORD, BATCH = 1000, 100, 64


def time_embedding(setting: Setting) -> Iterator[Row]:
    from minicons.cwe import CWE  # it is not one of our dependencies

    every = load_corpus(setting.corpus, Options(max_sentences=SENTENCES)).sentences
    sentences, device = list(dict.fromkeys(every)), str(setting.device)

    @torch.inference_mode()
    def by_minicons(words: pd.DataFrame) -> torch.Tensor:
        model = CWE(BERT, device)
        asked = [(sentences[row.sentence], row.word) for row in words.itertuples()]
        batches = (asked[first : first + BATCH] for first in range(0, len(asked), BATCH))
        found = (model.extract_representation(batch, layer="all") for batch in batches)
        return torch.cat([torch.stack(layers, dim=1) for layers in found])

    def compared(what: str, count: int, distinct_by: list[str]) -> Row:
        ours, found = timed(lambda: wg.embed(BERT, sentences[:count], device=device))
        # minicons finds a word by its letters, and so only where it first occurs.
        words = found.occurrences.query("word.str.isalpha()").drop_duplicates(distinct_by)
        lengths = words.sentence.map(lambda number: len(sentences[number]))
        words = words.loc[lengths.sort_values(kind="stable").index]  # so that it pads little
        theirs, vectors = timed(lambda: by_minicons(words))
        gaps = (vectors - found.vectors[words.index.tolist()]).abs().amax(dim=(1, 2))
        if gaps.median() > 1e-3:
            raise wg.WordgeomError("minicons and embed give different vectors")
        work = f"embed, BERT on {count:,} sentences"
        return Row(work, ours, baseline=f"minicons, {what}", baseline_seconds=theirs)

    wg.embed(BERT, sentences[:1], device=device)  # so that neither pays for the imports
    yield compared("one word of each", len(sentences), ["sentence"])
    yield compared("every word", FOR_EVERY_WORD, ["sentence", "word"])

"""What the book's chapters share: their stored results, their look, and the three papers.

The public names are those in `__all__`, here and in each of the modules that it lists.
"""

from wordgeom import DataUnavailableError
from wordgeom.book import (
    claims,
    draw,
    ethayarajh,
    jawahar,
    mikolov,
    static_scores,
    your_run,
)
from wordgeom.book.chapters import chapter
from wordgeom.book.feeding import embed_as_fed
from wordgeom.book.model_names import (
    BERT,
    ELMO,
    GPT2,
    MINILM,
    MPNET,
    MULTILINGUAL_BERT,
    NEWER_DECODERS,
    NEWER_ENCODERS,
    SMALL_BILM,
    SPACY,
    UNCASED_BERT,
)
from wordgeom.book.page import (
    Markup,
    check_answer,
    rows,
    say,
    show_figure,
    show_source,
    show_table,
    show_text,
    show_widget,
    stacked,
)

__all__ = [
    "BERT",
    "ELMO",
    "GPT2",
    "MINILM",
    "MPNET",
    "MULTILINGUAL_BERT",
    "NEWER_DECODERS",
    "NEWER_ENCODERS",
    "SMALL_BILM",
    "SPACY",
    "UNCASED_BERT",
    "DataUnavailableError",
    "Markup",
    "chapter",
    "check_answer",
    "claims",
    "draw",
    "embed_as_fed",
    "ethayarajh",
    "jawahar",
    "mikolov",
    "rows",
    "say",
    "show_figure",
    "show_source",
    "show_table",
    "show_text",
    "show_widget",
    "stacked",
    "static_scores",
    "your_run",
]

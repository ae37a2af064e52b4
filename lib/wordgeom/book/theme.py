"""One look for every figure, and one name and colour for each model."""

import logging
import warnings
from typing import NamedTuple

import matplotlib
import seaborn
from matplotlib import font_manager

from wordgeom.book.model_names import (
    MINILM,
    MULTILINGUAL_BERT,
    SMALL_BILM,
    SPACY,
    STAND_INS,
    UNCASED_BERT,
)
from wordgeom.models.sources import ELMO
from wordgeom.studies.released import BERT, GPT2

GREY = "#555555"


class Look(NamedTuple):
    label: str
    colour: str
    marker: str = "o"


# Colours from Okabe and Ito's palette and Paul Tol's, both made for colour-blind readers.
_LOOKS = {
    ELMO: Look("ELMo", "#009E73"),
    SMALL_BILM: Look(SMALL_BILM, "#663333", "s"),
    BERT: Look("BERT", "#0072B2"),
    GPT2: Look("GPT-2", "#D55E00"),
    "FacebookAI/roberta-base": Look("RoBERTa", "#56B4E9", "s"),
    "answerdotai/ModernBERT-base": Look("ModernBERT", "#332288", "^"),
    "google-t5/t5-small": Look("T5-small", "#999933", "D"),
    MINILM: Look("MiniLM", "#CC6677", "v"),
    "EleutherAI/pythia-70m": Look("Pythia-70M", "#44AA99", "s"),
    "HuggingFaceTB/SmolLM2-135M": Look("SmolLM2", "#882255", "^"),
    MULTILINGUAL_BERT: Look("multilingual BERT", "#117733"),
    UNCASED_BERT: Look("uncased BERT", "#004488", "D"),
    SPACY: Look(SPACY, "#AA4499"),
    STAND_INS[BERT]: Look("DistilBERT", "#0072B2"),
    STAND_INS[GPT2]: Look("DistilGPT2", "#D55E00"),
    "LSA": Look("LSA", "#E69F00", "s"),
    "PPMI-SVD": Look("PPMI-SVD", "#999933", "D"),
    "NNLM": Look("NNLM", "#44AA99", "v"),
    "RNN": Look("RNN", "#332288"),
    "CBOW": Look("CBOW", "#56B4E9", "^"),
    "skip-gram": Look("skip-gram", "#CC6677", "P"),
    "fastText": Look("fastText", "#882255", "X"),
}
_READER_COLOURS = ("#000000", "#CC79A7", "#E69F00", "#117733", "#332288", "#882255")
_READER_MARKERS = "sD^vP"
# A reader's file or folder may be named in a script that DejaVu lacks.
_FALLBACK_FONTS = (
    "Noto Sans CJK JP",
    "Noto Sans CJK KR",
    "Apple SD Gothic Neo",
    "Arial Unicode MS",
    "Malgun Gothic",
    "Microsoft YaHei",
)


def look_of(model: str) -> Look:
    return _LOOKS.get(model) or Look(model.rpartition("/")[2], GREY)


def reader_look(label: str, index: int) -> Look:
    colour = _READER_COLOURS[index % len(_READER_COLOURS)]
    return Look(label, colour, _READER_MARKERS[index % len(_READER_MARKERS)])


def use_theme() -> None:
    installed = set(font_manager.get_font_names())
    seaborn.set_theme(context="paper", style="whitegrid", font_scale=1.1)
    matplotlib.rcParams.update(
        {
            "font.family": ["DejaVu Sans", *(f for f in _FALLBACK_FONTS if f in installed)],
            "text.parse_math": False,  # "$5" in a reader's label is text
            "figure.constrained_layout.use": True,
            "grid.color": "#e8e8e8",
            "axes.edgecolor": "#bbbbbb",
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.titleweight": "bold",
            "legend.frameon": False,
            "savefig.dpi": 200,
            "svg.hashsalt": "wordgeom",
        }
    )
    warnings.filterwarnings("ignore", message="Glyph .* missing from")
    warnings.filterwarnings("ignore", message="IProgress not found")
    logging.getLogger("fontTools").setLevel(logging.ERROR)

"""`wordgeom.distil`."""

from dataclasses import fields
from pathlib import Path
from typing import Any

from wordgeom.data.vector_output import require_room, save_vectors
from wordgeom.data.vectors import Vectors
from wordgeom.errors import WordgeomError, notify
from wordgeom.option_set import flag
from wordgeom.options import Options
from wordgeom.paths import user_path
from wordgeom.static_options import Recipe
from wordgeom.studies.distillation import Summary, distilled, postprocessed
from wordgeom.studies.job import Job
from wordgeom.studies.selection import Selection

_SELECTING = ("contexts", "lowercase", "max_words", "max_length")


def distil(
    model: str | Path,
    corpus: str | Path = "sts",
    *,
    out: str | Path,
    layer: int = 1,
    **options: Any,
) -> Path:
    """Write one static vector for each word of `corpus` to `out`, and return that path.

    The file is in word2vec's text format, or its binary one if `out` ends in .bin. A further
    .gz, .bz2 or .xz compresses it. `options` are the flags of `wordgeom distil`, spelt with
    underscores.
    """
    own = [option.name for option in fields(Recipe)]
    recipe = Recipe.of({name: value for name, value in options.items() if name in own})
    rest = {name: value for name, value in options.items() if name not in own}
    if type(layer) is not int or not 0 <= layer < 10_000 or "layers" in rest:
        raise WordgeomError("--layer takes one layer's number, counted from 0")
    settings = Options.of({**rest, "layers": layer}, also=own)
    for name in _SELECTING if settings.protocol == "released" else ():
        if getattr(recipe, name) != getattr(Recipe, name):
            raise WordgeomError(f"the released protocol fixes {flag(name)}; leave it out")
    path = user_path(out)
    require_room(path, user_path(corpus))

    job = Job.of(model, corpus, settings, any_size=True)
    selection = Selection(**{name: getattr(recipe, name) for name in _SELECTING})
    summary = Summary(recipe.method)
    found = distilled(job, selection, [summary]).vectors(layer, summary)
    save_vectors(postprocessed(_one_token_each(found), recipe.scaling, recipe.remove_top), path)
    return path


def _one_token_each(vectors: Vectors) -> Vectors:
    """The format ends a word at a space. Only the released protocol makes words with one."""
    kept = vectors.only(word for word in vectors.words if word.split() == [word])
    if lost := len(vectors.words) - len(kept.words):
        notify(f"left out {lost:,} words that hold white space")
    return kept

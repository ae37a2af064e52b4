"""a is to b as c is to what? The search over a whole vocabulary."""

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

_EPSILON = 1e-6  # gensim's, in the denominator of 3CosMul
_BLOCKS = {"cpu": (1024, 256), "gpu": (16384, 32768)}  # candidates, questions: to fit the cache


def terms(cosines: Tensor, method: str) -> tuple[Tensor, Tensor, Tensor]:
    """A candidate's score is the sum of three terms: from its cosines with a, with b and with c."""
    if method == "3cosadd":
        return -cosines, cosines, cosines
    if method == "3cosmul":  # in logarithms, a product is a sum too
        shifted = ((1 + cosines) / 2).clamp(min=0)
        logarithm = shifted.log()
        return -(shifted + _EPSILON).log(), logarithm, logarithm
    nothing = torch.zeros_like(cosines)
    return nothing, nothing, cosines  # the nearest neighbour of c


def solve_analogies(
    candidates: Tensor, words: Tensor, questions: Tensor, method: str, spells: Tensor | None
) -> Tensor:
    """For each question, the index of the best candidate, or -1 if all are barred.

    `candidates` and `words` are unit vectors, and `questions` (n, 3) holds a, b and c as rows
    of `words`. `spells` gives the row that each candidate is a spelling of, or -1. With it, a
    question's own words cannot be its answer.

    Questions reuse few words, so each word meets the vocabulary once, and a question only adds
    up three rows of that table.
    """
    block, chunk = _BLOCKS["cpu" if candidates.device.type == "cpu" else "gpu"]
    rows = questions + len(words) * torch.arange(3, device=questions.device)
    best = candidates.new_full((len(questions),), -torch.inf)
    answers = torch.full_like(rows[:, 0], -1)
    for first in range(0, len(candidates) if len(questions) else 0, block):
        table = torch.stack(terms(words @ candidates[first : first + block].T, method))
        if spells is not None:
            (barred,) = (spells[first : first + block] >= 0).nonzero(as_tuple=True)
            table[:, spells[first + barred], barred] = -torch.inf
        table = table.flatten(0, 1)
        # A maximum is far cheaper than its position, and few blocks hold a new maximum.
        tops = [embedding_bag(some, table, mode="sum").amax(dim=1) for some in rows.split(chunk)]
        for better in (torch.cat(tops) > best).nonzero()[:, 0].split(chunk):
            best[better], place = embedding_bag(rows[better], table, mode="sum").max(dim=1)
            answers[better] = first + place
    return answers

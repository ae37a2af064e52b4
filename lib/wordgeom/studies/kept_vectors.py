"""MEV's share of a pass: each word's vectors, and the random words of the baseline."""

from typing import IO

import numpy as np
import torch
from torch import Tensor

from wordgeom.metrics.precision import as_float64
from wordgeom.metrics.variance import maximum_explainable_variance, variance_of_groups
from wordgeom.studies.corpus_pass import Batch
from wordgeom.studies.sampling import Plan
from wordgeom.studies.word_rows import WordRows, row_numbers


class KeptVectors:
    """Shares come as (3, ...): the paper's MEV, the centred one and the released one."""

    def __init__(
        self, plan: Plan, layers: int, width: int, device: torch.device, file: IO[bytes]
    ) -> None:
        self.plan, self.layers = plan, layers
        self.rows = WordRows(plan.kept, len(plan.word_at), layers, width, device, file)
        self.baseline_row_at = row_numbers(plan.baseline, len(plan.word_at))
        self.baseline = np.zeros((len(plan.baseline), layers, width), dtype=np.float32)

    def add(self, batch: Batch) -> None:
        places, vectors = self.plan.places(batch.sentences), batch.vectors.cpu().numpy()
        self.rows.add(places, vectors)
        rows = self.baseline_row_at[places]
        self.baseline[rows[rows >= 0]] = vectors[rows >= 0]

    def word_shares(self) -> Tensor:
        """(3, words, layers), NaN for a word that the scratch budget left out."""
        shares = torch.full((3, len(self.plan.words), self.layers), torch.nan, dtype=torch.float64)
        for words, layers, vectors in self.rows.by_word():
            found = torch.stack(list(maximum_explainable_variance(vectors)))
            shares[:, words, layers] = found.cpu()
        return shares

    def baseline_shares(self) -> tuple[Tensor, Tensor]:
        """(3, layers) for all the random words, and (3, words, layers) at each word's own n."""
        vectors = as_float64(torch.from_numpy(self.baseline).to(self.rows.device)).transpose(0, 1)
        gram = vectors @ vectors.mT
        matched = torch.full((3, len(self.plan.words), self.layers), torch.nan, dtype=torch.float64)
        whole = torch.stack(list(variance_of_groups(gram, len(self.baseline)))).cpu()
        for n, words in self.rows.words_by_contexts():
            if n < len(self.baseline):
                matched[:, words] = torch.stack(list(variance_of_groups(gram, n))).cpu()[:, None]
            else:
                matched[:, words] = whole[:, None]
        return whole, matched

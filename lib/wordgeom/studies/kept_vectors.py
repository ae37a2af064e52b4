"""MEV's share of a pass: each word's vectors, and the random words of the baseline."""

from itertools import groupby

import torch
from torch import Tensor

from wordgeom.metrics.precision import as_float64, summing_device
from wordgeom.metrics.variance import (
    variance_of_groups,
    variance_of_padded,
    variance_of_vectors,
)
from wordgeom.studies.corpus_pass import Batch
from wordgeom.studies.sampling import Plan
from wordgeom.studies.scratch import RowsOnDevice
from wordgeom.studies.word_rows import WordRows, row_numbers


class KeptVectors:
    """Shares come as (3, ...): the paper's MEV, the centred one and the released one."""

    def __init__(self, plan: Plan, rows: WordRows, device: torch.device) -> None:
        self.plan, self.rows, self.team, self.device = plan, rows, rows.team, summing_device(device)
        self.baseline_row_at = row_numbers(plan.baseline, len(plan.word_at))
        self.baseline = RowsOnDevice(len(plan.baseline), rows.layers, rows.width, self.device)

    def add(self, batch: Batch) -> None:
        places = self.plan.places(batch.sentences)
        self.rows.add(places, batch.vectors)
        self.baseline.write(self.baseline_row_at[places], batch.vectors)

    def word_shares(self) -> Tensor:
        """(3, words, layers), NaN for a word that the scratch budget left out."""
        shares = self._zeros()
        # Padding is waste on a CPU. On a GPU it spares a round of launches for each common word.
        for words, layers, vectors, n in self.rows.by_word(padded=self.device.type != "cpu"):
            if n[0] == n[-1]:
                found = variance_of_vectors(vectors)
            else:
                found = variance_of_padded(vectors, torch.tensor(n, device=self.device)[:, None])
            shares[:, words, layers] = torch.stack(list(found))
        return self._of_all_processes(shares)

    def baseline_shares(self) -> tuple[Tensor, Tensor]:
        """(3, layers) for all the random words, and (3, words, layers) at each word's own n."""
        self.team.add_up(self.baseline.table)
        # In float64, since the first of these may be a huge vector that most groups do not hold.
        vectors, most = as_float64(self.baseline.table).transpose(0, 1), len(self.plan.baseline)
        gram, matched, kept = vectors @ vectors.mT, self._zeros(), self.plan.kept
        whole = torch.stack(list(variance_of_groups(gram, most)))
        sizes = [(n, list(words)) for n, words in groupby(kept, lambda word: len(kept[word]))]
        for n, words in sizes[self.team.rank :: self.team.size]:
            found = torch.stack(list(variance_of_groups(gram, n))) if n < most else whole
            matched[:, words] = found[:, None]
        return whole, self._of_all_processes(matched)

    def _zeros(self) -> Tensor:
        shape = 3, len(self.plan.words), self.rows.layers
        return torch.zeros(shape, dtype=torch.float64, device=self.device)

    def _of_all_processes(self, shares: Tensor) -> Tensor:
        self.team.add_up(shares)
        shares[:, [i for i in range(shares.shape[1]) if i not in self.plan.kept]] = torch.nan
        return shares

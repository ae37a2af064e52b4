"""How well clusters follow classes."""

import torch
from torch import Tensor


def in_majority(clusters: Tensor, classes: Tensor) -> Tensor:
    """Whether each item is of its cluster's commonest class. Purity is the mean of this."""
    table = clusters.new_zeros(int(clusters.max()) + 1, int(classes.max()) + 1)
    table.index_put_((clusters, classes), torch.ones_like(clusters), accumulate=True)
    return table.argmax(dim=1)[clusters] == classes

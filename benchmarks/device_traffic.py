"""What the matched baseline of MEV asks of a GPU: its operations, and its waits for the host."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.timing import Row, Setting
from wordgeom import book_sources, read_result
from wordgeom.geometry.sampling import BASELINE_DRAWS, BASELINE_WORDS
from wordgeom.metrics.variance import explainable_variance_of_groups

# A tenth of what one solution for each number of contexts would take.
MOST_OPERATIONS, MOST_WAITS = 12_900, 310


class Traffic(TorchDispatchMode):
    """Counts on meta tensors. They hold no numbers, so every search runs to its last step."""

    def __init__(self) -> None:
        super().__init__()
        self.operations, self.waits = 0, 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.operations += 1
        if func is torch.ops.aten._local_scalar_dense.default:
            self.waits += 1
            return True  # it has not converged
        return func(*args, **kwargs or {})


def count_traffic(_: Setting) -> Iterator[Row]:
    """Count both for BERT on `sts`, whose numbers of contexts are in the book's stored run."""
    bert = read_result(book_sources() / "book/results/geometry/bert-base-cased/sts/standard")
    counts = np.sort(bert.words.query("layer == 0")["contexts"].clip(upper=BASELINE_WORDS))
    shape = BASELINE_WORDS, len(bert.layers), bert.run["model"]["width"]
    dealt = [counts[draw::BASELINE_DRAWS] for draw in range(BASELINE_DRAWS)]
    for work, draws in {
        f"one draw of MEV's baseline at all {len(set(counts))} sizes": [counts],
        "the ten draws of a run": dealt,
    }.items():
        with Traffic() as traffic:
            for own in draws:
                sizes = np.unique([*own, BASELINE_WORDS]).tolist()
                explainable_variance_of_groups(torch.empty(shape, device="meta"), sizes)
        yield Row(f"{work}, at most", traffic.operations, MOST_OPERATIONS, unit="operations")
        yield Row("… waits for the host", traffic.waits, MOST_WAITS, unit="waits")

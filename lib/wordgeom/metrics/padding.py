"""Which problems of unequal size are solved together, as one batch."""

from collections.abc import Callable, Iterator, Sequence

import torch

# Little enough to stay in a CPU's cache, and enough to keep a GPU busy.
_NUMBERS_ON_A_CPU, _NUMBERS_ON_A_GPU = 4_000_000, 100_000_000
_PADDED_UP_TO = 1.5  # times the smallest size in a batch


def like_sizes(
    sizes: Sequence[int], numbers: Callable[[int], int], device: torch.device, padded: bool = True
) -> Iterator[slice]:
    """Cut rising `sizes` into batches. One problem of size n holds `numbers(n)` numbers.

    Padding is waste on a CPU, so there a batch has one size. On a GPU it spares many launches.
    """
    on_cpu = device.type == "cpu"
    budget = _NUMBERS_ON_A_CPU if on_cpu else _NUMBERS_ON_A_GPU
    ratio = _PADDED_UP_TO if padded and not on_cpu else 1
    first = 0
    for index, size in enumerate(sizes):
        is_full = (index - first + 1) * numbers(size) > budget
        if index > first and (is_full or size > ratio * sizes[first]):
            yield slice(first, index)
            first = index
    if len(sizes):
        yield slice(first, len(sizes))

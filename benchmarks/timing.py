import statistics
import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import torch

T = TypeVar("T")


class Timing(NamedTuple):
    work: str
    seconds: float
    baseline: str
    baseline_seconds: float


def timed(work: Callable[[], T], repeats: int = 1) -> tuple[float, T]:
    """The median wall time, and the last outcome."""
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        outcome = work()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds), outcome

"""Settings of the process that make torch faster on a CPU, and change nothing but rounding."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import torch

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # from malloc.h


@contextmanager
def tuned_cpu() -> Iterator[None]:
    with _reusing_memory(), _fast_products():
        yield


@contextmanager
def _reusing_memory() -> Iterator[None]:
    """glibc hands each large tensor back to the system, and faulting it in again is slow."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_MMAP_THRESHOLD, 256 << 20)
    libc.mallopt(_TRIM_THRESHOLD, 1 << 30)
    try:
        yield
    finally:  # the values that glibc itself grows to
        libc.mallopt(_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_TRIM_THRESHOLD, 64 << 20)
        libc.malloc_trim(0)


@contextmanager
def _fast_products() -> Iterator[None]:
    """MKL leaves AVX-512 unused on AMD's processors, and oneDNN does not.

    torch hands float32 products to oneDNN only when it may round them to bfloat16. oneDNN rounds
    only on AMX units, so without those they stay float32. A test holds it to that.
    """
    if not _amd_without_amx():
        yield
        return
    products = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    before, products.fp32_precision = products.fp32_precision, "bf16"
    try:
        yield
    finally:
        products.fp32_precision = before


@cache
def _amd_without_amx() -> bool:
    info = Path("/proc/cpuinfo")
    facts = set(info.read_text().split()) if info.exists() else set()
    return {"AuthenticAMD", "avx512_bf16"} <= facts and "amx_bf16" not in facts

"""Choosing a device, and handling its memory."""

import sys

import psutil
import torch

from wordgeom.errors import WordgeomError


def choose_device(name: str) -> torch.device:
    if name == "auto":
        if torch.cuda.is_available():
            return torch.device("cuda")
        return torch.device("mps" if torch.backends.mps.is_available() else "cpu")
    try:
        device = torch.device(name)
        torch.ones(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise WordgeomError(f"this machine has no device {name!r}; try --device auto") from error
    return device


def free_memory(device: torch.device) -> int:
    """In bytes, on an accelerator."""
    return torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else 0


def is_out_of_memory(error: Exception) -> bool:
    """Only CUDA has an exception class for it."""
    message = str(error).lower()
    return (
        isinstance(error, torch.OutOfMemoryError)
        or "out of memory" in message
        or "can't allocate memory" in message
    )


def resources() -> dict[str, float]:
    """The threads in use, and the most memory that this whole process has held."""
    if sys.platform == "win32":
        peak = psutil.Process().memory_info().peak_wset
    else:
        from resource import RUSAGE_SELF, getrusage

        peak = getrusage(RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"threads": torch.get_num_threads(), "peak_gb": round(peak / 1e9, 2)}

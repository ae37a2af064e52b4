"""A model that is too large for one device, spread by accelerate's device map."""

from typing import Any

import torch

from wordgeom.errors import WordgeomError
from wordgeom.options import Options
from wordgeom.paths import cache_folder


def spreading(options: Options, device: torch.device, revision: str) -> dict[str, Any]:
    """The arguments of `from_pretrained`. What fits on no device is read from disk as needed."""
    if not options.device_map:
        return {}
    from accelerate.utils import get_max_memory

    limits, offered = options.memory_limits(), get_max_memory()
    if device.type == "cpu":
        offered = {"cpu": offered.get("cpu", offered.get("mps"))}
    if unknown := limits.keys() - offered.keys():
        raise WordgeomError(
            f"--max-memory names the device {unknown.pop()}, and this run has only "
            f"{', '.join(map(str, offered))}"
        )
    if device.type == "cuda":  # the sums and the batches need room too
        offered[device.index or 0] //= 2
    return {
        "device_map": options.device_map,
        "max_memory": offered | limits,
        "offload_folder": cache_folder("offloaded") / revision[-32:],
    }

"""Room for a pass's kept vectors: a GPU's own memory if they fit there, and else a file."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

import numpy as np
import torch
from torch import Tensor

from wordgeom.errors import WordgeomError
from wordgeom.metrics.precision import summing_device
from wordgeom.models.devices import free_memory
from wordgeom.paths import cache_folder
from wordgeom.studies.sampling import Indices


class RowsOnDevice:
    def __init__(self, rows: int, layers: int, width: int, device: torch.device) -> None:
        self.table = torch.zeros(rows, layers, width, device=device)

    def write(self, rows: Indices, vectors: Tensor) -> None:
        """A vector whose row is -1 is not kept."""
        (kept,) = np.nonzero(rows >= 0)
        source, target = torch.as_tensor(np.stack([kept, rows[kept]]), device=self.table.device)
        self.table.index_copy_(0, target, vectors.to(self.table.device).index_select(0, source))

    def read(self, rows: range, layers: slice) -> Tensor:
        return self.table[rows.start : rows.stop, layers]


class RowsInFile:
    def __init__(self, file: IO[bytes], layers: int, width: int, device: torch.device) -> None:
        self.file, self.layers, self.width, self.device = file, layers, width, device

    def write(self, rows: Indices, vectors: Tensor) -> None:
        for row, vector in zip(rows.tolist(), vectors.cpu().numpy(), strict=True):
            if row >= 0:
                self.file.seek(row * vector.nbytes)
                self.file.write(vector.data)

    def read(self, rows: range, layers: slice) -> Tensor:
        vectors = np.empty((len(rows), layers.stop - layers.start, self.width), dtype=np.float32)
        whole = vectors.shape[1] == self.layers
        for row, part in zip(rows, [vectors] if whole else vectors, strict=False):
            self.file.seek(4 * self.width * (row * self.layers + layers.start))
            self.file.readinto(part.data)  # type: ignore[attr-defined]
        return torch.from_numpy(vectors).to(self.device)


@contextmanager
def scratch(
    rows: int, layers: int, width: int, device: torch.device
) -> Iterator[RowsOnDevice | RowsInFile]:
    """The file has no name, so the system frees it however the process ends."""
    size, device = 4 * rows * layers * width, summing_device(device)
    if device.type != "cpu" and size < free_memory(device) / 2:
        yield RowsOnDevice(rows, layers, width, device)
        return
    folder = cache_folder("scratch")
    free = shutil.disk_usage(folder).free
    if size > free:
        raise WordgeomError(
            f"the run needs {size / 1e9:.1f} GB of scratch, and {folder} has {free / 1e9:.1f} GB "
            "free. Lower --scratch-gb, or move the cache with WORDGEOM_CACHE."
        )
    with tempfile.TemporaryFile(dir=folder) as file:
        if size and hasattr(os, "posix_fallocate"):  # scattered writes are slow in a sparse file
            with suppress(OSError):
                os.posix_fallocate(file.fileno(), 0, size)
        yield RowsInFile(file, layers, width, device)

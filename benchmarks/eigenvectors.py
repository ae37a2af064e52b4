"""MEV's own search for top eigenvectors, beside torch's two solvers."""

from collections.abc import Iterator

import torch

from benchmarks.timing import Row, Setting, timed
from wordgeom.metrics.eigenvectors import top_eigenvector

LAYERS, WORDS, WIDTH, REPEATS = 13, 1000, 768, 5


def time_eigenvectors(setting: Setting) -> Iterator[Row]:
    noise = torch.randn(LAYERS, WORDS, WIDTH, generator=torch.Generator().manual_seed(0))
    vectors = (noise / torch.arange(1, WIDTH + 1).sqrt()).to(setting.device)
    products = vectors @ vectors.mT
    seconds, ours = timed(lambda: top_eigenvector(products), REPEATS)
    for name, solver in {
        "torch.lobpcg": lambda: torch.lobpcg(products, k=1)[1][..., 0],
        "torch.linalg.eigh": lambda: torch.linalg.eigh(products).eigenvectors[..., -1],
    }.items():
        baseline, theirs = timed(solver, REPEATS)
        if (ours * theirs).sum(dim=-1).abs().min() < 0.999:
            raise RuntimeError(f"{name} finds other eigenvectors")
        work = f"top eigenvectors of {LAYERS} tables of {WORDS:,} rows"
        yield Row(work, seconds, baseline=name, baseline_seconds=baseline)

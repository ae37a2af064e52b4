"""Several models' vectors for the same words, laid end to end."""

from collections.abc import Callable, Sequence

import numpy as np

from wordgeom.data.vectors import Vectors


def _unit(matrix: np.ndarray) -> np.ndarray:
    return np.asarray(matrix / np.linalg.norm(matrix, axis=1, keepdims=True))


# How each part is scaled. With "by size", a cosine is the parts' mean, weighted by dimensions.
JOININGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "as trained": lambda matrix: matrix,
    "equal": _unit,
    "by size": lambda matrix: _unit(matrix) * matrix.shape[1] ** 0.5,
}


def joined(parts: Sequence[Vectors], joining: str) -> Vectors:
    return parts[0].with_matrix(np.hstack([JOININGS[joining](part.matrix) for part in parts]))

"""The clusterings whose purity a categorisation benchmark reports."""

import warnings
from collections.abc import Iterator
from itertools import product

import numpy as np
import torch
from torch import Tensor


def clusterings(points: np.ndarray, count: int, which: str, seed: int) -> Iterator[Tensor]:
    from sklearn.cluster import AgglomerativeClustering, KMeans
    from sklearn.exceptions import ConvergenceWarning

    methods = [AgglomerativeClustering(count, linkage="ward")]
    if which == "best":
        for metric, linkage in product(("cosine", "euclidean"), ("average", "complete")):
            methods.append(AgglomerativeClustering(count, metric=metric, linkage=linkage))
        methods.append(KMeans(count, n_init=10, random_state=seed))
    for method in methods:
        with warnings.catch_warnings():  # unknown words may all be one point
            warnings.simplefilter("ignore", ConvergenceWarning)
            labels = method.fit_predict(points)
        yield torch.from_numpy(labels).long()

"""What the kernels share: float64 wherever the device has it, lengths, and means by sentence."""

import torch
from torch import Tensor


def summing_device(device: torch.device) -> torch.device:
    """Apple's MPS has no float64, so its sums are kept on the CPU."""
    return torch.device("cpu") if device.type == "mps" else device


def as_float64(values: Tensor) -> Tensor:
    values = torch.as_tensor(values)
    return values.to(summing_device(values.device)).double()


def unit(vectors: Tensor) -> Tensor:
    """Each vector at length 1. A zero vector has no direction, so it becomes NaN."""
    return vectors.div(torch.linalg.vector_norm(vectors, dim=-1, keepdim=True))


def squared_norm(vectors: Tensor) -> Tensor:
    return torch.square(torch.linalg.vector_norm(vectors, dim=-1))


def sentence_means(vectors: Tensor, sentence: Tensor, sentences: int | None = None) -> Tensor:
    """The mean of each sentence's rows. If `sentences` is given, they are numbered from 0."""
    if sentences is None:
        labels, sentence = torch.as_tensor(sentence).to(vectors.device).unique(return_inverse=True)
        sentences = len(labels)
    sums = vectors.new_zeros(sentences, *vectors.shape[1:]).index_add_(0, sentence, vectors)
    lengths = vectors.new_zeros(sentences).index_add_(0, sentence, vectors.new_ones(len(sentence)))
    return sums / lengths.view(-1, *[1] * (vectors.dim() - 1))

"""AllenNLP's HDF5 format for ELMo's weights."""

from collections.abc import Iterator
from pathlib import Path

import h5py
import torch
from torch import Tensor

from wordgeom.models.bilm import BiLm


@torch.no_grad()
def read_weights(path: Path, network: BiLm) -> None:
    with h5py.File(path, "r") as file:
        for name, parts in _layout(network):
            stored = torch.from_numpy(file[name][...]).split([len(part) for part in parts])
            for part, values in zip(parts, stored, strict=True):
                if part.shape != values.shape:
                    raise RuntimeError(f"{name} has the wrong shape")
                part.copy_(values)


@torch.no_grad()
def write_weights(path: Path, network: BiLm) -> None:
    with h5py.File(path, "w") as file:
        for name, parts in _layout(network):
            file.create_dataset(name, data=torch.cat(parts).cpu().numpy(), track_times=False)


def _layout(network: BiLm) -> Iterator[tuple[str, list[Tensor]]]:
    """Each stored array, and the views of our weights that it stacks.

    TensorFlow keeps a matrix as (inputs, outputs), the transpose of torch's.
    """
    ours = network.get_parameter

    def linear(module: str, group: str, name: str) -> Iterator[tuple[str, list[Tensor]]]:
        yield f"{group}/W_{name}", [ours(f"characters.{module}.weight").T]
        yield f"{group}/b_{name}", [ours(f"characters.{module}.bias")]

    yield "char_embed", [ours("characters.embedding.weight")]
    for i in range(len(network.characters.convolutions)):
        yield f"CNN/W_cnn_{i}", [ours(f"characters.convolutions.{i}.weight").permute(2, 1, 0)[None]]
        yield f"CNN/b_cnn_{i}", [ours(f"characters.convolutions.{i}.bias")]
    for i in range(len(network.characters.carries)):
        yield from linear(f"carries.{i}", f"CNN_high_{i}", "carry")
        yield from linear(f"transforms.{i}", f"CNN_high_{i}", "transform")
    yield from linear("projection", "CNN_proj", "proj")
    for i in range(2 * network.depth):
        cell = f"RNN_{i // network.depth}/RNN/MultiRNNCell/Cell{i % network.depth}/LSTMCell"
        yield (
            f"{cell}/W_0",
            [ours(f"lstms.{i}.from_{part}.weight").T for part in ("input", "state")],
        )
        yield f"{cell}/B", [ours(f"lstms.{i}.from_input.bias")]
        yield f"{cell}/W_P_0", [ours(f"lstms.{i}.projection.weight").T]

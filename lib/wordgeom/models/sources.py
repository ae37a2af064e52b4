"""Which model a name means, settled without loading it, and what a loaded one offers."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor

from wordgeom.errors import WordgeomError
from wordgeom.models.hub import ADAPTER, cached_file, commit_of
from wordgeom.paths import user_path
from wordgeom.text.downloads import manifest, sha256_of
from wordgeom.text.words import Span

ELMO = "elmo"
_MODEL_FILES = {".safetensors", ".bin", ".hdf5", ".h5", ".json", ".txt", ".model", ".py", ".codes"}
_TRAINING_FILES = {"optimizer.bin", "training_args.bin", "trainer_state.json"}
DECODER, BILM = "decoder", "bidirectional LSTM"  # the other kinds of model are encoders


class Encoded(NamedTuple):
    """One sentence as a model reads it."""

    text: str
    ids: tuple[int, ...]
    words: list[str]
    spans: list[Span]  # for each word, the positions in `ids` that make its vector


class Runner(Protocol):
    """What a pass over a corpus needs from a model."""

    kind: str
    depth: int  # the layers are numbered 0 to depth
    width: int
    device: torch.device
    network: torch.nn.Module
    tokenizer: Any

    def encode(
        self, sentences: list[str], segmenter: str, start_token: bool, counts: Counter[str]
    ) -> list[Encoded]:
        """Align words with pieces, and add to `counts` what was read and what was lost."""

    def piece_names(self, ids: Sequence[int]) -> list[str]: ...

    def hidden_states(
        self, batch: list[tuple[int, ...]], last: int | None = None
    ) -> Sequence[Tensor]:
        """For each layer, (sentences, positions, width), padded on the right.

        A sentence's vectors are those that it has when read alone. The model may leave out
        the layers above `last`.
        """


@dataclass(frozen=True)
class Source:
    name: str  # safe to publish: a folder goes by its last part
    location: str
    revision: str  # a commit, or a hash of the files
    local: bool = False
    elmo: bool = False
    stands_in_for: str | None = None  # in a quick build, the larger model that this one plays
    trained: bool = True
    # Looks afresh at a model that the caller holds. It may have changed, so nothing is cached.
    in_memory: Callable[[], Runner] | None = None
    base: "Source | None" = None  # for an adapter that was saved without its model
    hub_fault: str = field(default="", compare=False)  # why only the cache can be used

    @property
    def commit(self) -> str:
        """An adapter's revision goes on to name its base model's."""
        return self.revision.partition("+")[0]


class Model:
    """A model in memory, as `load_model` gives it.

    `network` and `tokenizer` are the objects themselves. `kind` is "encoder", "decoder" or the
    like, the layers are numbered 0 to `depth`, and a vector has `width` dimensions.
    """

    def __init__(self, source: Source, runner: Runner, network: torch.nn.Module, tokenizer: Any):
        self._source, self._network, self._tokenizer = source, network, tokenizer
        self.name, self.kind = source.name, runner.kind
        self.depth, self.width = runner.depth, runner.width

    @property
    def network(self) -> torch.nn.Module:
        return self._network

    @property
    def tokenizer(self) -> Any:
        return self._tokenizer

    def __repr__(self) -> str:
        return f"<Model {self.name}: {self.kind}, layers 0-{self.depth}, {self.width} dimensions>"


ModelLike = str | Path | Model | Source


def resolve(model: ModelLike, revision: str | None = None) -> Source:
    if isinstance(model, Model | Source):
        if revision:
            raise WordgeomError(f"{model.name} is already chosen; give the revision to load_model")
        return model._source if isinstance(model, Model) else model
    if isinstance(model, torch.nn.Module):
        raise WordgeomError("give a model in memory as load_model(model, tokenizer=tokenizer)")
    folder = user_path(model)
    if not str(model).strip():
        raise WordgeomError("the model's name is empty")
    if model == ELMO:
        source = Source(ELMO, ELMO, "sha256:" + manifest()["elmo/weights.hdf5"].sha256, elmo=True)
    elif folder.is_dir():
        source = _folder(folder.resolve())
    elif folder.exists():
        raise WordgeomError(f"{model} is a file; give the folder that holds the whole model")
    elif isinstance(model, Path) or model.startswith((".", "/", "~")):
        raise WordgeomError(f"there is no folder {model}")
    else:
        name, _, suffix = model.partition("@")
        return _on_hub(name, suffix or revision)
    if revision:
        raise WordgeomError(f"--revision is for models on Hugging Face, which {model} is not")
    return source


def elmo_weights_in(folder: Path) -> list[Path]:
    return sorted(folder.glob("*weights*.hdf5")) or sorted(folder.glob("*.hdf5"))


def adapters_base(settings: Path, name: str) -> Source:
    """The model that an adapter was trained on."""
    try:
        named = json.loads(settings.read_text(encoding="utf-8")).get("base_model_name_or_path")
    except (ValueError, AttributeError) as error:
        raise WordgeomError(f"the {ADAPTER} of {name} is not a JSON object") from error
    remedy = f"Set base_model_name_or_path in its {ADAPTER}."
    if not named or not isinstance(named, str):
        raise WordgeomError(f"{name} is an adapter that names no base model. {remedy}")
    folders = [f for f in (user_path(named), settings.parent / named) if f.is_dir()]
    if folders and _is_adapter_alone(folders[0]):
        raise WordgeomError(f"the base model of the adapter {name} is itself an adapter. {remedy}")
    try:
        return resolve(folders[0] if folders else named)
    except WordgeomError as error:
        raise WordgeomError(
            f"the adapter {name} needs its base_model_name_or_path, but {error}"
        ) from error


def _has_weights(folder: Path) -> bool:
    return any(any(folder.glob(name)) for name in ("model*.safetensors", "pytorch_model*.bin"))


def _is_adapter_alone(folder: Path) -> bool:
    whole = (folder / "config.json").exists() and _has_weights(folder)
    return (folder / ADAPTER).exists() and not whole


def _folder(given: Path) -> Source:
    # sentence-transformers may keep its first module, the transformer, in a folder of its own.
    modules = [] if _has_weights(given) else sorted(given.glob("0_*/config.json"))
    folder = modules[0].parent if modules else given
    base = adapters_base(folder / ADAPTER, given.name) if _is_adapter_alone(folder) else None
    elmo = not (base or (folder / "config.json").exists())
    if elmo and not elmo_weights_in(folder):
        inner = sorted(folder.glob("*/config.json")) or sorted(folder.glob(f"*/{ADAPTER}"))
        advice = "Save the model and its tokenizer there with save_pretrained()."
        if inner:
            advice = f"Give the folder of one model inside it, such as {inner[0].parent}."
        raise WordgeomError(f"{folder} holds neither config.json nor ELMo's HDF5 weights. {advice}")
    digest = hashlib.sha256(base.revision.encode() if base else b"")
    for path in sorted(folder.iterdir()):
        if path.is_file() and path.suffix in _MODEL_FILES and path.name not in _TRAINING_FILES:
            digest.update(f"{path.name}\0{sha256_of(path)}\0".encode())
    revision = f"sha256:{digest.hexdigest()}"
    return Source(given.name, str(folder), revision, local=True, elmo=elmo, base=base)


def _on_hub(name: str, revision: str | None) -> Source:
    commit, fault = commit_of(name, revision)
    source = Source(f"{name}@{revision}" if revision else name, name, commit, hub_fault=fault)
    # A repository is known to be an adapter once it has been loaded.
    if settings := cached_file(name, ADAPTER, commit):
        base = adapters_base(settings, name)
        return replace(source, revision=f"{commit}+{base.revision}", base=base)
    return source

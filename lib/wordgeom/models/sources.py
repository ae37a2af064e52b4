"""Which model a name means, settled without loading it, and what a loaded one offers."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor

from wordgeom.errors import WordgeomError, first_line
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

        The model may leave out the layers above `last`.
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


def _folder(folder: Path) -> Source:
    elmo = not (folder / "config.json").exists()
    if elmo and not elmo_weights_in(folder):
        raise WordgeomError(
            f"{folder} holds neither config.json nor ELMo's HDF5 weights. "
            "Save the model and its tokenizer there with save_pretrained()."
        )
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.is_file() and path.suffix in _MODEL_FILES and path.name not in _TRAINING_FILES:
            digest.update(f"{path.name}\0{sha256_of(path)}\0".encode())
    return Source(folder.name, str(folder), f"sha256:{digest.hexdigest()}", local=True, elmo=elmo)


def _on_hub(name: str, revision: str | None) -> Source:
    import huggingface_hub
    from huggingface_hub import errors

    try:
        commit = huggingface_hub.resolve_revision(name, revision=revision).resolved
    except errors.HFValidationError as error:
        raise WordgeomError(f"{name!r} is neither a folder nor a Hugging Face name") from error
    except errors.GatedRepoError as error:
        raise gated(name) from error
    except errors.RevisionNotFoundError as error:
        raise WordgeomError(f"{name} has no revision {revision!r}") from error
    except (errors.RepositoryNotFoundError, errors.HfHubHTTPError) as error:
        status = error.response.status_code
        if status >= 429:
            raise WordgeomError(f"Hugging Face is not answering (HTTP {status})") from error
        raise WordgeomError(
            f"{name} is not a folder here, and Hugging Face does not offer it (HTTP {status}). "
            "Check the spelling; for a private model, run `hf auth login`."
        ) from error
    except Exception as error:  # the client raises many kinds when offline
        raise WordgeomError(
            f"{name} is not a folder here, and Hugging Face cannot be reached: {first_line(error)}"
        ) from error
    return Source(f"{name}@{revision}" if revision else name, name, str(commit))


def gated(name: str) -> WordgeomError:
    return WordgeomError(
        f"{name} is gated. Accept its terms at https://huggingface.co/{name}, "
        "then run `hf auth login`."
    )

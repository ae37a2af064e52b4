"""Which model a name means, settled without loading it."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

from wordgeom.data.downloads import manifest, sha256_of
from wordgeom.errors import WordgeomError, first_line
from wordgeom.paths import user_path

ELMO = "elmo"
_MODEL_FILES = {".safetensors", ".bin", ".hdf5", ".h5", ".json", ".txt", ".model", ".py", ".codes"}
_TRAINING_FILES = {"optimizer.bin", "training_args.bin", "trainer_state.json"}


@dataclass(frozen=True)
class Source:
    name: str  # safe to publish: a folder goes by its last part
    location: str
    revision: str  # a commit, or a hash of the files
    local: bool = False
    elmo: bool = False
    stands_in_for: str | None = None  # in a quick build, the larger model that this one plays
    trained: bool = True

    def untrained(self) -> "Source":
        """The same transformer and tokenizer, with the random weights that training starts from."""
        return replace(self, name=f"{self.name}, untrained", trained=False)


def resolve(model: str | Path, revision: str | None = None) -> Source:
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

"""Talking to Hugging Face, so that a model in the cache never waits on it for long."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from wordgeom.errors import WordgeomError, first_line, notify

ADAPTER = "adapter_config.json"
_NO_CONVERSION = "DISABLE_SAFETENSORS_CONVERSION"
# In seconds. HF_HUB_ETAG_TIMEOUT, which is 10 unless it is set, applies below these.
_LONGEST_WAIT, _LONGEST_WAIT_IF_CACHED = 120, 5


def commit_of(name: str, revision: str | None) -> tuple[str, str]:
    """Return the commit, and what is wrong with the Hub if it is the cache that gave it."""
    import huggingface_hub
    from huggingface_hub import errors

    cached, faults = None, dict[str, str]()
    try:
        cached = cached_file(name, "config.json", revision) or cached_file(name, ADAPTER, revision)
        with _watching(_LONGEST_WAIT_IF_CACHED if cached else _LONGEST_WAIT, faults):
            commit = huggingface_hub.resolve_revision(name, revision=revision).resolved
    except errors.HFValidationError as error:
        raise WordgeomError(f"{name!r} is neither a folder nor a Hugging Face name") from error
    except errors.GatedRepoError as error:
        raise gated(name) from error
    except errors.RevisionNotFoundError as error:
        raise WordgeomError(f"{name} has no revision {revision!r}") from error
    except (errors.RepositoryNotFoundError, errors.HfHubHTTPError) as error:
        status = error.response.status_code
        if status < 429:
            raise WordgeomError(
                f"{name} is not a folder here, and Hugging Face does not offer it (HTTP {status}). "
                "Check the spelling; for a private model, run `hf auth login`."
            ) from error
        if cached:  # the client turns to its cache for every fault but 429
            notify(f"Hugging Face is not answering ({_refusal(status)}); using the cached {name}")
            return cached.parent.name, _refusal(status)
        raise _not_cached(name, _refusal(status)) from error
    except Exception as error:  # the client raises many kinds when offline
        cause = error.__cause__ or error
        if status := getattr(getattr(cause, "response", None), "status_code", 0):
            raise _not_cached(name, _refusal(status)) from error
        raise WordgeomError(
            f"{name} is not a folder here, and Hugging Face cannot be reached: {first_line(cause)}"
        ) from error
    return str(commit), next(iter(faults.values()), "")


def cached_file(name: str, file: str, revision: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(name, file, revision=revision)
    return Path(found) if isinstance(found, str) else None


def is_cached(name: str, commit: str) -> bool:
    """Tell whether the cache has the weights, and each other file or the fact of its absence."""
    from huggingface_hub import try_to_load_from_cache

    others = ("config.json", ADAPTER, "tokenizer_config.json", "tokenizer.json")
    weights = {"model.safetensors"}
    if index := cached_file(name, "model.safetensors.index.json", commit):
        weights = set(json.loads(index.read_text(encoding="utf-8"))["weight_map"].values())
    return all(try_to_load_from_cache(name, file, revision=commit) for file in others) and all(
        cached_file(name, file, commit) for file in weights
    )


@contextmanager
def downloading(name: str, known_fault: str) -> Iterator[None]:
    """Name the Hub's fault, if there is one.

    transformers takes a file that it could not get for an absent one, and would build another
    tokenizer.
    """
    faults: dict[str, str] = {}
    # For pickled weights, transformers would ask the Hub to convert them, in the user's name.
    before, os.environ[_NO_CONVERSION] = os.environ.get(_NO_CONVERSION), "1"
    try:
        with _watching(_LONGEST_WAIT, faults):
            yield
    except Exception as error:
        # A missing file is an OSError, or a tokenizer that cannot be built.
        lacks_file = isinstance(error, OSError) or isinstance(error.__cause__, ValueError)
        if fault := next(iter(faults.values()), known_fault if lacks_file else ""):
            raise _not_cached(name, fault) from error
        raise
    finally:
        del os.environ[_NO_CONVERSION]
        if before is not None:
            os.environ[_NO_CONVERSION] = before
    for address, fault in faults.items():
        # With pickled weights, transformers only asks whether there are safetensors too.
        if "/resolve/" in address and ".safetensors" not in address:
            raise _not_cached(name, fault)


def gated(name: str) -> WordgeomError:
    return WordgeomError(
        f"{name} is gated. Accept its terms at https://huggingface.co/{name}, "
        "then run `hf auth login`."
    )


def _refusal(status: int) -> str:
    return f"HTTP {status}" + (", too many requests" if status == 429 else "")


def _not_cached(name: str, fault: str) -> WordgeomError:
    return WordgeomError(
        f"Hugging Face is not answering ({fault}), and the cache does not hold all of {name}. "
        "Try again later."
    )


@contextmanager
def _watching(longest_wait: int, faults: dict[str, str]) -> Iterator[None]:
    """Give a timeout to requests that have none, and keep in `faults` those that end badly."""
    from huggingface_hub import constants, get_session

    seconds = min(constants.HF_HUB_ETAG_TIMEOUT, longest_wait)

    def asked(request: Any) -> None:
        limits = request.extensions.get("timeout", {})
        request.extensions["timeout"] = {step: limit or seconds for step, limit in limits.items()}
        faults[request.url.path] = "no connection, or it timed out"

    def answered(response: Any) -> None:
        faults.pop(response.request.url.path, None)
        if response.status_code >= 429:
            faults[response.request.url.path] = _refusal(response.status_code)

    hooks = get_session().event_hooks
    hooks["request"].append(asked)
    hooks["response"].append(answered)
    try:
        yield
    finally:
        hooks["request"].remove(asked)
        hooks["response"].remove(answered)

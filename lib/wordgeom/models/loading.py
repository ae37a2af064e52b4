"""From a resolved name to a model that is ready to read."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from wordgeom.errors import WordgeomError, first_line
from wordgeom.models.devices import choose_device, is_out_of_memory
from wordgeom.models.interface import Model
from wordgeom.models.placement import spreading
from wordgeom.models.sources import Source, gated
from wordgeom.options import Options


def load_model(source: Source, options: Options) -> Model:
    device, dtype = choose_device(options.device), getattr(torch, options.dtype)
    try:
        if source.elmo:
            from wordgeom.models.elmo import load_elmo

            return load_elmo(source, device, dtype)
        with _quiet_transformers():
            return _load_transformer(source, options, device, dtype)
    except WordgeomError:
        raise
    except Exception as error:  # a bad checkpoint can fail with any class
        raise _explain(source, error) from error


def _load_transformer(
    source: Source, options: Options, device: torch.device, dtype: torch.dtype
) -> Model:
    import transformers

    from wordgeom.models.transformer import Transformer

    where: dict[str, Any] = {"trust_remote_code": options.trust_remote_code}
    if not source.local:
        where["revision"] = source.revision
    config = transformers.AutoConfig.from_pretrained(source.location, **where)
    has_decoder = bool(getattr(config, "is_encoder_decoder", False))
    # This class also opens a T5 checkpoint that was saved without its decoder.
    text_encoder = type(config) in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING
    loader: Any = transformers.AutoModelForTextEncoding if text_encoder else transformers.AutoModel
    if source.trained:
        whole, report = loader.from_pretrained(
            source.location,
            config=config,
            dtype=dtype,
            use_safetensors=None if options.allow_pickle else True,
            output_loading_info=True,
            **spreading(options, device, source.revision),
            **where,
        )
    else:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(options.seed)
            whole = loader.from_config(
                config, dtype=dtype, trust_remote_code=options.trust_remote_code
            )
        report = {"missing_keys": []}
    network = whole.get_encoder() if getattr(whole.config, "is_encoder_decoder", False) else whole
    if network.main_input_name != "input_ids":
        raise WordgeomError(
            f"{source.name} is not a text model: it reads {network.main_input_name}"
        )
    _require_weights(source, whole, network, set(report["missing_keys"]))
    tokenizer = transformers.AutoTokenizer.from_pretrained(source.location, **where)
    _require_tokenizer(source, tokenizer)
    _fuse_activations(network)
    if not (options.device_map and source.trained):
        network.to(device)
    return Transformer(network.eval(), tokenizer, has_decoder, device)


def _fuse_activations(network: torch.nn.Module) -> None:
    """transformers spells this GELU out in eight passes over memory, and torch needs one."""
    from transformers.activations import NewGELUActivation

    for name, module in list(network.named_modules()):
        if type(module) is NewGELUActivation:
            network.set_submodule(name, torch.nn.GELU(approximate="tanh"))


def _require_weights(source: Source, whole: Any, used: Any, missing: set[str]) -> None:
    """transformers fills missing weights with random ones, which would be measured silently."""
    needed = set(map(id, used.parameters()))
    random = [
        name
        for name, weight in whole.named_parameters()
        if name in missing and id(weight) in needed and "pooler" not in name
    ]
    if random:
        raise WordgeomError(
            f"{source.name} lacks {len(random)} of the weights that its config.json calls for, "
            f"such as {random[0]}"
        )


def _require_tokenizer(source: Source, tokenizer: Any) -> None:
    # Without its files, a tokenizer is built from the special tokens alone.
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise WordgeomError(
            f"{source.name} has no tokenizer. Save one beside it with tokenizer.save_pretrained()."
        )
    if not tokenizer.is_fast:
        raise WordgeomError(
            f"the tokenizer of {source.name} cannot say which characters a piece covers; "
            "it needs a tokenizer.json"
        )


def _explain(source: Source, error: Exception) -> WordgeomError:
    message = str(error)
    if "gated repo" in message:
        return gated(source.location)
    if "trust_remote_code" in message:
        return WordgeomError(
            f"{source.name} needs to run its own code. If you trust it, add --trust-remote-code."
        )
    if isinstance(error, OSError) and "model.safetensors" in message:
        return WordgeomError(
            f"{source.name} has no safetensors weights. If it has pickled ones "
            "(pytorch_model.bin) and you trust them, add --allow-pickle."
        )
    if is_out_of_memory(error):
        return WordgeomError(
            f"{source.name} does not fit in the device's memory; try --dtype bfloat16 or "
            "--device-map auto"
        )
    if "ignore_mismatched_sizes" in message:
        return WordgeomError(f"the weights of {source.name} do not fit its config.json")
    return WordgeomError(f"cannot load {source.name} as a text model: {first_line(error)}")


@contextmanager
def _quiet_transformers() -> Iterator[None]:
    """Its report of unused prediction heads looks like an error and is none."""
    from transformers.utils import logging

    level = logging.get_verbosity()
    logging.set_verbosity(logging.log_levels["critical"])
    hook = logging.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True}))
    try:
        yield
    finally:
        logging.set_verbosity(level)
        logging.set_tqdm_hook(hook)

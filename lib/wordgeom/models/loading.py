"""From a name, a folder or a network in memory to a model that is ready to read."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from wordgeom.errors import WordgeomError, first_line, notify
from wordgeom.models.adapters import require_changed_layers
from wordgeom.models.checkpoints import read_checkpoint, require_tokenizer, text_network
from wordgeom.models.devices import choose_device, is_out_of_memory, same_random_state
from wordgeom.models.elmo import BiLm, Elmo, load_elmo
from wordgeom.models.hub import gated
from wordgeom.models.reading import LOWER_CASED
from wordgeom.models.sources import Model, ModelLike, Runner, Source, resolve
from wordgeom.models.transformer import ENCODER_OF_BOTH, CallersTransformer, Transformer
from wordgeom.options import Options

_IN_MEMORY = "in memory"  # in place of a revision


def load_model(
    model: ModelLike | torch.nn.Module,
    *,
    tokenizer: Any = None,
    name: str | None = None,
    untrained: bool = False,
    **options: Any,
) -> Model:
    """Load a Hugging Face name, a folder or "elmo", or take a transformer that is in memory.

    One in memory needs its `tokenizer`. It may have a head, be in training mode, be wrapped by
    PEFT or `torch.compile`, and sit on any device. It runs there, in its own precision, and is
    left exactly as it was. Each later call sees its weights as they are then, so results of a
    `Model` are never cached; those of a name or a folder are.

    `name` labels its results. `untrained` gives the architecture of a name or a folder, with the
    random weights that training starts from.
    `options` are `revision`, `device`, `dtype`, `device_map`, `max_memory`, `seed`,
    `trust_remote_code` and `allow_pickle`.
    """
    chosen = Options.of(options)
    if unused := options.keys() - ({*chosen.group("model"), "dtype", "seed"} - {"batch_tokens"}):
        raise WordgeomError(
            f"give {min(unused)} to the call that reads the text, not to load_model"
        )
    if isinstance(model, Model):
        name, tokenizer = name or model.name, model.tokenizer if tokenizer is None else tokenizer
        model = model.network
    if isinstance(model, torch.nn.Module):
        known_as = Path(getattr(model, "name_or_path", "")).name or type(model).__name__
        look = partial(_callers_runner, model, tokenizer)
        source = Source(known_as, "", _IN_MEMORY, elmo=isinstance(model, BiLm), in_memory=look)
    else:
        source = resolve(model, chosen.revision)
    if untrained and (source.in_memory or source.elmo):
        raise WordgeomError("untrained=True is for a transformer's name or folder")
    if untrained:
        source = replace(source, name=f"{source.name}, untrained", trained=False)
    source = replace(source, name=name or source.name)
    runner = open_model(source, chosen, tokenizer)
    if isinstance(runner, Transformer) and runner.loses_capitals:
        notify(f"{source.name}: {LOWER_CASED}")
    if isinstance(model, torch.nn.Module):
        return Model(source, runner, model, tokenizer)
    look = partial(_runner_of, runner.network, runner.tokenizer, runner.kind == ENCODER_OF_BOTH)
    return Model(replace(source, in_memory=look), runner, runner.network, runner.tokenizer)


def open_model(source: Source, options: Options, tokenizer: Any = None) -> Runner:
    try:
        with _quiet_transformers(), same_random_state():  # a new layer draws its first weights
            if source.in_memory:
                return _as_it_is(source.name, source.in_memory(), options)
            device, dtype = choose_device(options.device), getattr(torch, options.dtype)
            if source.elmo:
                return load_elmo(source, device, dtype)
            return _load_transformer(source, options, device, tokenizer)
    except WordgeomError:
        raise
    except Exception as error:  # a bad checkpoint can fail with any class
        raise _explain(source, error) from error


def dtype_of(model: Runner) -> str:
    dtypes = (weight.dtype for weight in model.network.parameters() if weight.is_floating_point())
    return str(next(dtypes)).removeprefix("torch.")


def _as_it_is(name: str, model: Runner, options: Options) -> Runner:
    asked = model.device if options.device == "auto" else choose_device(options.device)
    moved = asked.type != model.device.type or asked.index not in (None, model.device.index)
    if moved or options.device_map or options.dtype not in (Options.dtype, dtype_of(model)):
        raise WordgeomError(
            f"{name} is in memory, and runs as it is: on {model.device}, in {dtype_of(model)}. "
            "Move it yourself, or leave out device, device_map and dtype."
        )
    return model


def _callers_runner(model: Any, tokenizer: Any) -> Runner:
    if isinstance(model, BiLm):
        return _runner_of(model, None, False)
    whole = _transformer_inside(model).base_model
    name, has_decoder = type(whole).__name__, getattr(whole.config, "is_encoder_decoder", False)
    network = text_network(name, whole)
    if not hasattr(tokenizer, "is_fast"):
        raise WordgeomError(
            "a model in memory needs its tokenizer, as AutoTokenizer.from_pretrained gives it: "
            "load_model(model, tokenizer=tokenizer)"
        )
    require_tokenizer(name, tokenizer)
    return _runner_of(network, tokenizer, has_decoder)


def _runner_of(network: torch.nn.Module, tokenizer: Any, has_decoder: bool) -> Runner:
    if isinstance(network, BiLm):
        return Elmo(network)
    # Weights that accelerate keeps on disk claim the meta device.
    devices = (weight.device for weight in network.parameters() if not weight.is_meta)
    device = next(devices, torch.device("cpu"))
    # Encoding changes a tokenizer's padding and truncation.
    return CallersTransformer(network, deepcopy(tokenizer), has_decoder, device)


def _transformer_inside(model: torch.nn.Module) -> Any:
    """Under any wrapper: PEFT's, torch.compile's, DistributedDataParallel or the caller's own."""
    from transformers import PreTrainedModel

    def outermost(module: torch.nn.Module) -> list[torch.nn.Module]:
        require_changed_layers(getattr(module, "active_peft_config", None))
        if isinstance(module, PreTrainedModel):
            return [module]
        return [found for child in module.children() for found in outermost(child)]

    found = list(dict.fromkeys(outermost(model)))
    if len(found) != 1:
        raise WordgeomError(
            f"{type(model).__name__} holds {len(found)} models of the transformers library; "
            "give load_model exactly one"
        )
    return found[0]


def _load_transformer(
    source: Source, options: Options, device: torch.device, tokenizer: Any
) -> Runner:
    network, has_decoder, tokenizer = read_checkpoint(source, options, device, tokenizer)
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

"""From a name, a folder or a network in memory to a model that is ready to read."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from wordgeom.errors import WordgeomError, first_line
from wordgeom.models.devices import choose_device, is_out_of_memory, same_random_state
from wordgeom.models.elmo import BiLm, Elmo, load_elmo
from wordgeom.models.sources import Model, ModelLike, Runner, Source, gated, resolve
from wordgeom.models.transformer import ENCODER_OF_BOTH, CallersTransformer, Transformer
from wordgeom.options import Options
from wordgeom.paths import cache_folder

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
    if isinstance(model, torch.nn.Module):
        return Model(source, runner, model, tokenizer)
    look = partial(_callers_runner, runner.network, runner.tokenizer, runner.kind)
    return Model(replace(source, in_memory=look), runner, runner.network, runner.tokenizer)


def open_model(source: Source, options: Options, tokenizer: Any = None) -> Runner:
    try:
        with _quiet_transformers(), same_random_state():  # a new layer draws its first weights
            if source.in_memory:
                return _as_it_is(source.name, source.in_memory(), options)
            device, dtype = choose_device(options.device), getattr(torch, options.dtype)
            if source.elmo:
                return load_elmo(source, device, dtype)
            return _load_transformer(source, options, device, dtype, tokenizer)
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


def _callers_runner(model: Any, tokenizer: Any, kind: str = "") -> Runner:
    if isinstance(model, BiLm):
        return Elmo(model)
    whole = _transformer_inside(model).base_model
    name, has_decoder = type(whole).__name__, getattr(whole.config, "is_encoder_decoder", False)
    network = whole.get_encoder() if has_decoder else whole
    _require_text_model(name, network)
    if not hasattr(tokenizer, "is_fast"):
        raise WordgeomError(
            "a model in memory needs its tokenizer, as AutoTokenizer.from_pretrained gives it: "
            "load_model(model, tokenizer=tokenizer)"
        )
    _require_tokenizer(name, tokenizer)
    # Weights that accelerate keeps on disk claim the meta device.
    devices = (weight.device for weight in network.parameters() if not weight.is_meta)
    device = next(devices, torch.device("cpu"))
    # Encoding changes a tokenizer's padding and truncation.
    has_decoder = has_decoder or kind == ENCODER_OF_BOTH
    return CallersTransformer(network, deepcopy(tokenizer), has_decoder, device)


def _transformer_inside(model: torch.nn.Module) -> Any:
    """Under any wrapper: PEFT's, torch.compile's, DistributedDataParallel or the caller's own."""
    from transformers import PreTrainedModel

    def outermost(module: torch.nn.Module) -> list[torch.nn.Module]:
        if getattr(getattr(module, "active_peft_config", None), "is_prompt_learning", False):
            raise WordgeomError(
                "this adapter adds learnt prompts to the input and changes no layer, so the "
                "vectors would be the base model's. Adapters such as LoRA can be measured."
            )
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
    source: Source, options: Options, device: torch.device, dtype: torch.dtype, tokenizer: Any
) -> Runner:
    import transformers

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
            **_device_map_arguments(options, device, source.revision),
            **where,
        )
    else:
        torch.default_generator.manual_seed(options.seed)
        whole = loader.from_config(config, dtype=dtype, trust_remote_code=options.trust_remote_code)
        report = {"missing_keys": []}
    network = whole.get_encoder() if getattr(whole.config, "is_encoder_decoder", False) else whole
    _require_text_model(source.name, network)
    _require_weights(source, whole, network, set(report["missing_keys"]))
    if tokenizer is None:
        tokenizer = transformers.AutoTokenizer.from_pretrained(source.location, **where)
    _require_tokenizer(source.name, tokenizer)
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


def _require_text_model(name: str, network: Any) -> None:
    if network.main_input_name != "input_ids":
        raise WordgeomError(f"{name} is not a text model: it reads {network.main_input_name}")


def _require_tokenizer(name: str, tokenizer: Any) -> None:
    # Without its files, a tokenizer is built from the special tokens alone.
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise WordgeomError(
            f"{name} has no tokenizer. Save one beside it with tokenizer.save_pretrained()."
        )
    if not tokenizer.is_fast:
        raise WordgeomError(
            f"the tokenizer of {name} cannot say which characters a piece covers; "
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


def _device_map_arguments(options: Options, device: torch.device, revision: str) -> dict[str, Any]:
    """The arguments of `from_pretrained`. What fits on no device is read from disk as needed."""
    if not options.device_map:
        return {}
    from accelerate.utils import get_max_memory

    limits, offered = options.memory_limits(), get_max_memory()
    if device.type == "cpu":
        offered = {"cpu": offered.get("cpu", offered.get("mps"))}
    if unknown := limits.keys() - offered.keys():
        raise WordgeomError(
            f"--max-memory names the device {unknown.pop()}, and this run has only "
            f"{', '.join(map(str, offered))}"
        )
    if device.type == "cuda":  # the sums and the batches need room too
        offered[device.index or 0] //= 2
    return {
        "device_map": options.device_map,
        "max_memory": offered | limits,
        "offload_folder": cache_folder("offloaded") / revision[-32:],
    }

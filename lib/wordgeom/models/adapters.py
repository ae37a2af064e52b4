"""Attaching a saved PEFT adapter to its base model, with every weight accounted for."""

import warnings
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from wordgeom.errors import WordgeomError, flag

_SAVED = "base_model.model."  # how PEFT starts each weight's name


def require_changed_layers(settings: Any) -> None:
    if getattr(settings, "is_prompt_learning", False):
        raise WordgeomError(
            "this adapter adds learnt prompts to the input and changes no layer, so the "
            "vectors would be the base model's. Adapters such as LoRA can be measured."
        )
    if getattr(settings, "alora_invocation_tokens", None):
        raise WordgeomError(
            "an activated LoRA acts only inside PEFT's own forward pass. Give load_model a "
            "function that calls the PEFT model and returns its hidden states."
        )


class _Headless(torch.nn.Module):
    """Holds a network under the name that it has in a model with a head."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.base_model_prefix = network.base_model_prefix
        self.add_module(self.base_model_prefix, network)
        self.config, self.get_input_embeddings = network.config, network.get_input_embeddings


def attach_adapter(name: str, network: Any, folder: Path) -> None:
    """Put an adapter's layers into a network without a head. It may have been trained with one.

    It is not merged, since merging gives other vectors where weights are shared or quantized.
    """
    import peft

    settings: Any = peft.PeftConfig.from_pretrained(str(folder))
    require_changed_layers(settings)
    if any(weight.is_meta for weight in network.parameters()):
        raise WordgeomError(
            f"the adapter {name} cannot be added to weights that {flag('device_map')} has "
            f"offloaded. Raise {flag('max_memory')}, or save the merged model with "
            "merge_and_unload()."
        )
    saved = peft.load_peft_weights(str(folder), device="cpu")
    holder, inside = network, _SAVED
    prefix = network.base_model_prefix
    if any(key.startswith(f"{_SAVED}{prefix}.") for key in saved):
        # Its weights and targets are named as in a model with a head.
        holder, inside = _Headless(network), f"{_SAVED}{prefix}."
    parts = tuple(f"{inside}{part}." for part, _ in network.named_children())
    weights = {key: weight for key, weight in saved.items() if key.startswith(parts)}
    if not weights:
        raise WordgeomError(
            f"no weight of the adapter {name} belongs to a layer of {type(network).__name__}; "
            f"its first is {min(saved, default='missing')}"
        )
    # Some belong to no layer, such as the projections that all of VeRA's layers share.
    weights |= {key: weight for key, weight in saved.items() if not key.startswith(_SAVED)}
    _grow_vocabulary(network, inside, weights)
    settings.task_type = None
    with warnings.catch_warnings(action="ignore"):  # of the head, which is absent
        adapted = peft.PeftModel(holder, settings)
        called_for = peft.get_peft_model_state_dict(adapted, save_embedding_layers=False)
        try:
            report: Any = peft.set_peft_model_state_dict(adapted, dict(weights))
        except RuntimeError as error:
            raise WordgeomError(
                f"the adapter {name} does not fit its base model's sizes"
            ) from error
        if unused := report.unexpected_keys:
            raise WordgeomError(f"the base model of {name} has no place for {unused[0]}")
        # A model with a head often has no pooler, whose layer the adapter's targets may match.
        if missing := [key for key in called_for if key not in weights and "pooler" not in key]:
            raise WordgeomError(f"the adapter {name} lacks weights, such as {missing[0]}")


def _grow_vocabulary(network: Any, inside: str, weights: dict[str, Tensor]) -> None:
    """Make room for added tokens, where the adapter holds the whole table of embeddings."""
    table = network.get_input_embeddings()
    path = next(name for name, module in network.named_modules() if module is table)
    for key in (f"{inside}{path}.weight", f"{inside}{path}.base_layer.weight"):
        if key in weights and len(weights[key]) != len(table.weight):
            network.resize_token_embeddings(len(weights[key]), mean_resizing=False)

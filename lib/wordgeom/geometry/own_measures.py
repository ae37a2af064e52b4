"""What a caller adds to the columns of a measurement."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor

from wordgeom.errors import WordgeomError, first_line
from wordgeom.metrics.tensors import summing_device
from wordgeom.models.devices import same_random_state

Measures = Mapping[str, Callable[[Tensor], Any]]


@dataclass(frozen=True)
class OwnMeasures:
    standardised: bool = False
    of_words: dict[str, Callable[[Tensor], Tensor]] = field(default_factory=dict)
    of_layers: dict[str, Callable[[Tensor], Tensor]] = field(default_factory=dict)

    @classmethod
    def taken_from(cls, options: dict[str, Any], built_in: Collection[str]) -> "OwnMeasures":
        """Removes its three options from these."""
        standardised = options.pop("standardised", False)
        if type(standardised) is not bool:
            raise WordgeomError(f"standardised is True or False, not {standardised!r}")
        taken = set(built_in)
        found: list[dict[str, Callable[[Tensor], Tensor]]] = []
        for kind, ends in ("word_measures", ("", "_low", "_high")), ("layer_measures", ("",)):
            given = options.pop(kind, None)
            given = {} if given is None else given
            if not isinstance(given, Mapping) or not all(map(callable, given.values())):
                raise WordgeomError(f"{kind} is a dictionary from a column's name to a function")
            for name in given:
                if not isinstance(name, str) or not name[:1].isalpha():
                    raise WordgeomError(f"a measure's name starts with a letter, unlike {name!r}")
                if clash := taken & {name + end for end in ends}:
                    raise WordgeomError(
                        f"there is already a column {min(clash)!r}; rename your measure"
                    )
                taken |= {name + end for end in ends}
            found.append({name: partial(_checked, name, given[name]) for name in given})
        return cls(standardised, *found)

    @property
    def has_functions(self) -> bool:
        """A function may read anything, so its results are never cached."""
        return bool(self.of_words or self.of_layers)

    def try_out(self, contexts: int, layers: int, width: int, device: torch.device) -> None:
        """On random vectors, so that a mistake shows before the long pass."""
        seeded = torch.Generator().manual_seed(0)
        for measures, n in (self.of_words, contexts), (self.of_layers, width + 200):
            for measure in measures.values():
                noise = torch.randn(n, layers, width, generator=seeded)
                measure(noise.to(summing_device(device)))


def _checked(name: str, function: Callable[[Tensor], Any], vectors: Tensor) -> Tensor:
    given = f"vectors of shape {tuple(vectors.shape)}"
    try:
        with same_random_state():  # it gets a copy, which it may change
            found = function(vectors.clone(memory_format=torch.contiguous_format))
    except Exception as error:  # the caller's own code can fail with any class
        cause = f"{type(error).__name__}: {first_line(error)}"
        raise WordgeomError(f"the measure {name!r} fails on {given}, with {cause}") from error
    try:
        values = found.cpu() if isinstance(found, Tensor) else found
        values = torch.as_tensor(values, dtype=torch.float64).detach()
        shape = f"the shape {tuple(values.shape)}"
    except (TypeError, ValueError, RuntimeError):
        values, shape = torch.empty(0), f"a {type(found).__name__}"
    if values.shape != vectors.shape[1:2]:
        raise WordgeomError(
            f"the measure {name!r} gives {shape} for {given}; it must give one number for each "
            f"layer, as {tuple(vectors.shape[1:2])}"
        )
    return values

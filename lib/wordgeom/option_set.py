"""A dataclass of options, checked alike for the command line, Python and notebooks."""

import difflib
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

from wordgeom.errors import WordgeomError


def option(default: Any, text: str, *, group: str, **details: Any) -> Any:
    kind = details.pop("kind", type(default))
    return field(default=default, metadata={"help": text, "group": group, "kind": kind, **details})


@dataclass(frozen=True)
class OptionSet:
    def __post_init__(self) -> None:
        for declared in fields(self):
            value = getattr(self, declared.name)
            if value is not None or declared.default is not None:
                _check(declared.name, value, declared.metadata)

    @classmethod
    def of(cls, given: Mapping[str, Any], also: Sequence[str] = ()) -> Self:
        """`also` names the caller's other options, which a misspelling may have meant."""
        known = [declared.name for declared in fields(cls)]
        for name in given:
            if name not in known:
                hint = suggestion(name, [*known, *also])
                raise WordgeomError(f"there is no option {name!r}{hint}")
        values = dict(given)
        if isinstance(values.get("layers"), list | tuple | range):
            values["layers"] = ",".join(map(str, values["layers"]))
        for name in ("layers", "column", "score_column"):
            if type(values.get(name)) is int:
                values[name] = str(values[name])
        return cls(**values)

    def group(self, name: str) -> dict[str, Any]:
        values = asdict(self)
        return {f.name: values[f.name] for f in fields(self) if f.metadata["group"] == name}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def suggestion(name: str, known: list[str]) -> str:
    close = difflib.get_close_matches(str(name), known, n=1)
    return f"; did you mean {close[0]!r}?" if close else f"; choose from {', '.join(known)}"


def _check(name: str, value: Any, rules: Mapping[str, Any]) -> None:
    kind = rules["kind"]
    if type(value) not in ((int, float) if kind is float else (kind,)):
        raise WordgeomError(f"{flag(name)} takes a value of type {kind.__name__}, not {value!r}")
    if "choices" in rules and value not in rules["choices"]:
        raise WordgeomError(f"{flag(name)} is one of {', '.join(rules['choices'])}, not {value!r}")
    if "least" in rules and not rules["least"] <= value < math.inf:
        raise WordgeomError(f"{flag(name)} must be at least {rules['least']}, not {value}")
    if "most" in rules and value > rules["most"]:
        raise WordgeomError(f"{flag(name)} must be at most {rules['most']}, not {value}")

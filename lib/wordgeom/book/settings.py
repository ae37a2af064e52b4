"""A notebook's parameters, and what a build tells its notebooks through the environment."""

import ast
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from wordgeom.errors import WordgeomError
from wordgeom.option_set import suggestion
from wordgeom.options import Options

# The folder that a chapter measures into. Without it, a chapter only reads the stored results.
MEASURE_INTO = "WORDGEOM_MEASURE_INTO"
# The folder that collects figures and tables for download.
FILES = "WORDGEOM_FILES"

_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True)
class Parameters:
    models: list[str]
    corpus: str
    quick: bool
    options: dict[str, Any]

    @classmethod
    def of(cls, models: Any, corpus: Any, quick: Any, options: Any) -> "Parameters":
        """`papermill -p` hands over lists and `false` as strings, and `007` as a number."""
        if isinstance(models, str) and models.startswith("[") and not Path(models).exists():
            models = _parsed("models", models, yaml.BaseLoader)
        if isinstance(options, str):
            options = _parsed("options", options, yaml.SafeLoader)
        models = list(models) if isinstance(models, list | tuple) else [models] if models else []
        for name, value in [("corpus", corpus), *(("models", model) for model in models)]:
            if not isinstance(value, str | os.PathLike):
                raise WordgeomError(
                    f"{name} takes a name or a path, not {value!r}; with papermill, use -r {name}"
                )
        if str(quick).lower() not in _TRUTH:
            raise WordgeomError(f"quick is true or false, not {quick!r}")
        if not isinstance(options or {}, Mapping):
            raise WordgeomError(
                f"options is a dictionary such as {{pooling: first}}, not {options!r}"
            )
        checked = Options.of(options or {})
        options = {name: getattr(checked, name) for name in options or {}}
        names = list(dict.fromkeys(map(_as_text, models)))
        return cls(names, _as_text(corpus), _TRUTH[str(quick).lower()], options)

    @property
    def has_own_run(self) -> bool:
        return bool(self.models or self.options) or self.corpus != "sts"


def require_known(given: list[str], known: list[str]) -> None:
    for name in given:
        if name not in known:
            raise WordgeomError(f"there is no parameter {name!r}{suggestion(name, known)}")


def injected_names(history: list[str]) -> list[str]:
    """What papermill assigned. It only warns of a name that the notebook does not have."""
    cells = [ast.parse(source) for source in history if source.startswith("# Parameters\n")]
    assigned = (line for cell in cells for line in cell.body if isinstance(line, ast.Assign))
    return [ast.unparse(line.targets[0]) for line in assigned]


def _as_text(name: str | os.PathLike[str]) -> str:
    """A Path stays a path even if it is spelt like a named corpus or model."""
    return name if isinstance(name, str) else str(Path(name).expanduser().absolute())


def _parsed(name: str, text: str, loader: Any) -> Any:
    try:
        return yaml.load(text, Loader=loader)
    except yaml.YAMLError as error:
        raise WordgeomError(f"cannot read the parameter {name} from {text!r}") from error

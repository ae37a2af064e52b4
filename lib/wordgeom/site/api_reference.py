"""The manual's reference pages, from the docstrings of the public names."""

import inspect
import re
from collections.abc import Callable, Iterator
from importlib import import_module
from types import ModuleType
from typing import Any

_MARK = re.compile(r"<!-- The build puts the reference of (\S+) here\. -->")


def with_references(markdown: str) -> str:
    """Put each reference in its place. A substitution cannot hold headings."""
    return _MARK.sub(lambda mark: api_reference(mark[1]), markdown)


def api_reference(module_name: str) -> str:
    module, parts = import_module(module_name), []
    for name in sorted(module.__all__, key=str.lower):
        value = getattr(module, name)
        if isinstance(value, ModuleType):
            names = ", ".join(f"`{inner}`" for inner in value.__all__)
            about = _docstring(value).partition("\n\n")[0]
            parts += [f"### `{name}`", about, f"It offers {names}."]
        elif inspect.isfunction(value):
            parts += [f"### `{name}`", *_function(name, value)]
        elif isinstance(value, dict):
            parts += [f"### `{name}`", f"`{value}`"]
        elif not isinstance(value, str | tuple):
            parts += [f"### `{name}`", *_class(name, value)]
    return "\n\n".join(filter(None, parts))


def _class(name: str, value: Any) -> Iterator[str]:
    kind = value if isinstance(value, type) else type(value)
    instance = re.sub(r"\B(?=[A-Z])", "_", kind.__name__).lower()
    yield _docstring(kind)
    if inspect.isfunction(start := vars(kind).get("__init__")) and start.__doc__:
        yield from _function(name, start)
    for member, found in vars(kind).items():
        if member.startswith("_") or not getattr(found, "__doc__", None):
            continue
        if isinstance(found, property):
            yield f"`{instance}.{member}`: {_docstring(found)}"
        elif isinstance(found, classmethod):
            yield from _function(f"{kind.__name__}.{member}", found.__func__)
        elif inspect.isfunction(found):
            yield from _function(f"{instance}.{member}", found)


def _function(name: str, function: Callable[..., Any]) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    shown = inspect.Signature([p for p in parameters if p.name not in ("self", "cls")])
    # Types go by their own names, without the private modules that define them.
    call = re.sub(r"\b(?:wordgeom|collections|typing|pathlib)[a-z_.\d]*\.(?=[A-Z])", "", str(shown))
    call = f"{name}{call}".replace("'", '"')
    if len(call) > 80:  # a parameter to a line
        inside = re.sub(r"(?<=,) (?=\*|\w+[:=])", "\n    ", call[len(name) + 1 : -1])
        call = f"{name}(\n    {inside},\n)"
    return [f"```python\n{call}\n```", _docstring(function)]


def _docstring(value: object) -> str:
    return inspect.cleandoc(value.__doc__ or "")

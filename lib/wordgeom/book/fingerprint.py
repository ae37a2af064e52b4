"""A checksum of a notebook's function: its code, and all of the notebook that it reads.

Comments, docstrings and formatting do not count, and nor does the version of Python. A library's
own functions count by name alone, since a result's inputs hold the library's versions.
"""

import ast
import dis
import hashlib
import linecache
import pickle
import sys
from collections.abc import Iterator, Mapping, Set
from functools import partial
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
import torch

from wordgeom.results import Result

_PLAIN = (bool, int, float, complex, str, bytes, range, slice, PurePath, type(None), type(...))
_LAYOUT = {"ctx", "kind", "type_comment"}  # fields of a syntax tree that change no behaviour


class UnknownCodeError(Exception):
    """The source of a function cannot be had, or a value cannot be compared with an earlier one."""


def fingerprint(value: object) -> str:
    return hashlib.sha256(repr(_described(value, [])).encode()).hexdigest()[:32]


def _described(value: Any, inside: list[int]) -> object:
    """Nested lists of plain values. `inside` holds what is being described, to end a recursion."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, _PLAIN):
        return value
    if id(value) in inside:
        return "itself"
    describe = partial(_described, inside=[*inside, id(value)])
    if isinstance(value, list | tuple):
        return list(map(describe, value))
    if isinstance(value, Set):
        return sorted(repr(describe(item)) for item in value)
    if isinstance(value, Mapping):
        return describe(list(value.items()))
    if isinstance(value, Result):
        return describe(value.tables)
    if isinstance(value, pd.DataFrame | pd.Series):
        return value.to_csv(lineterminator="\n")
    if isinstance(value, np.ndarray | torch.Tensor):
        return describe(value.tolist())
    if isinstance(value, partial):
        return describe([value.func, value.args, value.keywords])
    if isinstance(value, MethodType):
        return describe([value.__func__, value.__self__])
    if isinstance(value, ModuleType):
        file = None if _is_library(value.__name__) else getattr(value, "__file__", None)
        return _tree(_parsed(file)) if file else value.__name__.rpartition(".")[2]
    if isinstance(value, FunctionType) and not _is_library(value.__globals__.get("__name__")):
        defaults = value.__defaults__, value.__kwdefaults__
        return [_source(value), describe(defaults), describe(dict(_read_by(value)))]
    if isinstance(value, type) and not _is_library(value.__module__):
        own = {k: v for k, v in vars(value).items() if isinstance(v, FunctionType) or k[0] != "_"}
        return describe([value.__bases__, own])
    if isinstance(value, property):
        return describe(value.fget)
    wrapped = getattr(value, "__wrapped__", None)  # such as by functools.cache
    if wrapped is not None:
        return describe(wrapped)
    if callable(value) and hasattr(value, "__name__"):
        return value.__name__
    if not _is_library(type(value).__module__):
        return describe([type(value), getattr(value, "__dict__", None)])
    try:
        return hashlib.sha256(pickle.dumps(value, protocol=5)).hexdigest()
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise UnknownCodeError(f"it reads a {type(value).__name__}") from error


def _is_library(module: str | None) -> bool:
    top = (module or "__main__").partition(".")[0]
    folders = PurePath(getattr(sys.modules.get(top), "__file__", None) or "").parts
    installed = not {"site-packages", "dist-packages"}.isdisjoint(folders)
    return top != "__main__" and (top == "wordgeom" or top in sys.stdlib_module_names or installed)


def _read_by(function: FunctionType) -> Iterator[tuple[str, object]]:
    """The globals and the enclosing variables that it uses."""
    for name in sorted(set(_global_names(function.__code__))):
        if name in function.__globals__:
            yield name, function.__globals__[name]
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        yield name, cell.cell_contents


def _global_names(code: CodeType) -> Iterator[str]:
    steps = dis.get_instructions(code)
    yield from (step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _global_names(inner)


def _source(function: FunctionType) -> object:
    code = function.__code__
    found: list[ast.AST] = []
    last = max((line or 0, column or 0) for line, _, column, _ in code.co_positions())
    for node in ast.walk(_parsed(code.co_filename)):
        if isinstance(node, ast.FunctionDef):
            first = min([node.lineno, *(part.lineno for part in node.decorator_list)])
            found += [node] * ((first, node.name) == (code.co_firstlineno, code.co_name))
        elif isinstance(node, ast.Lambda) and code.co_name == "<lambda>":
            # Several may share a line.
            span = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
            found += [node] * (node.lineno == code.co_firstlineno and span[0] <= last < span[1])
    if not found:
        raise UnknownCodeError(f"the source of {function.__name__} cannot be read")
    return _tree(found)


def _parsed(file: str) -> ast.Module:
    """IPython keeps each cell's source in linecache."""
    linecache.checkcache(file)
    source = "".join(linecache.getlines(file))
    return ast.parse(source)


def _tree(node: object) -> object:
    """`ast.dump` differs between versions of Python, which add fields that are mostly empty."""
    if isinstance(node, list):
        return [_tree(item) for item in node if not _says_nothing(item)]
    if isinstance(node, ast.Constant):
        return [repr(node.value)]
    if isinstance(node, ast.JoinedStr):
        return ["f", *(_tree(part) for part in node.values if getattr(part, "value", 0) != "")]
    if isinstance(node, ast.AST):
        fields = ((name, v) for name, v in ast.iter_fields(node) if name not in _LAYOUT)
        return [type(node).__name__, *((k, _tree(v)) for k, v in fields if v not in (None, []))]
    return node


def _says_nothing(node: object) -> bool:
    """A docstring."""
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)

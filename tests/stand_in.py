"""A second device for a machine that has none.

    with stand_in("cuda") as device:
        found = wordgeom.measure(model, corpus)   # `auto` now chooses it
    assert device.calls["embedding_bag"]

Its tensors lie in the CPU's memory and hold real numbers, but they say that they are on the device,
and torch refuses what it would refuse there. It knows nothing of a real device's kernels or speed.
"""

from collections import Counter
from contextlib import contextmanager
from unittest.mock import patch

import torch
from torch import Tensor
from torch.autograd.function import BackwardCFunction
from torch.overrides import TorchFunctionMode

CPU = torch.device("cpu")
# These read only the shape or the type of their other tensor, or copy from it.
ACROSS_DEVICES = {
    "copy_",
    "view_as",
    "expand_as",
    "reshape_as",
    "_has_compatible_shallow_copy_type",
}
CONVERSIONS = {"to", "cpu", "cuda", "type_as", "as_tensor", "asarray"}


class WrongDeviceError(AssertionError):
    """Not a RuntimeError, which the library would catch and put in other words."""


@contextmanager
def stand_in(kind="cuda", free_memory=10**12):
    """`kind` is "cuda", or "mps", which has no float64. `free_memory` is in bytes."""
    device, backward = StandIn(kind), BackwardCFunction.apply

    def checked_backward(context, *gradients):
        """torch computes gradients out of a mode's sight, and so calls our own backward passes."""
        if any(map(is_on_device, _tensors(context.saved_tensors))):
            _mark(gradients)
        with device:
            return backward(context, *gradients)

    with (
        patch("torch.cuda.is_available", lambda: kind == "cuda"),
        patch("torch.cuda.is_current_stream_capturing", lambda: False),
        patch("torch.cuda.mem_get_info", lambda _: (free_memory, free_memory)),
        patch("torch.cuda.memory_reserved", lambda _: 0),
        patch("torch.cuda.memory_allocated", lambda _: 0),
        patch("torch.backends.mps.is_available", lambda: kind == "mps"),
        patch.object(BackwardCFunction, "apply", checked_backward),
        device,
    ):
        yield device


def is_on_device(tensor):
    """The mark is on the storage, so that views and parameters share it."""
    with torch._C.DisableTorchFunction():
        return hasattr(tensor.untyped_storage(), "on_stand_in")


def _mark(values):
    with torch._C.DisableTorchFunction():
        for tensor in _tensors(values):
            tensor.untyped_storage().on_stand_in = True


def _tensors(values):
    if isinstance(values, list | tuple | dict):
        parts = values.values() if isinstance(values, dict) else values
        return [tensor for part in parts for tensor in _tensors(part)]
    return [values] if isinstance(values, Tensor) else []


class StandIn(TorchFunctionMode):
    def __init__(self, kind):
        super().__init__()
        self.device = torch.device(kind, 0)
        self.calls = Counter()  # by name, the functions that ran on the device
        self.uploads = []  # the shape of each tensor that was moved to it

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), function.__name__
        if name in ("__get__", "__set__"):
            return self._attribute(function, args)
        if name in ("device", "_parse_to"):
            return function(*args, **kwargs)
        if name in CONVERSIONS:
            return self._converted(function, args, kwargs)
        there = any(map(is_on_device, _tensors((args, kwargs))))
        if kwargs.get("device") is not None:
            if there := self._is_named_by(kwargs["device"]):
                kwargs["device"] = CPU
        elif there:
            self._check(name, args, kwargs)
        if not there or (name == "copy_" and not is_on_device(args[0])):
            return function(*args, **kwargs)
        if getattr(kwargs.get("generator"), "device", None) == CPU:
            raise WrongDeviceError(f"{name} draws on {self.device} from a generator on the CPU")
        self.calls[name] += 1
        return self._placed(function(*args, **kwargs))

    def _is_named_by(self, device):
        return torch.device(device).type == self.device.type

    def _placed(self, result):
        if self.device.type == "mps" and any(t.dtype == torch.float64 for t in _tensors(result)):
            raise WrongDeviceError("mps has no float64")
        _mark(result)
        return result

    def _attribute(self, function, args):
        value, name = function(*args), getattr(function.__self__, "__name__", "")
        if function.__name__ == "__set__" or not is_on_device(args[0]):
            return value
        claims = {"device": self.device, "is_cpu": False, f"is_{self.device.type}": True}
        return claims[name] if name in claims else self._placed(value)

    def _converted(self, function, args, kwargs):
        """A change of device is a copy, as it would be."""
        (source, *rest), name = args, function.__name__
        was = there = isinstance(source, Tensor) and is_on_device(source)

        def on_cpu(argument):
            nonlocal there
            if isinstance(argument, Tensor):
                there = is_on_device(argument)
            elif isinstance(argument, str | torch.device):
                there = self._is_named_by(argument)
                return CPU if there else argument
            return argument

        if name in ("cpu", "cuda"):
            result, there = source, self._is_named_by(name)
        else:
            result = function(
                source, *map(on_cpu, rest), **{k: on_cpu(v) for k, v in kwargs.items()}
            )
        if there != was:
            result = result.clone()
            self.uploads += [tuple(result.shape)] * there
        return self._placed(result) if there else result

    def _check(self, name, args, kwargs):
        """For a call with some tensor on the device. One number may always come from the CPU."""
        if name in ("numpy", "__array__"):
            raise WrongDeviceError(f"NumPy cannot read a tensor on {self.device}")
        if name in ACROSS_DEVICES:
            return
        if name in ("__getitem__", "__setitem__"):
            table, index, *values = args
            places = [place for place in _tensors(index) if place.dim()]
            if not is_on_device(table) and any(map(is_on_device, places)):
                raise WrongDeviceError(f"a tensor on the CPU is indexed from {self.device}")
            parts = index if isinstance(index, tuple) else (index,)
            if not values or all(
                isinstance(part, int | slice | type(...) | None) for part in parts
            ):
                return  # an index may lie on the CPU, and writing to a slice is a copy
            args = table, values
        changed = _tensors(args[0]) if name.endswith("_") and not name.endswith("__") else []
        tensors = [*changed, *(tensor for tensor in _tensors((args, kwargs)) if tensor.dim())]
        if not all(map(is_on_device, tensors)):
            raise WrongDeviceError(f"{name} is given tensors on both {self.device} and the CPU")

"""Kernel libraries and their functions."""

import os
import threading
from collections.abc import Callable
from typing import Any

import tvm_ffi

from . import _arguments, _globals
from ._device import type_name


class _Chosen(threading.local):
    """This thread's streams, from `with` blocks and calls, innermost last."""

    def __init__(self) -> None:
        self.streams: list[tvm_ffi.Object] = []


chosen = _Chosen()


class Function:
    """A kernel. `Function(f)` gives any `tvm_ffi` function Tenon's arguments and streams."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = as_function(function)

    def __tvm_ffi_object__(self) -> tvm_ffi.Function:
        return self._function

    def __call__(self, *args: Any) -> Any:
        """Runs on the stream of the innermost `with` block, if this thread is in one."""
        streams = chosen.streams
        converted = _arguments.convert(args, has_stream=bool(streams))
        if streams:
            return adopt(_globals.StreamCall(streams[-1], self._function, *converted))
        return adopt(self._function(*converted))


def as_function(function: Callable[..., Any]) -> tvm_ffi.Function:
    if isinstance(function, Function):
        return function._function
    converted = tvm_ffi.convert(function)
    if not isinstance(converted, tvm_ffi.Function):
        raise TypeError(f"{type_name(function)} is not a function")
    return converted


def adopt(result: Any) -> Any:
    """A function that a kernel returns follows streams as the kernel does."""
    return Function(result) if isinstance(result, tvm_ffi.Function) else result


class Module:
    """A loaded library. Its functions are its attributes, and also its items."""

    __iter__ = None  # Python would otherwise try `module[0]`.

    def __init__(self, module: tvm_ffi.Module) -> None:
        if not isinstance(module, tvm_ffi.Module):
            raise TypeError(f"{type_name(module)} is not a module: open a file with load_module")
        self.__module = module

    def __tvm_ffi_object__(self) -> tvm_ffi.Module:
        return self.__module

    def __contains__(self, name: str) -> bool:
        if not isinstance(name, str):
            raise TypeError(f"a function's name is a str, not {type_name(name)}")
        return bool(self.__module.implements_function(name, query_imports=True))

    def __getitem__(self, name: str) -> Function:
        if name not in self:
            raise KeyError(f"the module has no function {name!r}")
        return Function(self.__module.get_function(name, query_imports=True))

    def __getattr__(self, name: str) -> Function:
        if name.startswith("__"):
            raise AttributeError(name)
        if name not in self:
            raise AttributeError(f"the module has no function {name!r}")
        function = vars(self)[name] = self[name]
        return function


def load_module(path: str | os.PathLike[str]) -> Module:
    """Loads a kernel library. A missing file or symbol is an error that names it."""
    return Module(_globals.ModuleLoad(os.fsdecode(path)))

"""Exceptions for the runtime's errors, and the reverse."""

import builtins
import functools
import re
import sys
from collections.abc import Iterator
from types import FunctionType, TracebackType
from typing import Any

from . import _native

# The kinds that the binding knows before anyone registers more.
_KINDS = "Runtime Value Type Attribute Key Index Assertion Memory"
_CLASSES = {f"{kind}Error": getattr(builtins, f"{kind}Error") for kind in _KINDS.split()}
_NAMES = {cls: kind for kind, cls in _CLASSES.items()}


@functools.cache
def error_class(kind: str) -> type[Exception]:
    """Python's class of that name, or else `RuntimeError`.

    Where the binding would raise a `RuntimeError` for the kind, the class derives from that too.
    """
    cls = getattr(builtins, kind, None)
    is_error = isinstance(cls, type) and issubclass(cls, Exception) and kind.endswith("Error")
    # The subclasses of `UnicodeError` take more than a message.
    if cls is None or not is_error or UnicodeError in cls.__mro__[1:]:
        return RuntimeError
    # A `MemoryError` is a `RuntimeError` too, as PyTorch's error for a full device is.
    if issubclass(cls, RuntimeError) or (kind in _CLASSES and cls is not MemoryError):
        known: type[Exception] = cls
        return known
    return type(kind, (cls, RuntimeError), {"__module__": __name__})


def __getattr__(name: str) -> type[Exception]:
    """Lets a pickle find the classes that `error_class` makes."""
    cls = error_class(name)
    if cls.__module__ != __name__:
        raise AttributeError(name)
    return cls


def _binding_core() -> Any:
    """`tvm_ffi.core`, or None until the binding's import has registered its errors."""
    return sys.modules["tvm_ffi.core"] if hasattr(sys.modules.get("tvm_ffi"), "Module") else None


def _frame_template() -> Iterator[None]:
    """A generator's frame has no caller, so it keeps no argument alive and makes no cycle."""
    yield


def _frames(backtrace: str) -> TracebackType | None:
    """A Python traceback with a frame for each line of the runtime's backtrace."""
    frames = None
    for file, line, name in re.findall(r'(?m)^ *File "(.*)", line (\d{1,9}), in (.*)', backtrace):
        if file == _native.__file__ or "tenon_python::" in name:
            continue  # The extension's own frames tell a user nothing.
        template = _frame_template.__code__
        code = template.replace(co_filename=file, co_name=name, co_firstlineno=int(line))
        generator = FunctionType(code, {})()
        frames = TracebackType(frames, generator.gi_frame, -1, int(line))
    return frames


def make_exception(kind: str, message: str, backtrace: str, error: _native.Value) -> BaseException:
    core = _binding_core()
    cls = core.ERROR_NAME_TO_TYPE.get(kind) if core else None
    if cls is None or cls is _CLASSES.get(kind):
        cls = error_class(kind)
    exception: BaseException = cls(message)
    if core:
        vars(exception)["__tvm_ffi_error__"] = _native.to_binding(error)
    return exception.with_traceback(_frames(backtrace))


def describe_exception(exception: BaseException) -> list[bytes]:
    """An exception's kind, message and backtrace, for callers other than Python."""
    import traceback  # It is slow to import, and seldom needed.

    core = _binding_core()
    kind = (core.ERROR_TYPE_TO_NAME if core else _NAMES).get(type(exception), "RuntimeError")
    try:
        message = str(exception)
    except Exception:
        message = type(exception).__name__
    if error := getattr(exception, "__tvm_ffi_error__", None):
        kind, message = error.kind, error.message
    lines = [
        f'  File "{frame.f_code.co_filename}", line {line}, in {frame.f_code.co_name}\n'
        for frame, line in traceback.walk_tb(exception.__traceback__)
    ]
    texts = (kind, message, "".join(reversed(lines)))
    return [text.encode(errors="backslashreplace") for text in texts]

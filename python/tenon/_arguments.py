"""Turns Python values into arguments, where the stock binding would refuse, copy or hide them."""

import array
import ctypes
import functools
import mmap
import sys
from collections.abc import Sequence
from numbers import Number, Real
from typing import Any, Literal

import tvm_ffi
from tvm_ffi import core

from ._device import type_name
from ._dtype import as_dtype, framework_name
from ._tensor import from_dlpack

_BUFFERS = (bytearray, memoryview, array.array, mmap.mmap, ctypes.Array)
_UNDERSTOOD = (core.Object, core.PyNativeObject, core.Device, tvm_ffi.dtype, str, bytes, Real)


class _Unsupported(Exception):
    pass


@functools.lru_cache(maxsize=256)
def _classify(kind: type) -> Literal["ready", "framework", "array", "other"]:
    """From a framework's array, the binding would also take a stream and an allocator."""
    if issubclass(kind, _UNDERSTOOD) or hasattr(kind, "__tvm_ffi_object__"):
        return "ready"
    torch = sys.modules.get("torch")
    if hasattr(kind, "__dlpack_c_exchange_api__") or (torch and issubclass(kind, torch.Tensor)):
        return "framework"
    if hasattr(kind, "__dlpack__") or kind.__name__ == "PyCapsule" or issubclass(kind, _BUFFERS):
        return "array"
    return "other"


def _convert(value: Any, has_stream: bool) -> Any:
    kind: type = type(value)
    group = _classify(kind)
    if group == "ready" or value is None:
        return value
    if group != "other":
        try:
            tensor = from_dlpack(value)
        except (BufferError, RuntimeError, TypeError, ValueError) as error:
            raise _Unsupported(f"this {type_name(value)} gives no tensor: {error}") from error
        # Where nobody has chosen a stream, the framework's is the right one.
        if group == "framework" and not has_stream and not tvm_ffi.get_raw_stream(tensor.device):
            return value
        return tensor
    if isinstance(value, list | tuple):
        return tuple([_convert(item, has_stream) for item in value])  # Hashable, as a key must be.
    if isinstance(value, dict):
        return {
            _convert(key, has_stream): _convert(item, has_stream) for key, item in value.items()
        }
    return _convert_other(value, has_stream)


def _convert_other(value: Any, has_stream: bool) -> Any:
    numpy = sys.modules.get("numpy")
    if numpy is not None and isinstance(value, numpy.bool_):
        return bool(value)
    if framework_name(value):
        try:
            return as_dtype(value)
        except TypeError as error:
            raise _Unsupported(error) from None
    if hasattr(value, "__tvm_ffi_value__"):
        return _convert(value.__tvm_ffi_value__(), has_stream)
    # The binding passes what it does not know as an opaque handle, which no kernel can read.
    converted = tvm_ffi.convert(value)
    if isinstance(converted, core.OpaquePyObject | Number):
        raise _Unsupported(f"a kernel cannot take {type_name(value)}")
    return converted


def convert(args: Sequence[Any], *, has_stream: bool) -> list[Any]:
    """With `has_stream`, the caller has chosen a stream, and no argument may choose another."""
    converted: list[Any] = []
    try:
        for value in args:
            converted.append(_convert(value, has_stream))
    except _Unsupported as error:
        raise TypeError(f"argument #{len(converted)}: {error}") from error.__cause__
    return converted

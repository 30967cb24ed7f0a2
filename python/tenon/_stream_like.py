"""Reads a stream argument: one of Tenon's, a framework's, or a native handle."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any, TypeAlias

from . import _native, _order
from ._device import framework_device, framework_gpu_type
from ._layout import as_address
from ._native import ASCEND, DeviceId, Value
from ._object import Object, type_name

StreamLike: TypeAlias = int | Any
"""A `Stream`, a framework's stream, or a native handle."""


class StreamBase(Object):
    """Lets events and graphs recognise a `Stream`, whose module imports theirs."""

    @property
    def _device(self) -> DeviceId:
        return _order.device_of(self._value)


def handle_of(stream: Any) -> int:
    """The native handle of a framework's stream, or the handle itself."""
    if isinstance(stream, ctypes.c_void_p):
        return as_address(stream)
    if isinstance(stream, Integral):
        return as_address(int(stream))
    if hasattr(stream, "npu_stream"):
        return as_address(stream.npu_stream)
    if hasattr(stream, "__cuda_stream__"):
        return as_address(stream.__cuda_stream__()[1])
    for name in ("cuda_stream", "ptr"):  # PyTorch's and CuPy's.
        if hasattr(stream, name):
            return as_address(getattr(stream, name))
    raise TypeError(f"{type_name(stream)} is neither a stream nor a stream's handle")


def device_of(stream: Any, likely: DeviceId | None = None) -> DeviceId:
    """The device of a framework's stream. `likely` supplies what the stream does not say."""
    if device := framework_device(getattr(stream, "device", None)):
        return device
    index = getattr(stream, "device_index", getattr(stream, "device_id", None))
    if not isinstance(index, int) or index < 0:
        if likely is None:
            raise TypeError(f"this {type_name(stream)} does not name its device: pass `device`")
        return likely
    if hasattr(stream, "npu_stream"):
        return DeviceId(ASCEND, index)
    return DeviceId(likely.type if likely else framework_gpu_type("stream"), index)


def as_stream(stream: StreamLike | None, device: DeviceId) -> Value:
    """For work on `device`. None is the stream that a kernel called now would get there."""
    if isinstance(stream, StreamBase):
        return stream._value
    if stream is None:
        return _order.current_stream(device)
    handle = handle_of(stream)
    return _order.wrap(device_of(stream, device), handle, Value.opaque(stream))


@contextmanager
def on_stream(stream: Value) -> Iterator[None]:
    """As `with Stream:`, so that callbacks and the producers of arrays use that stream."""
    _native.enter(stream)
    try:
        yield
    finally:
        _native.leave(stream)

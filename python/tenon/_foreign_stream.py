"""Reads the handle and the device of a framework's stream."""

import ctypes
from numbers import Integral
from typing import Any

from ._device import Place, framework_gpu_type, framework_place
from ._layout import as_address
from ._native import ASCEND
from ._object import type_name


def handle_of(stream: Any) -> int:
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


def place_of(stream: Any, likely: Place | None = None) -> Place:
    """`likely` supplies what the stream does not say."""
    if place := framework_place(getattr(stream, "device", None)):
        return place
    index = getattr(stream, "device_index", getattr(stream, "device_id", None))
    if not isinstance(index, int) or index < 0:
        if likely is None:
            raise TypeError(f"this {type_name(stream)} does not name its device: pass `device`")
        return likely
    if hasattr(stream, "npu_stream"):
        return ASCEND, index
    return likely[0] if likely else framework_gpu_type("stream"), index

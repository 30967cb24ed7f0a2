"""How an operator makes and copies NumPy's arrays and Tenon's tensors."""

from __future__ import annotations

import importlib
import math
from typing import Any

from .. import _globals, _order
from .._layout import Layout, to_tensor
from .._native import DeviceId, Value
from .definition import ArrayType
from .eager import Allocator, copy_on_stream, kernel_device


class NumPyArrays:
    allocate_like = None

    def __init__(self) -> None:
        self._numpy = importlib.import_module("numpy")

    def allocator(self, array: ArrayType, device: DeviceId, alignment: int | None) -> Allocator:
        empty = self._numpy.empty
        shape = array.shape
        try:
            dtype = self._numpy.dtype(array.dtype)
        except TypeError:
            dtype = self._numpy.dtype(getattr(importlib.import_module("ml_dtypes"), array.dtype))
        if alignment is None:
            return lambda _: empty(shape, dtype)
        size = math.prod(shape) * dtype.itemsize

        def allocate(_: Any) -> Any:
            block = empty(size + alignment, "uint8")
            padding = -block.ctypes.data % alignment
            return self._numpy.ndarray(shape, dtype, block, padding)

        return allocate

    def copy(self, source: Any, target: Any) -> None:
        self._numpy.copyto(target, source)


class TenonTensors:
    """Makes them stream-ordered, on the stream that the kernel will run on."""

    allocate_like = None

    def allocator(self, array: ArrayType, device: DeviceId, alignment: int | None) -> Allocator:
        dtype = Value.dtype(array.dtype)

        def allocate(_: Any) -> Any:
            stream = _order.current_stream(device)
            tensor = _globals.StreamEmpty(stream, array.shape, dtype)
            layout = Layout.of(tensor)
            if alignment and layout.address % alignment:
                size = [layout.nbytes + alignment]
                block = _globals.StreamEmpty(stream, size, Value.dtype("uint8"))
                start = Layout.of(block).address
                padding = -start % alignment
                tensor = layout._replace(address=start + padding).wrap(block)
            return to_tensor(tensor)

        return allocate

    def copy(self, source: Any, target: Any) -> None:
        device = kernel_device(Layout.of(target))
        copy_on_stream(_order.current_stream(device), source, target)

"""How an operator makes and copies NumPy's arrays and Tenon's tensors."""

from __future__ import annotations

import importlib
import math
from typing import Any

from .. import _globals, _native, _order
from .._device import Place
from .._layout import Layout, to_tensor
from .._native import Value
from .definition import ArrayType
from .eager import Allocator


class NumPyArrays:
    allocate_like = None

    def __init__(self) -> None:
        self._numpy = importlib.import_module("numpy")

    def allocator(self, kind: ArrayType, place: Place, alignment: int | None) -> Allocator:
        empty, shape = self._numpy.empty, kind.shape
        try:
            dtype = self._numpy.dtype(kind.dtype)
        except TypeError:
            dtype = self._numpy.dtype(getattr(importlib.import_module("ml_dtypes"), kind.dtype))
        if alignment is None:
            return lambda _: empty(shape, dtype)
        size = math.prod(shape) * dtype.itemsize

        def allocate(_: Any) -> Any:
            block = empty(size + alignment, "uint8")
            return self._numpy.ndarray(shape, dtype, block, -block.ctypes.data % alignment)

        return allocate

    def copy(self, source: Any, target: Any) -> None:
        self._numpy.copyto(target, source)


class TenonTensors:
    """They are ordered on the stream that the kernel will run on."""

    allocate_like = None

    def allocator(self, kind: ArrayType, place: Place, alignment: int | None) -> Allocator:
        dtype = Value.dtype(kind.dtype)

        def allocate(_: Any) -> Any:
            stream = _order.current_stream(place)
            tensor = _globals.StreamEmpty(stream, kind.shape, dtype)
            layout = Layout.of(tensor)
            if alignment and layout.address % alignment:
                size = [layout.nbytes + alignment]
                block = _globals.StreamEmpty(stream, size, Value.dtype("uint8"))
                start = Layout.of(block).address
                tensor = layout._replace(address=start + -start % alignment).wrap(block)
            return to_tensor(tensor)

        return allocate

    def copy(self, source: Any, target: Any) -> None:
        place = Layout.of(_native.convert(target)).place
        _globals.StreamCopy(_order.current_stream(place), source, target)

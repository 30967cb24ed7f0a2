"""A tensor's description, as plain Python values."""

from __future__ import annotations

import ctypes
import math
import operator
from typing import NamedTuple, SupportsIndex

from . import _globals, _native, _types
from ._native import DeviceId, Value

TYPESTR_KINDS = {"b": "bool", "i": "int", "u": "uint", "f": "float", "c": "complex"}
"""The letters of NumPy's and CUDA's array interfaces, as in "<f4"."""


class Layout(NamedTuple):
    address: int
    device: DeviceId
    dtype: str
    element_bits: int
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None
    """In elements. None is compact."""
    is_read_only: bool

    @staticmethod
    def of(tensor: object) -> Layout:
        return Layout(*_native.describe(tensor))

    @property
    def nbytes(self) -> int:
        return (math.prod(self.shape) * self.element_bits + 7) // 8

    @property
    def is_contiguous(self) -> bool:
        return self.strides is None or _native.are_contiguous(self.shape, self.strides)

    def wrap(self, owner: object) -> Value:
        """A tensor over this memory, which `owner` keeps."""
        return _native.wrap_memory(self, owner)

    def empty_on(self, device: DeviceId) -> Value:
        """New, compact memory of this shape and dtype."""
        tensor: Value = _globals.TensorEmpty(self.shape, Value.dtype(self.dtype), device)
        return tensor


def as_address(address: SupportsIndex | ctypes.c_void_p) -> int:
    if isinstance(address, ctypes.c_void_p):
        return address.value or 0
    number = operator.index(address)
    if not 0 <= number < 1 << 64:
        raise ValueError(f"{number} is not an address")
    return number


def element_strides(steps: tuple[int, ...], shape: tuple[int, ...], size: int) -> tuple[int, ...]:
    """Converts strides from bytes to elements of `size` bytes."""
    if any(step % size and extent > 1 for step, extent in zip(steps, shape, strict=True)):
        raise BufferError(f"strides of {steps} bytes are not whole elements")
    return tuple(step // size for step in steps)


def to_tensor(value: Value) -> _types.Tensor:
    tensor: _types.Tensor = _native.to_python(value)
    return tensor

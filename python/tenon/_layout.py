"""A tensor's description, as plain Python values."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from . import _globals, _native
from ._device import Place
from ._native import Value

if TYPE_CHECKING:
    from tvm_ffi import Tensor


class Layout(NamedTuple):
    address: int
    place: Place
    dtype: str
    element_bits: int
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None
    """In elements. None is compact."""
    is_read_only: bool

    @staticmethod
    def of(tensor: Value) -> Layout:
        return Layout(*tensor.describe())

    def wrap(self, owner: Value | None) -> Value:
        """A tensor over this memory."""
        address, dtype = Value.pointer(self.address), Value.dtype(self.dtype)
        device = Value.device(*self.place)
        tensor: Value = _globals.TensorWrap(
            address, self.shape, self.strides, dtype, device, self.is_read_only, owner
        )
        return tensor

    def empty_on(self, place: Place) -> Value:
        """New, compact memory of this shape and dtype."""
        dtype, device = Value.dtype(self.dtype), Value.device(*place)
        tensor: Value = _globals.TensorEmpty(self.shape, dtype, device)
        return tensor


def element_strides(steps: tuple[int, ...], shape: tuple[int, ...], size: int) -> tuple[int, ...]:
    """Of strides in bytes, for elements of `size` bytes."""
    if any(step % size and extent > 1 for step, extent in zip(steps, shape, strict=True)):
        raise BufferError(f"strides of {steps} bytes are not whole elements")
    return tuple(step // size for step in steps)


def to_tensor(value: Value) -> Tensor:
    tensor: Tensor = _native.to_python(value)
    return tensor

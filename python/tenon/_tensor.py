"""Making tensors: new ones, and views of memory that someone else owns."""

from __future__ import annotations

import ctypes
import operator
from collections.abc import Iterable
from typing import Any, SupportsIndex, TypeAlias

from . import _globals, _native, _torch, _types
from ._binding import exchange_table
from ._device import DeviceLike, as_device
from ._dtype import as_dtype
from ._import import as_tensor
from ._layout import Layout, as_address, to_tensor
from ._native import CUDA, CUDA_MANAGED, ROCM, Value
from ._object import is_instance

ShapeLike: TypeAlias = SupportsIndex | Iterable[SupportsIndex]


def as_ints(numbers: ShapeLike) -> list[int]:
    return list(map(operator.index, numbers if isinstance(numbers, Iterable) else [numbers]))


def empty(
    shape: ShapeLike,
    dtype: object = "uint8",
    device: DeviceLike | None = None,
    *,
    pinned: bool = False,
) -> _types.Tensor:
    """A new, compact tensor, not cleared. With `pinned`, host memory that `device` can reach."""
    allocate = _globals.TensorEmptyPinned if pinned else _globals.TensorEmpty
    return to_tensor(allocate(as_ints(shape), as_dtype(dtype), as_device(device)))


def from_pointer(
    address: SupportsIndex | ctypes.c_void_p,
    shape: ShapeLike,
    device: DeviceLike,
    *,
    dtype: object = "uint8",
    strides: ShapeLike | None = None,
    read_only: bool = False,
    owner: object = None,
) -> _types.Tensor:
    """A tensor over memory at `address`, with no copy. `shape` and `strides` count elements.

    `owner` is kept alive until the tensor and all of its DLPack exports are gone. The collector
    cannot see that reference, so an owner that holds the tensor is never freed.
    """
    tensor = _globals.TensorWrap(
        Value.pointer(as_address(address)),
        as_ints(shape),
        None if strides is None else as_ints(strides),
        as_dtype(dtype),
        as_device(device),
        bool(read_only),
        None if owner is None else Value.opaque(owner),
    )
    return to_tensor(tensor)


def _tracked(tensor: Value, array: Any) -> Value:
    """An alias, if the array's framework may queue work on it or must learn of writes."""
    if _torch.is_tensor_class(type(array)):
        return _native.alias(tensor, array)
    if Layout.of(tensor).device.type not in (CUDA, CUDA_MANAGED, ROCM):
        return tensor
    # Only an exchange table can name the framework's stream. Any other array need not be kept.
    return _native.alias(tensor, array if exchange_table(type(array)) else None)


def from_dlpack(array: Any) -> _types.Tensor:
    """A tensor over a DLPack array's or a buffer's memory. A read-only one stays read-only.

    Each stream that uses it first waits for the work that the producer has queued. If the array is
    PyTorch's, autograd learns of writes through it.
    """
    if is_instance(array, "tvm_ffi.core", "Tensor"):
        same: _types.Tensor = array
        return same
    if _torch.is_tensor_class(type(array)):
        # An alias in the tensor's graph or attributes would close a cycle that no collector sees.
        array = _torch.detached(array)
    return to_tensor(_tracked(as_tensor(array), array))

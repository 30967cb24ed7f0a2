"""Making tensors: new ones, and views of memory that someone else owns."""

import ctypes
import operator
import sys
from collections.abc import Iterable
from typing import Any, SupportsIndex

import tvm_ffi
from tvm_ffi import Tensor

from . import _buffer, _globals
from ._device import DeviceLike, as_device, type_name
from ._dtype import as_dtype

ShapeLike = SupportsIndex | Iterable[SupportsIndex]

_DLPACK_VERSION = tvm_ffi.core.__dlpack_version__


class Keep:
    """Holds an owner as it is: the binding would convert a list, bytes or an array."""

    def __init__(self, owner: object) -> None:
        self.owner = owner


def as_pointer(address: SupportsIndex | ctypes.c_void_p) -> ctypes.c_void_p:
    if isinstance(address, ctypes.c_void_p):
        return address
    number = operator.index(address)
    pointer = ctypes.c_void_p(number)
    if (pointer.value or 0) != number:
        raise ValueError(f"{number} is not an address")
    return pointer


def _as_ints(numbers: ShapeLike) -> list[int]:
    return list(map(operator.index, numbers if isinstance(numbers, Iterable) else [numbers]))


def empty(
    shape: ShapeLike,
    dtype: object = "uint8",
    device: DeviceLike | None = None,
    *,
    pinned: bool = False,
) -> Tensor:
    """Compact memory that is not cleared. With `pinned`, host memory that `device` can reach."""
    allocate = _globals.TensorEmptyPinned if pinned else _globals.TensorEmpty
    tensor: Tensor = allocate(_as_ints(shape), as_dtype(dtype), as_device(device))
    return tensor


def from_pointer(
    address: SupportsIndex | ctypes.c_void_p,
    shape: ShapeLike,
    device: DeviceLike,
    *,
    dtype: object = "uint8",
    strides: ShapeLike | None = None,
    read_only: bool = False,
    owner: object = None,
) -> Tensor:
    """A tensor over memory at `address`, with no copy. `shape` and `strides` count elements.

    `owner` is kept alive until the tensor and all of its DLPack exports are gone.
    """
    tensor: Tensor = _globals.TensorWrap(
        as_pointer(address),
        _as_ints(shape),
        None if strides is None else _as_ints(strides),
        as_dtype(dtype),
        as_device(device),
        bool(read_only),
        None if owner is None else Keep(owner),
    )
    return tensor


def _from_buffer(view: memoryview) -> Tensor:
    address, dtype, strides = _buffer.address(view), _buffer.dtype(view), _buffer.strides(view)
    shape = view.shape or ()
    return from_pointer(
        address, shape, "cpu", dtype=dtype, strides=strides, read_only=view.readonly, owner=view
    )


def _from_torch(torch: Any, tensor: Any) -> Tensor:
    # Its `__dlpack__` refuses tensors that track gradients, and touches the current stream.
    if tensor.is_conj() or tensor.is_neg():
        raise BufferError("its memory is not its value: call resolve_conj() or resolve_neg()")
    return tvm_ffi.from_dlpack(torch.utils.dlpack.to_dlpack(tensor))


def _from_exporter(array: Any) -> Tensor:
    # The binding asks only for the old format, which cannot say "read-only".
    try:
        return tvm_ffi.from_dlpack(array.__dlpack__(max_version=_DLPACK_VERSION))
    except TypeError:
        pass
    try:
        return tvm_ffi.from_dlpack(array.__dlpack__())
    except BufferError:
        # Before 2.1, NumPy knows no other format, and exports no read-only array.
        if hasattr(array, "__array_interface__"):
            return _from_buffer(memoryview(array))
        raise


def from_dlpack(array: Any) -> Tensor:
    """A tensor over a DLPack array's or a buffer's memory. A read-only one stays read-only."""
    if isinstance(array, Tensor):
        return array
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(array, torch.Tensor):
        return _from_torch(torch, array)
    if hasattr(array, "__dlpack__"):
        return _from_exporter(array)
    if hasattr(array, "__dlpack_c_exchange_api__") or type(array).__name__ == "PyCapsule":
        return tvm_ffi.from_dlpack(array)
    try:
        view = memoryview(array)
    except TypeError:
        raise TypeError(f"{type_name(array)} is neither a DLPack array nor a buffer") from None
    return _from_buffer(view)

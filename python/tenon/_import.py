"""Makes a tensor of any array, through its public interface.

The extension reads the usual NumPy and PyTorch arrays itself, and comes here with the rest.
"""

import array
import ctypes
import mmap
import sys
from typing import Any

from . import _buffer, _globals, _native, _order, _torch
from ._binding import exchange_table
from ._device import HOST, Place, framework_place
from ._dtype import element_dtype
from ._layout import Layout, element_strides
from ._native import CUDA, ROCM, TENSOR, Value
from ._neighbours import before_driver
from ._object import is_instance, is_subclass, type_name

BUFFERS = (bytearray, memoryview, array.array, mmap.mmap, ctypes.Array)
_TYPESTR_KINDS = {"b": "bool", "i": "int", "u": "uint", "f": "float", "c": "complex"}


def is_numpy_class(cls: Any) -> bool:
    """Whether NumPy's own fields say all that there is to say."""
    return (
        is_subclass(cls, "numpy", "ndarray")
        and getattr(cls, "__dlpack__", None)
        is getattr(sys.modules["numpy"].ndarray, "__dlpack__", None)
        and not is_subclass(cls, "numpy.ma", "MaskedArray")
    )


def is_array(value: object) -> bool:
    return (
        hasattr(type(value), "__dlpack__")
        or isinstance(value, BUFFERS)
        or is_instance(value, "numpy", "ndarray")
        or type(value).__name__ == "PyCapsule"
        or hasattr(value, "__cuda_array_interface__")
    )


def _from_numpy(array: Any) -> Value:
    dtype = element_dtype(array)
    if dtype is None:
        raise BufferError(f"no tensor has elements of the dtype {array.dtype}")
    if (dtype.bits >> 8) & 0xFF != array.itemsize * 8:
        raise BufferError(f"NumPy gives each {array.dtype} a byte, and a tensor packs them")
    address, is_read_only = array.__array_interface__["data"]
    strides = element_strides(array.strides, array.shape, array.itemsize)
    bits = array.itemsize * 8
    layout = Layout(address, HOST, str(array.dtype), bits, array.shape, strides, is_read_only)
    return layout.wrap(array)


def _our_stream(array: Any) -> int | None:
    if not hasattr(array, "__dlpack_device__"):
        return None
    device_type, device_id = array.__dlpack_device__()
    return _order.our_stream((int(device_type), device_id))


def _from_exporter(array: Any) -> Value:
    stream = _our_stream(array)
    named = {} if stream is None else {"stream": stream}
    try:
        capsule = array.__dlpack__(**named, max_version=_native.DLPACK_VERSION)
    except TypeError:
        try:
            capsule = array.__dlpack__(**named)
        except TypeError:
            capsule = array.__dlpack__()
    # JAX's arrays are immutable, but it exports them in the old form, which cannot say so.
    return _native.from_capsule(capsule, is_instance(array, "jax", "Array"))


def _cuda_array_place(array: Any, address: int) -> Place:
    """The interface names no device, so the array's own attribute or else a driver says."""
    if place := framework_place(getattr(array, "device", None)):
        return place
    before_driver(ROCM)
    kinds = [kind for kind in (CUDA, ROCM) if _globals.DeviceCount(kind)]
    for kind in kinds:
        # An empty array may have no address.
        index = _globals.DeviceOfPointer(kind, address) if address else None
        if index is not None:
            return kind, index
    if address or not kinds:
        raise BufferError(f"no CUDA or HIP device has memory at {address:#x}")
    return kinds[0], _globals.DeviceGetCurrent(kinds[0])


def _from_cuda_array(array: Any) -> Value:
    interface = array.__cuda_array_interface__
    typestr, shape, steps = (
        interface["typestr"],
        tuple(interface["shape"]),
        interface.get("strides"),
    )
    if interface.get("mask") is not None:
        raise BufferError("a tensor has no mask")
    if typestr[0] == ">" or typestr[1] not in _TYPESTR_KINDS:
        raise BufferError(f"no tensor has elements of the type {typestr!r}")
    kind, size = _TYPESTR_KINDS[typestr[1]], int(typestr[2:])
    dtype = kind if kind == "bool" else f"{kind}{size * 8}"
    strides = None if steps is None else element_strides(tuple(steps), shape, size)
    address, is_read_only = interface["data"]
    place = _cuda_array_place(array, address)
    layout = Layout(address, place, dtype, size * 8, shape, strides, bool(is_read_only))
    if (theirs := interface.get("stream")) is not None:
        _globals.StreamWaitNative(_order.current_stream(place), _order.without_aliases(theirs))
    return layout.wrap(array)


def from_interface(array: Any) -> Value:
    if _torch.is_tensor_class(type(array)):
        return _torch.to_tensor(array, must_order=False)
    if is_instance(array, "numpy.ma", "MaskedArray"):
        if array.mask.any():
            raise BufferError("a tensor has no mask: call filled()")
        return _from_numpy(array)
    if is_numpy_class(type(array)):
        return _from_numpy(array)
    if hasattr(array, "__dlpack__"):
        return _from_exporter(array)
    if type(array).__name__ == "PyCapsule":
        return _native.from_capsule(array, False)
    if hasattr(array, "__cuda_array_interface__"):
        return _from_cuda_array(array)
    if exchange_table(type(array)):
        return _native.convert(array)
    try:
        view = memoryview(array)
    except TypeError:
        raise TypeError(f"{type_name(array)} is neither a DLPack array nor a buffer") from None
    return _buffer.describe(view).wrap(view)


def as_tensor(array: Any) -> Value:
    """As an argument is converted, but `bytes` are an array too, and errors keep their class."""
    if is_instance(array, "tvm_ffi.core", "Tensor"):
        tensor = _native.convert(array)
        if tensor.type_index != TENSOR:
            raise TypeError("this tensor is only lent for a call, so it cannot be kept")
        return tensor
    return from_interface(array)


def as_operand(array: Any, worker: Place) -> Value:
    """For work that Tenon itself does from `worker`, which must follow the array's earlier work."""
    if _torch.is_tensor_class(type(array)):
        tensor = _torch.to_tensor(array, must_order=True)
    else:
        tensor = as_tensor(array)
    place = _order.driver_place(Layout.of(tensor).place)
    is_foreign = not is_instance(array, "tvm_ffi.core", "Tensor")
    if is_foreign and place != worker and _order.has_streams(place):
        # The producer has ordered its work before this stream, which is not the worker's.
        _globals.StreamSynchronize(_order.current_stream(place))
    return tensor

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
from ._device import HOST, current_of_type, framework_device
from ._dtype import numpy_dtype
from ._layout import TYPESTR_KINDS, Layout, element_strides
from ._native import CUDA, ROCM, TENSOR, DeviceId, Value
from ._neighbours import before_driver
from ._object import is_instance, is_subclass, type_name

BUFFERS = (bytearray, memoryview, array.array, mmap.mmap, ctypes.Array)


def is_numpy_class(cls: Any) -> bool:
    """Whether a class is NumPy's array, or a subclass that adds no mask or export of its own."""
    if not is_subclass(cls, "numpy", "ndarray") or is_subclass(cls, "numpy.ma", "MaskedArray"):
        return False
    numpys_export = getattr(sys.modules["numpy"].ndarray, "__dlpack__", None)
    return getattr(cls, "__dlpack__", None) is numpys_export


def is_array(value: object) -> bool:
    return (
        hasattr(type(value), "__dlpack__")
        or isinstance(value, BUFFERS)
        or is_instance(value, "numpy", "ndarray")
        or type(value).__name__ == "PyCapsule"
        or hasattr(value, "__cuda_array_interface__")
    )


def _from_numpy(array: Any) -> Value:
    dtype = numpy_dtype(array)
    if dtype is None:
        raise BufferError(f"no tensor has elements of the dtype {array.dtype}")
    bits = array.itemsize * 8
    if dtype.dtype_bits != bits:
        raise BufferError(f"NumPy gives each {array.dtype} a byte, and a tensor packs them")
    address, is_read_only = array.__array_interface__["data"]
    strides = element_strides(array.strides, array.shape, array.itemsize)
    layout = Layout(address, HOST, str(array.dtype), bits, array.shape, strides, is_read_only)
    return layout.wrap(array)


def _stream_for_producer(array: Any) -> int | None:
    if not hasattr(array, "__dlpack_device__"):
        return None
    device_type, device_id = array.__dlpack_device__()
    return _order.stream_for_producer(DeviceId(int(device_type), device_id))


def _from_exporter(array: Any) -> Value:
    stream = _stream_for_producer(array)
    named = {} if stream is None else {"stream": stream}
    # Older producers lack `max_version`, and the oldest `stream` too.
    try:
        capsule = array.__dlpack__(**named, max_version=_native.DLPACK_VERSION)
    except TypeError:
        try:
            capsule = array.__dlpack__(**named)
        except TypeError:
            capsule = array.__dlpack__()
    # JAX's arrays are immutable, but it exports them in the old form, which cannot say so.
    return _native.from_capsule(capsule, read_only=is_instance(array, "jax", "Array"))


def _cuda_array_device(array: Any, address: int) -> DeviceId:
    """The interface names no device, so the array's own attribute or else a driver says."""
    if device := framework_device(getattr(array, "device", None)):
        return device
    before_driver(ROCM)
    device_types = [it for it in (CUDA, ROCM) if _globals.DeviceCount(it)]
    # An empty array may have no address.
    if device_types and not address:
        return current_of_type(device_types[0])
    for device_type in device_types:
        index = _globals.DeviceOfPointer(device_type, address)
        if index is not None:
            return DeviceId(device_type, index)
    raise BufferError(f"no CUDA or HIP device has memory at {address:#x}")


def _from_cuda_array(array: Any) -> Value:
    interface = array.__cuda_array_interface__
    if interface.get("mask") is not None:
        raise BufferError("a tensor has no mask")
    typestr = interface["typestr"]
    kind = TYPESTR_KINDS.get(typestr[1])
    if typestr[0] == ">" or kind is None:
        raise BufferError(f"no tensor has elements of the type {typestr!r}")
    size = int(typestr[2:])
    shape = tuple(interface["shape"])
    steps = interface.get("strides")
    address, is_read_only = interface["data"]
    layout = Layout(
        address,
        device=_cuda_array_device(array, address),
        dtype=kind if kind == "bool" else f"{kind}{size * 8}",
        element_bits=size * 8,
        shape=shape,
        strides=None if steps is None else element_strides(tuple(steps), shape, size),
        is_read_only=bool(is_read_only),
    )
    if (theirs := interface.get("stream")) is not None:
        ours = _order.current_stream(layout.device)
        _globals.StreamWaitNative(ours, _order.from_dlpack_stream(theirs))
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
        return _native.from_capsule(array)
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


def as_operand(array: Any, worker: DeviceId) -> Value:
    """A tensor for a copy, a fill or a save by Tenon itself.

    The current stream of `worker`, which will do that, is ordered after the array's earlier work.
    """
    if is_instance(array, "tvm_ffi.core", "Tensor"):
        tensor = as_tensor(array)
        _order.wait_for_aliased(_order.current_stream(worker), tensor)
        return tensor
    if _torch.is_tensor_class(type(array)):
        tensor = _torch.to_tensor(array, must_order=True)
    else:
        tensor = from_interface(array)
    device = Layout.of(tensor).device.driver
    if device != worker and _order.has_streams(device):
        # The producer has ordered its work before this stream, which is not the worker's.
        _globals.StreamSynchronize(_order.current_stream(device))
    return tensor

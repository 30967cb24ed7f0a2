"""What lets a tensor be used with no framework: its size, moving it, copying and pickling."""

from __future__ import annotations

import ctypes
from typing import Any, cast

from . import _buffer, _globals, _native, _types
from ._device import HOST, DeviceLike, as_device
from ._layout import Layout, to_tensor
from ._native import DeviceId, Value
from ._order import finished_copy


def _unpickle(
    data: bytes, shape: tuple[int, ...], dtype: str, device: tuple[int, int]
) -> _types.Tensor:
    """Pickles name this function, so its name and its parameters stay."""
    as_bytes = _buffer.describe(memoryview(data))
    source = as_bytes._replace(dtype=dtype, shape=shape, strides=None).wrap(data)
    if Layout.of(source).nbytes != len(data):
        raise ValueError(f"a pickled {dtype} tensor of shape {shape} has {len(data)} bytes")
    return to_tensor(finished_copy(source, DeviceId(*device)))


def _copy_now(array: Any, device: DeviceId) -> Value:
    """Refuses in a capture on the array's device, whose recorded writes the copy would miss."""
    tensor = _native.convert(array)
    stream = _native.chosen_stream(Layout.of(tensor).device.driver)
    if stream and _globals.StreamIsCapturing(stream):
        raise RuntimeError("a capture cannot record a copy that waits: use stream.copy")
    return finished_copy(tensor, device)


class Methods:
    """The members that the package's tensors add to the binding's."""

    __slots__ = ()

    def __len__(self) -> int:
        """Its first extent."""
        shape = Layout.of(self).shape
        if not shape:
            raise TypeError("a tensor with no axes has no length")
        return shape[0]

    def __bool__(self) -> bool:
        """True, as any `tvm_ffi` object is. A scalar refuses: `if mask[i]` means its value."""
        if not Layout.of(self).shape:
            raise TypeError("a tensor's value is not read as a bool: use numpy.asarray")
        return True

    @property
    def nbytes(self) -> int:
        """The size of its elements together, whatever its strides."""
        return Layout.of(self).nbytes

    def to(self, device: DeviceLike) -> _types.Tensor:
        """Itself if it is on that device. Otherwise a compact copy, which is complete on return."""
        target = as_device(device)
        if Layout.of(self).device == target:
            return cast("_types.Tensor", self)
        return to_tensor(_copy_now(self, target))

    def __copy__(self) -> _types.Tensor:
        """A compact, writable copy on the same device."""
        return to_tensor(_copy_now(self, Layout.of(self).device))

    def __deepcopy__(self, memo: dict[int, Any]) -> _types.Tensor:
        return self.__copy__()

    def __reduce__(self) -> tuple[Any, ...]:
        """By its values. It is loaded on the same device, or on the CPU if that could read it."""
        layout = Layout.of(self)
        compact = _copy_now(self, HOST)
        buffer = (ctypes.c_char * layout.nbytes).from_address(Layout.of(compact).address)
        device = HOST if layout.device.is_host_accessible else layout.device
        return _unpickle, (bytes(buffer), layout.shape, layout.dtype, device.as_pair())

"""What lets a tensor be used with no framework: its size, moving it, copying and pickling."""

from __future__ import annotations

import ctypes
from typing import Any, cast

from . import _buffer, _native, _types
from ._device import HOST, DeviceLike, Place, as_place
from ._layout import Layout, to_tensor
from ._order import finished_copy


def _layout(tensor: object) -> Layout:
    return Layout.of(_native.convert(tensor))


def _unpickle(data: bytes, shape: tuple[int, ...], dtype: str, place: Place) -> _types.Tensor:
    """Pickles name this function, so its name and its parameters stay."""
    as_bytes = _buffer.describe(memoryview(data))
    source = as_bytes._replace(dtype=dtype, shape=shape, strides=None).wrap(data)
    if Layout.of(source).nbytes != len(data):
        raise ValueError(f"a pickled {dtype} tensor of shape {shape} has {len(data)} bytes")
    return to_tensor(finished_copy(source, place))


class Methods:
    __slots__ = ()

    def __len__(self) -> int:
        shape = _layout(self).shape
        if not shape:
            raise TypeError("a tensor with no axes has no length")
        return shape[0]

    def __bool__(self) -> bool:
        """True, as any `tvm_ffi` object is. A scalar refuses: `if mask[i]` means its value."""
        if not _layout(self).shape:
            raise TypeError("a tensor's value is not read as a bool: use numpy.asarray")
        return True

    @property
    def nbytes(self) -> int:
        """The size of its elements together, whatever its strides."""
        return _layout(self).nbytes

    def to(self, device: DeviceLike) -> _types.Tensor:
        """Itself if it is on that device. Otherwise a compact copy, which is complete on return."""
        tensor, place = _native.convert(self), as_place(device)
        if Layout.of(tensor).place == place:
            return cast("_types.Tensor", self)
        return to_tensor(finished_copy(tensor, place))

    def __copy__(self) -> _types.Tensor:
        """A compact, writable copy on the same device."""
        tensor = _native.convert(self)
        return to_tensor(finished_copy(tensor, Layout.of(tensor).place))

    def __deepcopy__(self, memo: dict[int, Any]) -> _types.Tensor:
        return self.__copy__()

    def __reduce__(self) -> tuple[Any, ...]:
        """By its values. It is loaded on the same device, or on the CPU if that could read it."""
        layout = _layout(self)
        compact = finished_copy(_native.convert(self), HOST)
        data = bytes((ctypes.c_char * layout.nbytes).from_address(Layout.of(compact).address))
        place = HOST if _native.is_host_accessible(layout.place[0]) else layout.place
        return _unpickle, (data, layout.shape, layout.dtype, place)

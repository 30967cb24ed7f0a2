"""Streams, and graphs captured from them."""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral
from typing import Any, Literal

import tvm_ffi
from tvm_ffi import Device, DLDeviceType

from . import _arguments, _globals
from ._device import DeviceLike, as_device, type_name
from ._module import adopt, as_function, chosen
from ._tensor import Keep, as_pointer, from_dlpack

Access = Literal["r", "w", "rw"] | None

_ACCESS_CODES = {None: 0, "r": 1, "w": 2, "rw": 3}


def _native_handle(stream: Any) -> Any:
    if isinstance(stream, Integral | ctypes.c_void_p):
        return stream
    if hasattr(stream, "__cuda_stream__"):
        return stream.__cuda_stream__()[1]
    for name in ("cuda_stream", "ptr"):  # PyTorch's and CuPy's.
        if hasattr(stream, name):
            return getattr(stream, name)
    raise TypeError(f"{type_name(stream)} is neither a stream nor a stream's handle")


def _native_device(stream: Any) -> Device:
    index = getattr(stream, "device_index", getattr(stream, "device_id", None))
    if not isinstance(index, int) or index < 0:
        raise TypeError(f"this {type_name(stream)} does not name its device: pass `device`")
    # Frameworks built for HIP still call their devices "cuda".
    has_hip = _globals.DeviceCount(DLDeviceType.kDLROCM) > 0
    has_cuda = _globals.DeviceCount(DLDeviceType.kDLCUDA) > 0
    if has_hip and has_cuda:
        raise ValueError("the stream could be HIP's or CUDA's: pass `device`")
    return tvm_ffi.device("rocm" if has_hip else "cuda", index)


def _access_codes(access: Sequence[Access], count: int) -> bytes:
    if isinstance(access, str):
        raise TypeError("access is a list, with an entry for each argument, not a str")
    if len(access) != count:
        raise ValueError(f"access has {len(access)} entries for {count} arguments")
    for position, entry in enumerate(access):
        if entry not in _ACCESS_CODES:
            raise ValueError(f"access #{position} is {entry!r}, not 'r', 'w', 'rw' or None")
    return bytes(_ACCESS_CODES[entry] for entry in access)


class Stream:
    """A queue of work on one device. Inside `with stream:`, this thread's kernels run on it."""

    def __init__(self, device: DeviceLike | None = None) -> None:
        self._stream: tvm_ffi.Object = _globals.StreamCreate(as_device(device))

    @classmethod
    def wrap(cls, stream: Any, device: DeviceLike | None = None) -> "Stream":
        """A framework's own stream, which is kept alive, or a native handle on `device`."""
        if isinstance(stream, Stream):
            raise TypeError("this is a tenon.Stream already")
        handle = as_pointer(_native_handle(stream))
        place = _native_device(stream) if device is None else as_device(device)
        wrapped = cls.__new__(cls)
        wrapped._stream = _globals.StreamWrap(place, handle, Keep(stream))
        return wrapped

    def __tvm_ffi_object__(self) -> tvm_ffi.Object:
        return self._stream

    def __repr__(self) -> str:
        return f"<tenon.Stream {self.handle:#x} on {self.device}>"

    def __enter__(self) -> "Stream":
        chosen.streams.append(self._stream)
        return self

    def __exit__(self, *exception: object) -> None:
        # Generators and coroutines can leave their blocks in any order.
        streams = chosen.streams
        del streams[max(i for i, stream in enumerate(streams) if stream is self._stream)]

    @property
    def device(self) -> Device:
        device: Device = _globals.StreamGetDevice(self._stream)
        return device

    @property
    def handle(self) -> int:
        """The driver's own handle, such as `torch.cuda.ExternalStream` takes."""
        return int(_globals.StreamGetNative(self._stream))

    def is_idle(self) -> bool:
        return bool(_globals.StreamIsIdle(self._stream))

    def synchronize(self) -> None:
        """Waits for the work queued so far."""
        _globals.StreamSynchronize(self._stream)

    def copy(self, source: Any, target: Any) -> None:
        """Queues a copy between arrays of equal shape and dtype, on any devices."""
        _globals.StreamCopy(self._stream, from_dlpack(source), from_dlpack(target))

    def call(self, function: Callable[..., Any], *args: Any) -> Any:
        """Calls a function on this stream, with its arrays where they are."""
        converted = _arguments.convert(args, has_stream=True)
        with self:
            return adopt(_globals.StreamCall(self._stream, as_function(function), *converted))

    def call_staged(
        self, function: Callable[..., Any], *args: Any, access: Sequence[Access] | None = None
    ) -> Any:
        """Copies host arrays and bytes to the device, calls, copies them back, and waits.

        `access` says for each argument what the function does with it, which saves copies: reads
        it ("r"), writes every element ("w"), or both ("rw"). None passes it as it is.
        """
        codes = None if access is None else _access_codes(access, len(args))
        converted = _arguments.convert(args, has_stream=True)
        with self:
            return adopt(
                _globals.StreamCallStaged(self._stream, as_function(function), codes, *converted)
            )

    @contextmanager
    def capture(self) -> Iterator["Graph"]:
        """Records the block's calls and copies in a graph, and runs none of them."""
        graph = Graph(self)
        _globals.GraphBegin(self._stream)
        try:
            with self:
                yield graph
        except BaseException:
            _globals.GraphAbandon(self._stream)
            raise
        graph._graph = _globals.GraphEnd(self._stream)


class Graph:
    """Work that `Stream.capture` recorded. It keeps alive the arrays that the work uses."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._graph: tvm_ffi.Object | None = None

    def __tvm_ffi_object__(self) -> tvm_ffi.Object:
        if self._graph is None:
            raise RuntimeError("this graph's capture has not ended, or it failed")
        return self._graph

    def launch(self, stream: Stream | None = None) -> None:
        """Queues the work again: on `stream`, or else on the one that it was captured from."""
        stream = self._stream if stream is None else stream
        if not isinstance(stream, Stream):
            raise TypeError(f"a graph is launched on a tenon.Stream, not {type_name(stream)}")
        with stream:
            _globals.GraphLaunch(self.__tvm_ffi_object__(), stream)

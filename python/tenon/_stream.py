"""Streams: queues of work on one device."""

from __future__ import annotations

import atexit
import ctypes
import operator
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal, TypeAlias, TypeVar

from . import _element, _globals, _graph, _native, _order, _stream_like, _torch, _types
from ._device import DeviceLike, as_device, name_of, to_device
from ._dtype import as_dtype
from ._event import Event
from ._function import Function, bind_keywords, to_function
from ._graph import Graph
from ._import import as_operand
from ._layout import Layout, to_tensor
from ._native import ASCEND, CUDA, ROCM, Value
from ._object import is_instance
from ._op.operator import Operator
from ._stream_like import StreamBase, StreamLike, as_stream, on_stream
from ._tensor import ShapeLike, as_ints

Access: TypeAlias = Literal["r", "w", "rw"] | None

_S = TypeVar("_S", bound="Stream")
_ACCESS_CODES = {
    None: _native.ACCESS_AS_IS,
    "r": _native.ACCESS_READ,
    "w": _native.ACCESS_WRITE,
    "rw": _native.ACCESS_READ_WRITE,
}

_wrapped_npu_streams: weakref.WeakSet[Stream] = weakref.WeakSet()


@atexit.register
def _keep_wrapped_npu_streams() -> None:
    """Leaks them at exit.

    torch_npu destroys its streams before Python drops globals, and a release would use them.
    """
    for stream in _wrapped_npu_streams:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(stream._value))


def _access_codes(access: Sequence[Access], count: int) -> bytes:
    if isinstance(access, str):
        raise TypeError("access is a list, with an entry for each argument, not a str")
    if len(access) != count:
        raise ValueError(f"access has {len(access)} entries for {count} arguments")
    for position, entry in enumerate(access):
        if entry not in _ACCESS_CODES:
            raise ValueError(f"access #{position} is {entry!r}, not 'r', 'w', 'rw' or None")
    return bytes(_ACCESS_CODES[entry] for entry in access)


class Stream(StreamBase):
    """A queue of work on one device. Inside `with stream:`, this task's kernels run on it."""

    def __init__(self, device: DeviceLike | None = None, *, priority: int = 0) -> None:
        """A lower `priority` is more urgent. It is clamped to the device's range."""
        if operator.index(priority):
            self._value = _globals.StreamCreateWithPriority(as_device(device), priority)
        else:
            self._value = _globals.StreamCreate(as_device(device))

    @classmethod
    def wrap(cls: type[_S], stream: Any, device: DeviceLike | None = None) -> _S:
        """A framework's own stream, which is kept alive, or a native handle on `device`."""
        if isinstance(stream, Stream):
            raise TypeError("this is a tenon.Stream already")
        handle = _stream_like.handle_of(stream)
        device_id = _stream_like.device_of(stream) if device is None else as_device(device)
        wrapped = cls.__new__(cls)
        wrapped._value = _order.wrap(device_id, handle, Value.opaque(stream))
        if device_id.driver.type == ASCEND:
            _wrapped_npu_streams.add(wrapped)
        return wrapped

    def __repr__(self) -> str:
        return f"<tenon.Stream {self.handle:#x} on {name_of(self._device)}>"

    def __enter__(self: _S) -> _S:
        """Runs this task's kernels on the stream, until the block ends."""
        _native.enter(self._value)
        return self

    def __exit__(self, *exception: object) -> None:
        _native.leave(self._value)

    def _as_argument(self) -> Value:
        """Its handle, as for any other package's stream."""
        return Value.pointer(self.handle)

    @property
    def device(self) -> _types.Device:
        """The device that runs its work."""
        return to_device(self._device)

    @property
    def handle(self) -> int:
        """The driver's own handle, such as `torch.cuda.ExternalStream` takes."""
        return int(_globals.StreamGetNative(self._value))

    @property
    def __cuda_stream__(self) -> Callable[[], tuple[int, int]]:
        """The protocol of `cuda.core`, CuPy and PyTorch. Only a GPU's stream has it."""
        if self._device.type not in (CUDA, ROCM):
            raise AttributeError(f"a stream on {name_of(self._device)} has no __cuda_stream__")
        return lambda: (0, self.handle)

    def is_idle(self) -> bool:
        """Whether all of its work has finished. It does not wait."""
        return bool(_globals.StreamIsIdle(self._value))

    def synchronize(self) -> None:
        """Waits for the work queued so far."""
        _globals.StreamSynchronize(self._value)

    def record(self) -> Event:
        """A new event that marks the work queued so far."""
        event = Event(self._device)
        event.record(self)
        return event

    def wait(self, other: Event | StreamLike) -> None:
        """Orders later work after an event, or after another stream's work so far."""
        if isinstance(other, Event):
            _globals.StreamWaitEvent(self._value, other._value)
        elif other is None:
            raise TypeError("a stream waits for an event or a stream, not None")
        else:
            _order.wait_for(self._value, as_stream(other, self._device))

    def empty(self, shape: ShapeLike, dtype: object = "uint8") -> _types.Tensor:
        """New memory, not cleared, that is used and reused in this stream's order."""
        return to_tensor(_globals.StreamEmpty(self._value, as_ints(shape), as_dtype(dtype)))

    def _operand(self, array: Any) -> Value:
        with on_stream(self._value):
            return as_operand(array, self._device)

    def copy(self, source: Any, target: Any) -> None:
        """Queues a copy between arrays of equal shape and dtype, on any devices."""
        _globals.StreamCopy(self._value, self._operand(source), self._operand(target))
        _torch.torch_note_write(target)

    def fill(self, target: Any, value: complex | bytes) -> None:
        """Queues a fill with a number, which must fit the dtype, or with one element's bytes."""
        tensor = self._operand(target)
        element = _element.encode(value, Layout.of(tensor).dtype)
        _globals.StreamFill(self._value, tensor, element)
        _torch.torch_note_write(target)

    def upload(self, array: Any) -> _types.Tensor:
        """Queues a copy to a new, stream-ordered tensor. A pageable array is read before return."""
        return to_tensor(_globals.StreamUpload(self._value, self._operand(array)))

    def download(self, array: Any) -> _types.Tensor:
        """Copies an array to a new host tensor, and waits. `numpy.asarray` takes the result."""
        return to_tensor(_globals.StreamDownload(self._value, self._operand(array)))

    def call(self, function: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
        """Calls a function on this stream, with its arrays where they are."""
        if isinstance(function, Operator):  # It needs the frameworks' own arrays, for gradients.
            with self:
                return function(*args, **keywords)
        kernel = to_function(function)
        if keywords:
            args = bind_keywords(kernel, args, keywords)
        return _native.call_on(self._value, kernel, args)

    def call_staged(
        self,
        function: Callable[..., Any],
        *args: Any,
        access: Sequence[Access] | None = None,
        **keywords: Any,
    ) -> Any:
        """Copies host arrays and bytes to the device, calls, copies them back, and waits.

        A signature saves copies. Without one, `access` says what the function does with each
        argument: reads it ("r"), writes every element ("w"), or both ("rw"). None passes it
        as it is.
        """
        if isinstance(function, Operator):
            raise TypeError("an operator cannot be staged: stage its function, or use `call`")
        kernel = to_function(function)
        args = bind_keywords(kernel, args, keywords)
        codes = None if access is None else _access_codes(access, len(args))
        return _native.call_staged(self._value, kernel, args, codes)

    def time(self, function: Callable[..., Any], *args: Any, repeat: int = 1) -> float:
        """Calls a function `repeat` times, waits, and gives the device's milliseconds a call."""
        if operator.index(repeat) < 1:
            raise ValueError(f"repeat is {repeat}, and must be at least 1")
        if is_instance(function, "tvm_ffi", "Function"):
            function = Function(function)
        with self:
            start = self.record()
            for _ in range(repeat):
                function(*args)
            end = self.record()
        return start.elapsed(end) / repeat

    @contextmanager
    def capture(self, *, share: Graph | None = None) -> Iterator[Graph]:
        """Records the block's calls and copies in a graph, and runs none of them.

        With `share`, its temporaries use the memory of that graph's, and their launches take turns.
        """
        with self, _graph.capture(self, share) as graph:
            yield graph

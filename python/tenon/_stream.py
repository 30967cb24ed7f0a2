"""Streams, with the events and graphs that they make."""

from __future__ import annotations

import atexit
import ctypes
import operator
import time
import weakref
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal, TypeAlias, TypeVar

from . import _foreign_stream, _globals, _native, _order, _torch, _types
from ._device import (
    DeviceLike,
    Place,
    as_device,
    as_place,
    name_of,
    to_device,
)
from ._dtype import as_dtype
from ._function import Function, prepare_call
from ._import import as_operand
from ._layout import Layout, to_tensor
from ._native import ASCEND, CUDA, ROCM, Value
from ._object import Object, is_instance, type_name
from ._op.operator import Operator
from ._tensor import ShapeLike, as_ints

Access: TypeAlias = Literal["r", "w", "rw"] | None
StreamLike: TypeAlias = int | Any
"""A `Stream`, a framework's stream, or a native handle."""

_S = TypeVar("_S", bound="Stream")
_ACCESS_CODES = {
    None: _native.ACCESS_AS_IS,
    "r": _native.ACCESS_READ,
    "w": _native.ACCESS_WRITE,
    "rw": _native.ACCESS_READ_WRITE,
}
# An awaited event is polled at each turn of the loop for this long, and then once in this long.
_POLL_SECONDS = 0.001

_wrapped_npu_streams: weakref.WeakSet[Stream] = weakref.WeakSet()


@atexit.register
def _keep_wrapped_npu_streams() -> None:
    """torch_npu destroys its streams before Python drops globals, and a release would use them."""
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


def as_stream(stream: StreamLike | None, place: Place) -> Value:
    """For work on `place`. None is the stream that a kernel called now would get there."""
    if isinstance(stream, Stream):
        return stream._value
    if stream is not None:
        handle, place = _foreign_stream.handle_of(stream), _foreign_stream.place_of(stream, place)
        return _order.wrap(place, handle, Value.opaque(stream))
    return _order.current_stream(place)


@contextmanager
def following(stream: Value) -> Iterator[None]:
    """Callbacks, and the producers of arrays, follow `stream` meanwhile."""
    _native.enter(stream)
    try:
        yield
    finally:
        _native.leave(stream)


class Stream(Object):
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
        handle = _foreign_stream.handle_of(stream)
        place = _foreign_stream.place_of(stream) if device is None else as_place(device)
        wrapped = cls.__new__(cls)
        wrapped._value = _order.wrap(place, handle, Value.opaque(stream))
        if _native.driver_of(place[0]) == ASCEND:
            _wrapped_npu_streams.add(wrapped)
        return wrapped

    def __repr__(self) -> str:
        return f"<tenon.Stream {self.handle:#x} on {name_of(self._place)}>"

    def __enter__(self: _S) -> _S:
        _native.enter(self._value)
        return self

    def __exit__(self, *exception: object) -> None:
        _native.leave(self._value)

    def _as_argument(self) -> Value:
        """Its handle, as for any other package's stream."""
        return Value.pointer(self.handle)

    @property
    def _place(self) -> Place:
        place: Place = _globals.StreamGetDevice(self._value)
        return place

    @property
    def device(self) -> _types.Device:
        return to_device(self._place)

    @property
    def handle(self) -> int:
        """The driver's own handle, such as `torch.cuda.ExternalStream` takes."""
        return int(_globals.StreamGetNative(self._value))

    @property
    def __cuda_stream__(self) -> Callable[[], tuple[int, int]]:
        """The protocol of `cuda.core`, CuPy and PyTorch. Only a GPU's stream has it."""
        if self._place[0] not in (CUDA, ROCM):
            raise AttributeError(f"a stream on {name_of(self._place)} has no __cuda_stream__")
        return lambda: (0, self.handle)

    def is_idle(self) -> bool:
        return bool(_globals.StreamIsIdle(self._value))

    def synchronize(self) -> None:
        """Waits for the work queued so far."""
        _globals.StreamSynchronize(self._value)

    def record(self) -> Event:
        """A new event that stands for the work queued so far."""
        event = Event.__new__(Event)
        event._create(self._place)
        event.record(self)
        return event

    def wait(self, other: Event | StreamLike) -> None:
        """Orders later work after an event, or after another stream's work so far."""
        if isinstance(other, Event):
            _globals.StreamWaitEvent(self._value, other._value)
        elif other is None:
            raise TypeError("a stream waits for an event or a stream, not None")
        else:
            _order.wait_for(self._value, as_stream(other, self._place))

    def empty(self, shape: ShapeLike, dtype: object = "uint8") -> _types.Tensor:
        """New memory, not cleared, that is used and reused in this stream's order."""
        return to_tensor(_globals.StreamEmpty(self._value, as_ints(shape), as_dtype(dtype)))

    def _operand(self, array: Any) -> Value:
        with following(self._value):
            return as_operand(array, self._place)

    def copy(self, source: Any, target: Any) -> None:
        """Queues a copy between arrays of equal shape and dtype, on any devices."""
        _globals.StreamCopy(self._value, self._operand(source), self._operand(target))
        _torch.note_writes([target])

    def fill(self, target: Any, value: complex | bytes) -> None:
        """Queues giving every element a number, which must fit its dtype, or an element's bytes."""
        from ._element import encode

        tensor = self._operand(target)
        _globals.StreamFill(self._value, tensor, encode(value, Layout.of(tensor).dtype))
        _torch.note_writes([target])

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
        value, args, written = prepare_call(function, args, keywords)
        return _native.call_on(self._value, value, args, written or 0)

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
        value, args, written = prepare_call(function, args, keywords)
        codes = None if access is None else _access_codes(access, len(args))
        return _native.call_staged(self._value, value, args, codes, written)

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
            return start.elapsed(self.record()) / repeat

    @contextmanager
    def capture(self, *, share: Graph | None = None) -> Iterator[Graph]:
        """Records the block's calls and copies in a graph, and runs none of them.

        With `share`, its temporaries use the memory of that graph's, and their launches take turns.
        """
        if share is not None and not isinstance(share, Graph):
            raise TypeError(f"`share` is a tenon.Graph, not {type_name(share)}")
        graph = Graph(self)
        written: dict[int, Any] = {}
        with self:
            if share is None:
                _globals.GraphBegin(self._value)
            else:
                _globals.GraphBeginSharing(self._value, share._value)
            outer = _torch.written_in_capture.set(written)
            try:
                yield graph
            except BaseException:
                _globals.GraphAbandon(self._value)
                raise
            finally:
                _torch.written_in_capture.reset(outer)
            graph._graph = _globals.GraphEnd(self._value)
        graph._written = list(written.values())


class Event(Object):
    """A point in a stream's work. Until it is recorded it counts as done."""

    def __init__(self, device: DeviceLike | None = None) -> None:
        self._create(as_place(device))

    def _create(self, place: Place) -> None:
        self._place, self._value = place, _globals.EventCreate(Value.device(*place))

    def __repr__(self) -> str:
        return f"<tenon.Event on {name_of(self._place)}>"

    @property
    def device(self) -> _types.Device:
        return to_device(self._place)

    @property
    def handle(self) -> int:
        """The driver's own, which is valid while this object lives."""
        return int(_globals.EventGetNative(self._value))

    def record(self, stream: StreamLike | None = None) -> None:
        """Has it stand for the work so far on a stream of its device, by default the current."""
        _globals.EventRecord(self._value, as_stream(stream, self._place))

    def is_done(self) -> bool:
        return bool(_globals.EventIsDone(self._value))

    def synchronize(self) -> None:
        """Waits until it is done."""
        _globals.EventSynchronize(self._value)

    def __await__(self) -> Generator[Any, None, None]:
        """Waits until it is done, while asyncio's other tasks run."""
        import asyncio  # It is slow to import, and the caller has.

        # Polled, since a thread that waited could not be cancelled, and there may be thousands.
        started = time.monotonic()
        while not self.is_done():
            is_early = time.monotonic() - started < _POLL_SECONDS
            yield from asyncio.sleep(0 if is_early else _POLL_SECONDS).__await__()

    def elapsed(self, end: Event) -> float:
        """Waits for both, and gives the milliseconds from this event to `end`."""
        if not isinstance(end, Event):
            raise TypeError(f"`end` is a tenon.Event, not {type_name(end)}")
        return float(_globals.EventElapsed(self._value, end._value))


class Graph(Object):
    """Work that `Stream.capture` recorded. It keeps alive the arrays that the work uses."""

    def __init__(self, stream: Stream) -> None:
        self._stream: Stream | None = stream
        self._graph: Value | None = None
        self._written: list[Any] = []  # PyTorch's tensors, for autograd.

    def _parts(self) -> tuple[Value, Stream]:
        graph, stream = self._graph, self._stream
        if stream is None:
            raise RuntimeError("this graph is closed")
        if graph is None:
            raise RuntimeError("this graph's capture has not ended, or it failed")
        return graph, stream

    @property
    def _value(self) -> Value:  # type: ignore[override]
        return self._parts()[0]

    @property
    def handle(self) -> int:
        """The driver's own executable graph, which is valid until this one is closed."""
        return int(_globals.GraphGetNative(self._value))

    def launch(self, stream: StreamLike | None = None) -> None:
        """Queues the work again: on `stream`, or else on the one that it was captured from."""
        graph, own = self._parts()
        target = own._value if stream is None else as_stream(stream, own._place)
        with following(target):
            _globals.GraphLaunch(graph, target)
        if self._written:
            _torch.note_replayed_writes(self._written)

    def close(self) -> None:
        """Lets go of the graph now. Its arrays go once its launches are done."""
        self._graph = self._stream = None
        self._written = []

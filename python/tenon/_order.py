"""Orders Tenon's streams with those of the frameworks that it shares arrays with."""

import sys

from . import _globals, _native
from ._device import HOST, Place
from ._layout import Layout
from ._native import ASCEND, CUDA, ROCM, Value

NO_ORDER = -1
"""DLPack's `stream` for a consumer that sees to the order itself."""


def driver_place(place: Place) -> Place:
    """The device whose streams serve memory at `place`."""
    return _native.driver_of(place[0]), place[1]


def has_streams(place: Place) -> bool:
    """Whether this is a GPU that Tenon drives, so that its streams may have work there."""
    is_gpu = place[0] in (CUDA, ROCM, ASCEND)
    return is_gpu and _native.is_on_tenon() and place[1] < _globals.DeviceCount(place[0])


def wrap(place: Place, handle: int, owner: Value | None = None) -> Value:
    stream: Value = _globals.StreamWrap(Value.device(*place), Value.pointer(handle), owner)
    return stream


def current_stream(place: Place) -> Value:
    """The stream that a kernel called now would get there."""
    return _native.chosen_stream(*place) or wrap(place, _native.stream_for(*place))


def without_aliases(handle: int) -> int:
    """1 is the default stream, and 2 is the per-thread one, which is ordered with that."""
    return handle if handle > 2 else 0


def torch_npu_stream(place: Place) -> int:
    """torch_npu's current stream, or 0. Asking drains its queue on the host, so ask each time."""
    npu = sys.modules.get("torch_npu") if place[0] == ASCEND else None
    return int(npu._C._npu_getCurrentRawStream(place[1])) if npu else 0


def wait_for(consumer: Value, producer: Value) -> None:
    """Orders the consumer's later work after the producer's so far, with no wait on the host."""
    event = _globals.EventCreate(Value.device(*_globals.StreamGetDevice(producer)))
    _globals.EventRecord(event, producer)
    _globals.StreamWaitEvent(consumer, event)


def precede_framework(stream: Value, native: int) -> None:
    """Nothing has run yet in a capture, and a wait would draw the framework's stream into it."""
    if not _globals.StreamIsCapturing(stream):
        theirs = wrap(_globals.StreamGetDevice(stream), native)
        _globals.StreamWaitNative(theirs, _globals.StreamGetNative(stream))


def our_stream(place: Place) -> int | None:
    """What to pass to a producer as DLPack's `stream`. None is the default stream."""
    place = driver_place(place)
    if place[0] not in (CUDA, ROCM):
        return None
    chosen = _native.chosen_stream(*place)
    # A producer's wait for work outside the capture would invalidate it.
    if chosen and _globals.StreamIsCapturing(chosen):
        return NO_ORDER
    return _native.stream_for(*place) or None


def before_export(tensor: Value, place: Place, handle: int) -> None:
    """Has a consumer's stream wait for the work that Tenon's streams have queued on a tensor."""
    place = driver_place(place)
    if has_streams(place):
        # The result would keep the consumer's stream, which may be destroyed before it.
        _globals.StreamClaim(wrap(place, without_aliases(handle)), tensor)


def before_host_read(tensor: Value) -> None:
    """Waits for the work that Tenon's streams have queued on a tensor."""
    if _native.is_on_tenon():
        _globals.StreamClaim(wrap(HOST, 0), tensor)


def finished_copy(tensor: Value, place: Place) -> Value:
    """A compact copy at `place`, which is complete on return."""
    _native.require_tenon("copying a tensor")
    layout = Layout.of(tensor)
    worker = driver_place(layout.place if place == HOST else place)
    stream = _globals.StreamCreate(Value.device(*worker))
    twin = layout.empty_on(place)
    _globals.StreamClaim(stream, tensor)
    _globals.StreamCopy(stream, tensor, twin)
    _globals.StreamSynchronize(stream)
    return twin

"""Orders Tenon's streams with those of the frameworks that it shares arrays with."""

from . import _globals, _native
from ._device import ASCEND, CUDA, CUDA_MANAGED, HOST, ROCM, Place
from ._native import Value

NO_ORDER = -1
"""DLPack's `stream` for a consumer that sees to the order itself."""

captures: list[tuple[Place, int]] = []
"""The device and native handle of each stream that is in `Stream.capture`."""


def wrap(place: Place, handle: int, owner: Value | None = None) -> Value:
    stream: Value = _globals.StreamWrap(Value.device(*place), Value.pointer(handle), owner)
    return stream


def without_aliases(handle: int) -> int:
    """1 is the default stream, and 2 is the per-thread one, which is ordered with that."""
    return handle if handle > 2 else 0


def wait_for(consumer: Value, producer: Value) -> None:
    """Orders the consumer's later work after the producer's so far, with no wait on the host."""
    event = _globals.EventCreate(Value.device(*_globals.StreamGetDevice(producer)))
    _globals.EventRecord(event, producer)
    _globals.StreamWaitEvent(consumer, event)


def our_stream(place: Place) -> int | None:
    """What to pass to a producer as DLPack's `stream`. None is the default stream."""
    kind = CUDA if place[0] == CUDA_MANAGED else place[0]
    handle = _native.stream_for(kind, place[1]) if kind in (CUDA, ROCM) else 0
    # A producer's wait for work outside the capture would invalidate it.
    return NO_ORDER if ((kind, place[1]), handle) in captures else handle or None


def before_export(tensor: Value, place: Place, handle: int) -> None:
    """Has a consumer's stream wait for the work that Tenon's streams have queued on a tensor."""
    if place[0] in (CUDA, ROCM, ASCEND) and place[1] < _globals.DeviceCount(place[0]):
        # The result would keep the consumer's stream, which may be destroyed before it.
        _globals.StreamClaim(wrap(place, without_aliases(handle)), tensor)


def before_host_read(tensor: Value) -> None:
    """Waits for the work that Tenon's streams have queued on a tensor."""
    _globals.StreamClaim(wrap(HOST, 0), tensor)

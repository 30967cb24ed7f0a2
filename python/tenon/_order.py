"""Orders Tenon's streams with those of the frameworks that it shares arrays with."""

import sys

from . import _globals, _native
from ._device import HOST
from ._layout import Layout
from ._native import ASCEND, CUDA, ROCM, DeviceId, Value

NO_ORDER = -1
"""DLPack's `stream` for a consumer that sees to the order itself."""


def has_streams(device: DeviceId) -> bool:
    """Whether this is a GPU that Tenon drives, so that its streams may have work there."""
    if device.type not in (CUDA, ROCM, ASCEND) or not _native.is_on_tenon():
        return False
    return bool(device.index < _globals.DeviceCount(device.type))


def device_of(stream: Value) -> DeviceId:
    device: DeviceId = _globals.StreamGetDevice(stream)
    return device


def wrap(device: DeviceId, handle: int, owner: Value | None = None) -> Value:
    """A stream object for a native handle, which `owner` keeps valid."""
    stream: Value = _globals.StreamWrap(device, Value.pointer(handle), owner)
    return stream


def current_stream(device: DeviceId) -> Value:
    """The stream that a kernel called now would get there."""
    return _native.chosen_stream(device) or wrap(device, _native.stream_for(device))


def from_dlpack_stream(number: int) -> int:
    """Its handle. 1 is the default stream, and 2 the per-thread one, which is ordered with that."""
    return number if number > 2 else 0


def torch_npu_stream(device: DeviceId) -> int:
    """torch_npu's current stream, or 0. Asking drains its queue on the host, so ask each time."""
    npu = sys.modules.get("torch_npu")
    if npu is None or device.type != ASCEND:
        return 0
    return int(npu._C._npu_getCurrentRawStream(device.index))


def wait_for(consumer: Value, producer: Value) -> None:
    """Orders the consumer's later work after the producer's so far, with no wait on the host."""
    event = _globals.EventCreate(device_of(producer))
    _globals.EventRecord(event, producer)
    _globals.StreamWaitEvent(consumer, event)


def wait_for_aliased(stream: Value, tensor: Value) -> None:
    """If a tensor is an alias on a GPU, orders `stream` after the work of its framework."""
    theirs = _native.aliased_stream(tensor)
    if theirs is None:
        return
    device = Layout.of(tensor).device.driver
    if device == device_of(stream):
        _globals.StreamWaitNative(stream, theirs)
    else:
        _globals.StreamSynchronize(wrap(device, theirs))


def precede_framework(stream: Value, native: int) -> None:
    """Has a framework's native stream wait for `stream`, on the same device."""
    # Nothing has run yet in a capture, and a wait would draw the framework's stream into it.
    if not _globals.StreamIsCapturing(stream):
        theirs = wrap(device_of(stream), native)
        _globals.StreamWaitNative(theirs, _globals.StreamGetNative(stream))


def stream_for_producer(device: DeviceId) -> int | None:
    """What to pass to a producer as DLPack's `stream`. None is the default stream."""
    device = device.driver
    if device.type not in (CUDA, ROCM):
        return None
    chosen = _native.chosen_stream(device)
    # A producer's wait for work outside the capture would invalidate it.
    if chosen and _globals.StreamIsCapturing(chosen):
        return NO_ORDER
    return _native.stream_for(device) or None


def _wait_for_tensor(stream: Value, tensor: Value) -> None:
    wait_for_aliased(stream, tensor)
    # The result is dropped, since it would keep a consumer's stream, which may be destroyed first.
    _globals.StreamClaim(stream, tensor)


def before_export(tensor: Value, device: DeviceId, stream: int) -> None:
    """Has a consumer's stream, as DLPack numbers it, wait for the work queued on a tensor."""
    if has_streams(device.driver):
        _wait_for_tensor(wrap(device.driver, from_dlpack_stream(stream)), tensor)


def before_host_read(tensor: Value) -> None:
    """Waits for the work that is queued on a tensor."""
    if _native.is_on_tenon():
        _wait_for_tensor(wrap(HOST, 0), tensor)


def finished_copy(tensor: Value, device: DeviceId) -> Value:
    """A compact copy on `device`, which is complete on return."""
    _native.require_tenon("copying a tensor")
    layout = Layout.of(tensor)
    worker = layout.device if device == HOST else device
    stream = _globals.StreamCreate(worker.driver)
    copy = layout.empty_on(device)
    _wait_for_tensor(stream, tensor)
    _globals.StreamCopy(stream, tensor, copy)
    _globals.StreamSynchronize(stream)
    return copy

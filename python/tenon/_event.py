"""Events: points in a stream's work."""

from __future__ import annotations

import time
from collections.abc import Generator
from typing import Any

from . import _globals, _types
from ._device import DeviceLike, as_device, name_of, to_device
from ._object import Object, type_name
from ._stream_like import StreamLike, as_stream

# An awaited event is polled at each turn of the loop for this long, and then once in this long.
_POLL_SECONDS = 0.001


class Event(Object):
    """A point in a stream's work. Until it is recorded it counts as done."""

    def __init__(self, device: DeviceLike | None = None) -> None:
        self._device = as_device(device)
        self._value = _globals.EventCreate(self._device)

    def __repr__(self) -> str:
        return f"<tenon.Event on {name_of(self._device)}>"

    @property
    def device(self) -> _types.Device:
        """The device whose streams can record it."""
        return to_device(self._device)

    @property
    def handle(self) -> int:
        """The driver's own event, which is valid while this object lives."""
        return int(_globals.EventGetNative(self._value))

    def record(self, stream: StreamLike | None = None) -> None:
        """Marks the work queued so far on a stream of its device, by default the current one."""
        _globals.EventRecord(self._value, as_stream(stream, self._device))

    def is_done(self) -> bool:
        """Whether the work that it marks has finished. It does not wait."""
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

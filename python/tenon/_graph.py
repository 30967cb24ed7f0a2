"""Graphs: a stream's work, recorded to be launched again."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from . import _globals, _torch
from ._native import Value
from ._object import Object, type_name
from ._stream_like import StreamBase, StreamLike, as_stream, on_stream


class _Captured(NamedTuple):
    graph: Value
    stream: StreamBase
    written: list[Any]
    """The PyTorch tensors that each launch writes, of which autograd must learn."""


class Graph(Object):
    """Work that `Stream.capture` recorded. It keeps alive the arrays that the work uses."""

    _captured: _Captured | None = None
    _is_closed = False

    def _require_captured(self) -> _Captured:
        captured = self._captured
        if self._is_closed:
            raise RuntimeError("this graph is closed")
        if captured is None:
            raise RuntimeError("this graph's capture has not ended, or it failed")
        return captured

    @property
    def _value(self) -> Value:  # type: ignore[override]
        return self._require_captured().graph

    @property
    def handle(self) -> int:
        """The driver's own executable graph, which is valid until this one is closed."""
        return int(_globals.GraphGetNative(self._value))

    def launch(self, stream: StreamLike | None = None) -> None:
        """Queues the work again: on `stream`, or else on the one that it was captured from."""
        captured = self._require_captured()
        own = captured.stream
        target = own._value if stream is None else as_stream(stream, own._device)
        with on_stream(target):
            _globals.GraphLaunch(captured.graph, target)
        if captured.written:
            _torch.note_replayed_writes(captured.written)

    def close(self) -> None:
        """Lets go of the graph now. Its arrays go once its launches are done."""
        self._is_closed = True
        self._captured = None


@contextmanager
def capture(stream: StreamBase, share: Graph | None) -> Iterator[Graph]:
    """`Stream.capture`, inside a block of that stream."""
    if share is None:
        _globals.GraphBegin(stream._value)
    elif isinstance(share, Graph):
        _globals.GraphBeginSharing(stream._value, share._value)
    else:
        raise TypeError(f"`share` is a tenon.Graph, not {type_name(share)}")
    graph = Graph()
    try:
        with _torch.collecting_writes() as written:
            yield graph
    except BaseException:
        _globals.GraphAbandon(stream._value)
        raise
    value = _globals.GraphEnd(stream._value)
    if not graph._is_closed:
        graph._captured = _Captured(value, stream, list(written.values()))

"""Refuses the overlaps between an operator's arguments that copying one of them would undo."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from .._layout import Layout
from .definition import Definition


class _Axis(NamedTuple):
    extent: int
    step: int
    """In bytes."""


class _Span(NamedTuple):
    start: int
    stop: int


def _element_bytes(layout: Layout) -> int:
    return max(layout.element_bits // 8, 1)


def _axes(layout: Layout) -> list[_Axis]:
    """Those that have more than one element."""
    size = _element_bytes(layout)
    if layout.strides is None:
        return [_Axis(layout.nbytes // size, size)]
    pairs = zip(layout.shape, layout.strides, strict=True)
    return [_Axis(extent, stride * size) for extent, stride in pairs if extent > 1]


def _span(layout: Layout, axes: list[_Axis]) -> _Span:
    """The addresses that these axes reach from a tensor's first element."""
    reaches = [(axis.extent - 1) * axis.step for axis in axes]
    start = layout.address + sum(reach for reach in reaches if reach < 0)
    last = layout.address + sum(reach for reach in reaches if reach > 0)
    return _Span(start, last + _element_bytes(layout))


def _interleave(first: Layout, second: Layout, period: int) -> bool:
    """Whether their addresses differ modulo `period`, as a matrix's columns do modulo a row."""
    one = _span(first, [axis for axis in _axes(first) if axis.step % period])
    other = _span(second, [axis for axis in _axes(second) if axis.step % period])
    # Moves `other` by whole periods, to the first place at or after the start of `one`.
    shift = (other.start - one.start) // period * period
    return one.stop <= other.start - shift and other.stop - shift <= one.start + period


def _may_overlap(first: Layout, second: Layout) -> bool:
    if first.device != second.device or 0 in first.shape or 0 in second.shape:
        return False
    one = _span(first, _axes(first))
    other = _span(second, _axes(second))
    if one.stop <= other.start or other.stop <= one.start:
        return False
    periods = {abs(axis.step) for axis in _axes(first) + _axes(second) if axis.step}
    return not any(_interleave(first, second, period) for period in periods)


def refuse_overlap(
    definition: Definition, layouts: dict[int, Layout], copied: Collection[int]
) -> None:
    """A write to a copy does not reach what it overlapped, nor does a copy see a write to that."""
    for written in layouts.keys() & definition.inout_positions:
        subject = f"{definition.name}: {definition.inputs[written].name} is written"
        if written in copied and any(axis.step == 0 for axis in _axes(layouts[written])):
            raise ValueError(f"{subject}, but several of its elements share one address")
        for other in layouts.keys() - {written}:
            if other not in definition.inout_positions and layouts[other] == layouts[written]:
                continue  # As in `y += y`, where no write is lost.
            is_copied = written in copied or other in copied
            if is_copied and _may_overlap(layouts[written], layouts[other]):
                raise ValueError(
                    f"{subject} and may overlap {definition.inputs[other].name}, and the kernel "
                    "needs a copy of one of them for its layout: pass separate arrays"
                )

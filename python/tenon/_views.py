"""Views of a tensor, by NumPy's basic indexing."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, SupportsIndex

from . import _globals, _native, _types
from ._layout import Layout, to_tensor


class Selection(NamedTuple):
    """What an index picks: slices that keep every axis, and then a reshape."""

    slices: list[tuple[int, int, int, int]]
    """An axis, a start, a stop and a step each."""
    sliced_shape: list[int]
    shape: list[int]
    """Without the axes that an int removes, and with those that None adds."""


def _position(item: Any, axis: int, extent: int) -> int:
    # To NumPy a bool is a mask, and an array of one element is no int. Both would copy.
    if isinstance(item, bool) or not hasattr(item, "__index__") or getattr(item, "ndim", 0):
        raise TypeError(f"an index is an int, a slice, None or ..., not {type(item).__name__}")
    position = operator.index(item)
    if not -extent <= position < extent:
        raise IndexError(f"index {position} is out of range for axis {axis}, of extent {extent}")
    return position % extent


def select(index: Any, shape: tuple[int, ...]) -> Selection:
    items = list(index) if isinstance(index, tuple) else [index]
    ellipses = [at for at, item in enumerate(items) if item is ...]
    if len(ellipses) > 1:
        raise IndexError("an index may have only one ...")
    named = sum(item is not None and item is not ... for item in items)
    if named > len(shape):
        raise IndexError(f"{named} indices are too many for shape {shape}")
    rest = ellipses[0] if ellipses else len(items)
    items[rest : rest + 1] = [slice(None)] * (len(shape) - named)

    selection = Selection([], [], [])
    for item in items:
        if item is None:
            selection.shape.append(1)
            continue
        axis = len(selection.sliced_shape)
        if isinstance(item, slice):
            kept = range(shape[axis])[item]
            selection.shape.append(len(kept))
        else:
            position = _position(item, axis, shape[axis])
            kept = range(position, position + 1)
        selection.sliced_shape.append(len(kept))
        if len(kept) < 2:
            # Python allows any start for an empty range, and a step of any size.
            start = kept.start if kept else 0
            kept = range(start, start + len(kept))
        if kept != range(shape[axis]):
            selection.slices.append((axis, kept.start, kept.stop, kept.step))
    return selection


def _as_ints(numbers: tuple[Any, ...]) -> list[int]:
    """Either `f(2, 3)` or `f((2, 3))`."""
    is_sequence = len(numbers) == 1 and isinstance(numbers[0], Iterable)
    return list(map(operator.index, numbers[0] if is_sequence else numbers))


class Views:
    """A tensor's views. Each copies nothing, and keeps its memory, flags and stream order."""

    __slots__ = ()

    def __iter__(self) -> Iterator[_types.Tensor]:
        """Along the first axis."""
        shape = Layout.of(_native.convert(self)).shape
        if not shape:
            raise TypeError("a tensor with no axes cannot be iterated over")
        return (self[position] for position in range(shape[0]))

    def __getitem__(self, index: Any) -> _types.Tensor:
        """NumPy's basic indexing: ints, slices, None and `...`."""
        view = _native.convert(self)
        selection = select(index, Layout.of(view).shape)
        for part in selection.slices:
            view = _globals.TensorSlice(view, *part)
        if selection.shape != selection.sliced_shape:
            view = _globals.TensorReshape(view, selection.shape)
        return to_tensor(view)

    def reshape(self, *shape: SupportsIndex | Iterable[SupportsIndex]) -> _types.Tensor:
        """One extent may be -1. A shape that would need a copy is a `ValueError`."""
        return to_tensor(_globals.TensorReshape(_native.convert(self), _as_ints(shape)))

    def permute(self, *axes: SupportsIndex | Iterable[SupportsIndex]) -> _types.Tensor:
        """Axis `n` of the result is this tensor's axis `axes[n]`."""
        return to_tensor(_globals.TensorPermute(_native.convert(self), _as_ints(axes)))

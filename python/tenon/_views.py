"""Views of a tensor, by NumPy's basic indexing."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, SupportsIndex

from . import _globals, _native, _types
from ._layout import Layout, to_tensor
from ._object import is_instance


class Slice(NamedTuple):
    """The arguments of `tenon.TensorSlice`."""

    axis: int
    start: int
    stop: int
    step: int = 1


class Selection(NamedTuple):
    """What an index picks: slices that keep every axis, and then a reshape."""

    slices: list[Slice]
    sliced_shape: list[int]
    shape: list[int]
    """Without the axes that an int removes, and with those that None adds."""


def _position(item: Any, axis: int, extent: int) -> int:
    # To NumPy a bool is a mask, and an array of one element is no int. Both would copy.
    is_array = getattr(item, "ndim", 0) != 0
    is_bool = isinstance(item, bool) or is_instance(item, "numpy", "bool_")
    if is_array or is_bool or not hasattr(item, "__index__"):
        raise TypeError(f"an index is an int, a slice, None or ..., not {type(item).__name__}")
    position = operator.index(item)
    if not -extent <= position < extent:
        raise IndexError(f"index {position} is out of range for axis {axis}, of extent {extent}")
    return position % extent


def select(index: Any, shape: tuple[int, ...]) -> Selection:
    items = index if isinstance(index, tuple) else (index,)
    named = len([item for item in items if item is not None and item is not ...])
    if named > len(shape):
        raise IndexError(f"{named} indices are too many for shape {shape}")

    slices = []
    sliced_shape = list(shape)
    result: list[int] = []
    axis = 0
    has_ellipsis = False
    for item in items:
        if item is None:
            result.append(1)
        elif item is ...:
            if has_ellipsis:
                raise IndexError("an index may have only one ...")
            has_ellipsis = True
            result += shape[axis : axis + len(shape) - named]
            axis += len(shape) - named
        else:
            if isinstance(item, slice):
                kept = range(shape[axis])[item]
                result.append(len(kept))
            else:
                position = _position(item, axis, shape[axis])
                kept = range(position, position + 1)
            if kept != range(shape[axis]):
                slices.append(_slice(axis, kept))
                sliced_shape[axis] = len(kept)
            axis += 1
    return Selection(slices, sliced_shape, [*result, *shape[axis:]])


def _slice(axis: int, kept: range) -> Slice:
    """Python allows any start for an empty range, and a step of any size for a single position."""
    if len(kept) == 0:
        return Slice(axis, 0, 0)
    if len(kept) == 1:
        return Slice(axis, kept.start, kept.start + 1)
    return Slice(axis, kept.start, kept.stop, kept.step)


def _as_ints(numbers: tuple[Any, ...]) -> list[int]:
    """Either `f(2, 3)` or `f((2, 3))`."""
    is_sequence = len(numbers) == 1 and isinstance(numbers[0], Iterable)
    return list(map(operator.index, numbers[0] if is_sequence else numbers))


class Views:
    """A tensor's views. Each copies nothing, and keeps its memory, flags and stream order."""

    __slots__ = ()

    def __iter__(self) -> Iterator[_types.Tensor]:
        """Its views along the first axis."""
        shape = Layout.of(self).shape
        if not shape:
            raise TypeError("a tensor with no axes cannot be iterated over")
        return (self[position] for position in range(shape[0]))

    def __contains__(self, item: object) -> bool:
        """Refused, since iterating would compare objects and not values."""
        raise TypeError("a tensor's values are not compared: use numpy.asarray")

    def __getitem__(self, index: Any) -> _types.Tensor:
        """A view, by NumPy's basic indexing: ints, slices, None and `...`."""
        view = _native.convert(self)
        selection = select(index, Layout.of(view).shape)
        for part in selection.slices:
            view = _globals.TensorSlice(view, *part)
        if selection.shape != selection.sliced_shape:
            view = _globals.TensorReshape(view, selection.shape)
        return to_tensor(view)

    def reshape(self, *shape: SupportsIndex | Iterable[SupportsIndex]) -> _types.Tensor:
        """A view of another shape, with at most one -1. If that needs a copy, a `ValueError`."""
        return to_tensor(_globals.TensorReshape(_native.convert(self), _as_ints(shape)))

    def permute(self, *axes: SupportsIndex | Iterable[SupportsIndex]) -> _types.Tensor:
        """A view whose axis `n` is this tensor's axis `axes[n]`."""
        return to_tensor(_globals.TensorPermute(_native.convert(self), _as_ints(axes)))

"""Describes memory that Python's buffer protocol exposes, as DLPack would."""

import sys

from . import _native
from ._device import HOST
from ._layout import Layout, element_strides

# The struct module's letters, each with its kind and the sizes that it may have.
_LETTERS = {
    "?": ("bool", {1}),
    "c": ("uint", {1}),
    "e": ("float", {2}),
    "f": ("float", {4}),
    "d": ("float", {8}),
    "Zf": ("complex", {8}),
    "Zd": ("complex", {16}),
    "F": ("complex", {8}),
    "D": ("complex", {16}),
}
for _letter, _sizes in {"b": {1}, "h": {2}, "i": {4}, "l": {4, 8}, "q": {8}, "n": {8}}.items():
    _LETTERS |= {_letter: ("int", _sizes), _letter.upper(): ("uint", _sizes)}
_NATIVE_ORDER = "@=" + ("<" if sys.byteorder == "little" else ">")


def _dtype(view: memoryview) -> str:
    kind, sizes = _LETTERS.get(view.format.lstrip(_NATIVE_ORDER), (None, ()))
    if kind is None:
        raise BufferError(f"no tensor has elements of the format {view.format!r}")
    if view.itemsize not in sizes:
        raise BufferError(
            f"its format is {view.format!r}, but its items have {view.itemsize} bytes"
        )
    return kind if kind == "bool" else f"{kind}{view.itemsize * 8}"


def describe(view: memoryview) -> Layout:
    """The result is valid for as long as `view` lives."""
    dtype = _dtype(view)
    shape = view.shape or ()
    strides = element_strides(view.strides or (), shape, view.itemsize)
    address = _native.buffer_address(view)
    return Layout(address, HOST, dtype, view.itemsize * 8, shape, strides, view.readonly)

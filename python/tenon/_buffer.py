"""Describes memory that Python's buffer protocol exposes, as DLPack would."""

import ctypes
import sys

# The struct module's letters. A size comes from the buffer itself.
_KINDS = {"b h i l q n": "int", "B H I L Q N c": "uint", "e f d": "float", "Zf Zd": "complex"}
_KIND_OF = {letter: kind for letters, kind in _KINDS.items() for letter in letters.split()}
_NATIVE_ORDER = "@=" + ("<" if sys.byteorder == "little" else ">")

# A Py_buffer has eleven words at most, the first of them its address.
_PyBuffer = ctypes.c_size_t * 11
_STRIDED = 0x18
# Prototypes of our own, since those on `ctypes.pythonapi` are shared with other packages.
_get_buffer = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, _PyBuffer, ctypes.c_int)(
    ("PyObject_GetBuffer", ctypes.pythonapi)
)
_release_buffer = ctypes.PYFUNCTYPE(None, _PyBuffer)(("PyBuffer_Release", ctypes.pythonapi))


def address(view: memoryview) -> int:
    """Of the first element. It is valid for as long as `view` lives."""
    buffer = _PyBuffer()
    _get_buffer(view, buffer, _STRIDED)
    start: int = buffer[0]
    _release_buffer(buffer)
    return start


def dtype(view: memoryview) -> str:
    letter = view.format.lstrip(_NATIVE_ORDER)
    if letter == "?":
        return "bool"
    if letter not in _KIND_OF:
        raise BufferError(f"no tensor has elements of the format {view.format!r}")
    return f"{_KIND_OF[letter]}{view.itemsize * 8}"


def strides(view: memoryview) -> list[int]:
    """In elements."""
    steps = view.strides or ()
    if any(step % view.itemsize for step in steps):
        raise BufferError(f"strides of {steps} bytes are not whole elements")
    return [step // view.itemsize for step in steps]

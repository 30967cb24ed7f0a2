"""The bytes of one element of a tensor, for a number."""

import operator
import re
import sys
from typing import Any

from . import _globals
from ._native import Value


def _integer(number: Any, dtype: str, bits: int) -> bytes:
    whole = operator.index(number) if hasattr(number, "__index__") else int(number)
    if whole != number:
        raise ValueError(f"{number!r} is not a whole number, as {dtype} needs")
    return whole.to_bytes(bits // 8, sys.byteorder, signed=not dtype.startswith("u"))


def _float(number: float, dtype: str) -> bytes:
    """For a complex dtype, one of its two parts."""
    element: bytes | None = _globals.FloatEncode(Value.dtype(dtype), number)
    if element is None:
        raise OverflowError
    return element


def _encode(number: Any, dtype: str) -> bytes:
    if vector := re.fullmatch(r"(.*\d.*)x(\d+)", dtype):
        return _encode(number, vector[1]) * int(vector[2])
    if dtype == "bool":
        return bytes([bool(number)])
    if integer := re.fullmatch(r"u?int(8|16|32|64)", dtype):
        return _integer(number, dtype, bits=int(integer[1]))
    if "complex" in dtype:
        number = complex(number)
        return _float(number.real, dtype) + _float(number.imag, dtype)
    return _float(float(number), dtype)


def encode(value: Any, dtype: str) -> bytes:
    if isinstance(value, bytes):
        return value
    if not any(hasattr(value, name) for name in ("__float__", "__index__", "__complex__", "imag")):
        raise TypeError(f"a tensor is filled with a number or bytes, not {type(value).__name__}")
    try:
        return _encode(value, dtype)
    except OverflowError:
        raise OverflowError(f"{value!r} is out of range for {dtype}") from None

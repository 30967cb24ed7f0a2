"""The bytes of one element of a tensor, for a number."""

import functools
import math
import operator
import re
import struct
import sys
from fractions import Fraction
from typing import Any

_STRUCT_LETTERS = {"float16": "e", "float32": "f", "float64": "d"}

# Exponent bits, mantissa bits, bias, the code of the largest finite number, of infinity and of NaN.
_SMALL_FLOATS = {
    "bfloat16": (8, 7, 127, 0x7F7F, 0x7F80, 0x7FC0),
    "float8_e3m4": (3, 4, 3, 0x6F, 0x70, 0x78),
    "float8_e4m3": (4, 3, 7, 0x77, 0x78, 0x7C),
    "float8_e5m2": (5, 2, 15, 0x7B, 0x7C, 0x7E),
    "float8_e4m3fn": (4, 3, 7, 0x7E, None, 0x7F),
    "float8_e4m3fnuz": (4, 3, 8, 0x7F, None, 0x80),
    "float8_e5m2fnuz": (5, 2, 16, 0x7F, None, 0x80),
    "float8_e4m3b11fnuz": (4, 3, 11, 0x7F, None, 0x80),
}


def _small_float(number: float, dtype: str) -> bytes:
    """Rounds to nearest, with ties to even."""
    exponent_bits, mantissa_bits, bias, largest, infinity, nan = _SMALL_FLOATS[dtype]
    sign_bit = 1 << exponent_bits + mantissa_bits
    as_bytes = functools.partial(int.to_bytes, length=(sign_bit.bit_length() // 8))
    if math.isnan(number):
        return as_bytes(nan, byteorder=sys.byteorder)
    if math.isinf(number):
        code = infinity
    else:
        exponent = max(math.frexp(number)[1] - 1, 1 - bias) if number else 1 - bias
        steps = round(abs(Fraction(number)) / Fraction(2) ** (exponent - mantissa_bits))
        code = ((exponent + bias - 1) << mantissa_bits) + steps
        code = code if code <= largest else None
    if code is None:
        raise OverflowError
    # Where the code of negative zero means NaN, zero has no sign.
    is_negative = math.copysign(1, number) < 0 and (code > 0 or nan != sign_bit)
    return as_bytes(code | sign_bit * is_negative, byteorder=sys.byteorder)


def _encode(number: Any, dtype: str) -> bytes:
    if dtype == "bool":
        return bytes([bool(number)])
    if parts := re.fullmatch(r"(u?)int(8|16|32|64)", dtype):
        whole = operator.index(number) if hasattr(number, "__index__") else int(number)
        if whole != number:
            raise ValueError(f"{number!r} is not a whole number, as {dtype} needs")
        return whole.to_bytes(int(parts[2]) // 8, sys.byteorder, signed=not parts[1])
    if dtype in _STRUCT_LETTERS:
        return struct.pack(f"={_STRUCT_LETTERS[dtype]}", float(number))
    if dtype in _SMALL_FLOATS:
        return _small_float(float(number), dtype)
    if parts := re.fullmatch(r"complex(32|64|128)", dtype):
        half, number = f"float{int(parts[1]) // 2}", complex(number)
        return _encode(number.real, half) + _encode(number.imag, half)
    if parts := re.fullmatch(r"(.*\d.*)x(\d+)", dtype):
        return _encode(number, parts[1]) * int(parts[2])
    raise TypeError(f"a tensor of {dtype} is filled with an element's bytes, and not a number")


def encode(value: Any, dtype: str) -> bytes:
    if isinstance(value, bytes):
        return value
    if not any(hasattr(value, name) for name in ("__float__", "__index__", "__complex__", "imag")):
        raise TypeError(f"a tensor is filled with a number or bytes, not {type(value).__name__}")
    try:
        return _encode(value, dtype)
    except OverflowError:
        raise OverflowError(f"{value!r} is out of range for {dtype}") from None

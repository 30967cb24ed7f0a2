"""Chooses the dtypes to which autocast converts an operator's inputs."""

from collections.abc import Sequence
from typing import Any

from ..definition import ArrayType, Definition, Kernel

_CASTABLE = ("float32", "float16", "bfloat16")


def cast_types(definition: Definition, device: str, values: list[Any], wanted: str) -> list[Any]:
    """The inputs' types with `wanted` if a kernel takes it, or else float32, or else as given."""
    for dtype in (wanted, "float32"):
        for kernel in definition.kernels:
            cast = _cast(kernel, values, dtype)
            if cast and kernel.fits(device, cast):
                return cast
    return values


def _cast(kernel: Kernel, values: Sequence[Any], dtype: str) -> list[Any] | None:
    """The types with `dtype` wherever autocast may put it, or None if that is nowhere."""
    pairs = list(zip(kernel.inputs, values, strict=True))
    # What is written in place cannot be cast, and decides for the tensors that share its letter.
    fixed: dict[str | None, str] = {
        parameter.dtype_variable: value.dtype
        for parameter, value in pairs
        if parameter.access == "inout" and parameter.dtype_variable and isinstance(value, ArrayType)
    }
    cast = list(values)
    is_used = False
    for position, (parameter, value) in enumerate(pairs):
        if parameter.access == "read" and isinstance(value, ArrayType) and value.dtype in _CASTABLE:
            preferred = fixed.get(parameter.dtype_variable, dtype)
            chosen = next(filter(parameter.takes, (preferred, "float32")), value.dtype)
            cast[position] = value._replace(dtype=chosen)
            is_used = is_used or chosen == preferred
    return cast if is_used else None

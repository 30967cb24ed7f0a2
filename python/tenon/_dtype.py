"""Reading a dtype from its name, or from NumPy's or a framework's object."""

import re
import sys
from typing import Any

from . import _native
from ._native import Value
from ._object import is_instance, is_subclass

_KNOWN = r"bool|u?int\d+|float(16|32|64)|bfloat16|b?complex(32|64|128)|float[468]_\w+"


def framework_name(value: Any) -> str | None:
    """The name of NumPy's or PyTorch's dtype, or of a class like `jax.numpy.float32`, or None."""
    is_scalar_class = isinstance(value, type) and (
        is_subclass(value, "numpy", "generic")
        or (value.__module__.startswith("jax") and hasattr(value, "dtype"))
    )
    if is_scalar_class or is_instance(value, "numpy", "dtype"):
        return str(sys.modules["numpy"].dtype(value))
    if is_instance(value, "torch", "dtype"):
        return str(value).removeprefix("torch.").replace("_x2", "x2")
    return None


def find_dtype(name: str) -> Value | None:
    """The dtype that a framework has this name for, if a tensor can have it."""
    return Value.dtype(name) if re.fullmatch(_KNOWN, name) else None


def from_framework_name(name: str) -> Value:
    dtype = find_dtype(name)
    if dtype is None:
        raise TypeError(f"no tensor has elements of the dtype {name}")
    return dtype


def numpy_dtype(array: Any) -> Value | None:
    return find_dtype(str(array.dtype))


def as_dtype(value: object) -> Value:
    """Reads a user's argument."""
    if isinstance(value, str):
        if re.fullmatch("[fiu][1248]", value):
            raise ValueError(
                f"the dtype {value!r} counts bytes in NumPy and bits here: "
                "use a full name, such as 'float32'"
            )
        return Value.dtype(value)
    if name := framework_name(value):
        return from_framework_name(name)
    if hasattr(value, "__dlpack_data_type__"):
        return _native.from_binding(value)
    raise TypeError(f"a dtype is a name such as 'float32' or a dtype object, not {value!r}")

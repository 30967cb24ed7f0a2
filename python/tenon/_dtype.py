"""Reading a dtype from its name, or from NumPy's or a framework's object."""

import re
import sys

import tvm_ffi

from ._device import type_name


def is_numpy_dtype(value: object) -> bool:
    """Such as `numpy.dtype("float32")`, or the class `numpy.float32`."""
    numpy = sys.modules.get("numpy")
    if numpy is None:
        return False
    if isinstance(value, type):
        return issubclass(value, numpy.generic)
    return isinstance(value, numpy.dtype)


def _from_numpy(value: object) -> object:
    dtype = sys.modules["numpy"].dtype(value)
    if dtype.isnative and dtype.name in ("bool", "complex64", "complex128"):
        return tvm_ffi.dtype(dtype.name)  # The binding knows none of these.
    try:
        return tvm_ffi.convert(dtype)
    except KeyError:
        raise TypeError(f"no tensor has elements of NumPy's dtype {dtype}") from None


def as_dtype(value: object) -> tvm_ffi.dtype:
    if isinstance(value, str):
        if re.fullmatch("[fiu][1248]", value):
            raise ValueError(
                f"the dtype {value!r} counts bytes in NumPy and bits here: "
                "use a full name, such as 'float32'"
            )
        return tvm_ffi.dtype(value)
    dtype = _from_numpy(value) if is_numpy_dtype(value) else tvm_ffi.convert(value)
    if not isinstance(dtype, tvm_ffi.dtype):
        raise TypeError(f"a dtype is a name such as 'float32' or a dtype, not {type_name(value)}")
    return dtype

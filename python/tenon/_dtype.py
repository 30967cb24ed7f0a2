"""Reading a dtype from its name, or from NumPy's or a framework's object."""

import re
import sys

import tvm_ffi


def framework_name(value: object) -> str | None:
    """Of NumPy's or PyTorch's dtype, or of a class such as `numpy.float32`. Otherwise None."""
    numpy, torch = sys.modules.get("numpy"), sys.modules.get("torch")
    if numpy is not None:
        is_scalar_class = isinstance(value, type) and issubclass(value, numpy.generic)
        if is_scalar_class or isinstance(value, numpy.dtype):
            return str(numpy.dtype(value))
    if torch is not None and isinstance(value, torch.dtype):
        return str(value).removeprefix("torch.")
    return None


def _from_framework(value: object, name: str) -> object:
    if name in ("bool", "complex64", "complex128"):
        return tvm_ffi.dtype(name)  # The binding's tables lack these.
    try:
        is_scalar_class = isinstance(value, type)
        return tvm_ffi.convert(sys.modules["numpy"].dtype(value) if is_scalar_class else value)
    except KeyError:
        raise TypeError(f"no tensor has elements of the dtype {name}") from None


def as_dtype(value: object) -> tvm_ffi.dtype:
    if isinstance(value, str):
        if re.fullmatch("[fiu][1248]", value):
            raise ValueError(
                f"the dtype {value!r} counts bytes in NumPy and bits here: "
                "use a full name, such as 'float32'"
            )
        return tvm_ffi.dtype(value)
    name = framework_name(value)
    dtype = _from_framework(value, name) if name else tvm_ffi.convert(value)
    if not isinstance(dtype, tvm_ffi.dtype):
        raise TypeError(f"a dtype is a name such as 'float32' or a dtype object, not {value!r}")
    return dtype

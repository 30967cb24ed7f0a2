"""Tells the extension how to convert each class, and simplifies the values that it cannot."""

import contextlib
import ctypes
import functools
import sys
from numbers import Integral, Real
from typing import Any

from . import _import, _native, _torch
from ._binding import exchange_table, object_class
from ._device import framework_device
from ._dtype import framework_name, from_framework_name
from ._first_use import binding
from ._function import Function
from ._native import OPAQUE, DeviceId, Kind, Purpose, Value
from ._object import Object, is_instance, is_subclass, type_name

# The binding converts a value that has one of these attributes.
_PROTOCOLS = (
    "__tvm_ffi_opaque_ptr__",
    "__tvm_ffi_int__",
    "__tvm_ffi_float__",
    "__dlpack_data_type__",
    "__dlpack_device__",
    "__cuda_stream__",
)
_BUILT_IN = {
    int: Kind.INT,
    float: Kind.FLOAT,
    str: Kind.STR,
    bytes: Kind.BYTES,
    dict: Kind.DICT,
    list: Kind.SEQUENCE,
    tuple: Kind.SEQUENCE,
}


class _Unsupported(TypeError):
    """An argument that a kernel cannot take. `add_position` then says which."""


def _refusal(reason: str, is_result: bool) -> TypeError:
    return TypeError(f"a callback's result: {reason}") if is_result else _Unsupported(reason)


def _is_the_bindings_own(cls: type) -> bool:
    tvm_ffi: Any = sys.modules.get("tvm_ffi")
    if not hasattr(tvm_ffi, "dtype"):
        return False
    core = tvm_ffi.core
    return issubclass(cls, (object_class(core), core.PyNativeObject, core.Device, tvm_ffi.dtype))


def _is_callback_class(cls: type) -> bool:
    # A class is callable too, but may stand for a dtype.
    if issubclass(cls, type) or hasattr(cls, "__tvm_ffi_value__"):
        return False
    return any("__call__" in vars(base) for base in cls.__mro__)


def _kind_of(cls: Any) -> Kind:
    if cls is Value:
        return Kind.VALUE
    if cls is DeviceId:
        return Kind.DEVICE
    if is_subclass(cls, "tvm_ffi.core", "CContainerBase"):
        return Kind.BINDING_CONTAINER
    if is_subclass(cls, "tvm_ffi.core", "CObject") or is_subclass(cls, "tvm_ffi.core", "Object"):
        return Kind.BINDING_OBJECT
    if hasattr(cls, "__tvm_ffi_object__"):
        is_overridden = cls.__tvm_ffi_object__ is not Function.__tvm_ffi_object__
        return Kind.FUNCTION if issubclass(cls, Function) and not is_overridden else Kind.OTHER
    if _is_the_bindings_own(cls):
        return Kind.OTHER
    if _torch.is_tensor_class(cls):
        return Kind.TORCH
    if exchange_table(cls):
        return Kind.EXCHANGE
    if _import.is_numpy_class(cls):
        has_known_abi = sys.modules["numpy"].__version__.startswith(("1.", "2."))
        return Kind.NUMPY if has_known_abi else Kind.OTHER
    if hasattr(cls, "__dlpack__"):
        return Kind.OTHER
    for base, kind in _BUILT_IN.items():
        if issubclass(cls, base):
            return kind
    return Kind.CALLBACK if _is_callback_class(cls) else Kind.OTHER


def classify(cls: type) -> tuple[Kind, int]:
    """A class's kind, and the address of its exchange table or 0."""
    kind = _kind_of(cls)
    if kind not in (Kind.TORCH, Kind.EXCHANGE):
        return kind, 0
    if not exchange_table(cls):
        binding()  # Importing the binding gives an older PyTorch a table, if one can be had.
    return kind, exchange_table(cls)


def _number(value: Any) -> Value | bool | int | float | None:
    if isinstance(value, int):  # The extension takes those of up to 64 bits itself.
        size = 8 * (value.bit_length() // 64 + 1)
        return Value.big_int(value.to_bytes(size, "little", signed=True))
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    if is_instance(value, "numpy", "generic"):
        name = value.dtype.name  # NumPy's bool and ml_dtypes' scalars are not registered as `Real`.
        if name == "bool":
            return bool(value)
        if name.startswith(("int", "uint", "float", "bfloat")):
            return float(value) if "float" in name else int(value)
    return None


def _is_struct(value: object) -> bool:
    """Such a value is passed as its bytes, which is what a kernel's `bytesN` parameter takes."""
    if is_instance(value, "numpy", "void"):
        return not value.dtype.hasobject  # type: ignore[attr-defined]
    return isinstance(value, ctypes.Structure | ctypes.Union)


def _by_the_binding(value: object, is_result: bool) -> Value:
    is_known = isinstance(value, Exception) or any(hasattr(value, name) for name in _PROTOCOLS)
    if is_known or "tvm_ffi" in sys.modules:
        converted = _native.from_binding(value)
    else:
        converted = Value.opaque(value)
    if converted.type_index == OPAQUE and not is_result:
        raise _Unsupported(f"a kernel cannot take {type_name(value)}")
    return converted


def simplify(value: Any, purpose: Purpose) -> object:
    """A value of a kind that the extension knows. A callback's result may be any object."""
    cls = type(value)
    is_result = purpose == Purpose.RESULT
    if _is_the_bindings_own(cls):
        return _native.from_binding(value)
    if hasattr(cls, "__tvm_ffi_object__"):
        if cls.__tvm_ffi_object__ is not Object.__tvm_ffi_object__:
            return value.__tvm_ffi_object__()
        return value._as_argument() if purpose == Purpose.KERNEL else value._value
    if (number := _number(value)) is not None:
        return number
    if is_result and isinstance(value, _import.BUFFERS):
        return bytes(value) if isinstance(value, bytearray) else Value.opaque(value)
    if not is_result and _is_struct(value):
        return bytes(value)
    if not isinstance(value, type) and _import.is_array(value):
        try:
            return _import.from_interface(value)
        except (BufferError, RuntimeError, TypeError, ValueError) as error:
            reason = f"this {type_name(value)} gives no tensor: {error}"
            raise _refusal(reason, is_result) from error
    if name := framework_name(value):
        try:
            return from_framework_name(name)
        except TypeError as error:
            raise _refusal(str(error), is_result) from None
    if isinstance(value, type):
        return functools.partial(value)  # Any other class is a callback.
    if isinstance(value, ctypes.c_void_p):
        return Value.pointer(value.value or 0)
    if hasattr(value, "__tvm_ffi_value__"):
        return value.__tvm_ffi_value__()
    # A device that DLPack lacks, such as PyTorch's "meta", is like any unknown object.
    with contextlib.suppress(ValueError):
        if device := framework_device(value):
            return device
    return _by_the_binding(value, is_result)


def add_position(exception: BaseException, position: int) -> BaseException:
    """A negative position is that of an argument which the package has added itself."""
    if not isinstance(exception, _Unsupported):
        return exception
    named = TypeError(f"argument #{position}: {exception}" if position >= 0 else str(exception))
    named.__cause__ = exception.__cause__
    return named

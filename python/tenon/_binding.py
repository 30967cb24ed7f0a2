"""Describes the `tvm_ffi` binding to the extension."""

import ctypes
import functools
from typing import Any, NamedTuple

from . import _native, _probe
from ._device import HOST
from ._first_use import binding
from ._layout import Layout

# The releases whose objects' layout has been checked. Any other's take the slow way.
_OLDEST_CHECKED = (0, 1, 9)
_NEWEST_CHECKED = (0, 1, 16)


class Binding(NamedTuple):
    """An offset is None where the field was not found, and the extension then goes a slower way."""

    give: Any
    take: Any
    core_namespace: dict[str, Any]
    tensor_class_key: str = "_CLASS_TENSOR"
    handle_offset: int | None = None
    dltensor_offset: int | None = None
    exchange_offset: int | None = None


def object_class(core: Any) -> type:
    """The base of the binding's objects, which has had two names."""
    cls: type = getattr(core, "CObject", core.Object)
    return cls


def exchange_table(cls: type) -> int:
    """The address of a class's DLPack exchange table of major version 1, or 0."""
    table = getattr(cls, "__dlpack_c_exchange_api__", 0)
    if type(table).__name__ == "PyCapsule":
        prototype = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object, ctypes.c_char_p)
        get_pointer = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))
        table = get_pointer(table, b"dlpack_exchange_api")
    if not isinstance(table, int):
        return 0
    while table and ctypes.c_uint32.from_address(table).value != 1:
        table = _probe.word_at(table + 8)  # Each header points at the version before.
    return table


def _dltensor_offset(core: Any, tensor: Any) -> int | None:
    # The extension fills in a handle and this pointer, so a tensor must have no other field.
    if core.Tensor.__basicsize__ != object.__basicsize__ + 2 * ctypes.sizeof(ctypes.c_void_p):
        return None
    dltensor = tensor.__chandle__() + _native.OBJECT_HEADER_BYTES
    return _probe.find_in_objects([(tensor, dltensor)], core.Tensor)


def _exchange_offset(core: Any, tensor: Any) -> int | None:
    if not (hasattr(core, "CContainerBase") and hasattr(core, "DLTensorTestWrapper")):
        return None
    # A container that a call returns has the exchange table of the call's arguments.
    array = binding().get_global_func("ffi.Array")(core.DLTensorTestWrapper(tensor))
    table = exchange_table(core.DLTensorTestWrapper)
    return _probe.find_in_objects([(array, table)], core.CContainerBase)


@functools.cache
def describe_binding() -> Binding:
    tvm_ffi = binding()
    core: Any = tvm_ffi.core
    give, take = map(core.Function.__from_extern_c__, _native.bridge_addresses())
    give.release_gil = take.release_gil = False
    if not _OLDEST_CHECKED <= _probe.release(tvm_ffi.__version__) <= _NEWEST_CHECKED:
        return Binding(give, take, vars(core))

    empty = Layout(0, HOST, "uint8", 8, shape=(0,), strides=(1,), is_read_only=False).wrap(None)
    tensor = tvm_ffi.from_dlpack(_native.to_capsule(empty, is_versioned=True))
    handles = [(sample, sample.__chandle__()) for sample in (give, take, tensor)]
    return Binding(
        give,
        take,
        vars(core),
        handle_offset=_probe.find_in_objects(handles, object_class(core)),
        dltensor_offset=_dltensor_offset(core, tensor),
        exchange_offset=_exchange_offset(core, tensor),
    )

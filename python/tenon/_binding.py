"""Describes the `tvm_ffi` binding to the extension."""

import ctypes
import functools
from typing import Any, NamedTuple

from . import _native, _probe
from ._first_use import binding

_TENSOR_HEADER_BYTES = 24


class Description(NamedTuple):
    """An offset is None where the field was not found, and the extension then goes a slower way."""

    give: Any
    take: Any
    core_namespace: dict[str, Any]
    tensor_class_key: str
    handle_offset: int | None
    dltensor_offset: int | None
    exchange_offset: int | None


def object_class(core: Any) -> type:
    """The base of the binding's objects, which has had two names."""
    cls: type = getattr(core, "CObject", core.Object)
    return cls


def exchange_table(cls: type) -> int:
    """The address of a class's DLPack exchange table of major version 1, or 0."""
    table = getattr(cls, "__dlpack_c_exchange_api__", 0)
    if type(table).__name__ == "PyCapsule":
        prototype = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object, ctypes.c_char_p)
        table = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(table, b"dlpack_exchange_api")
    if not isinstance(table, int):
        return 0
    while table and ctypes.c_uint32.from_address(table).value != 1:
        table = _probe.word_at(table + 8)  # Each header points at the version before.
    return table


@functools.cache
def describe_binding() -> Description:
    tvm_ffi = binding()
    core: Any = tvm_ffi.core
    give, take = map(core.Function.__from_extern_c__, _native.bridge_addresses())
    give.release_gil = take.release_gil = False
    wrap = tvm_ffi.get_global_func("tenon.TensorWrap")
    tensor = wrap(0, [0], None, tvm_ffi.dtype("uint8"), tvm_ffi.device("cpu"), False, None)

    handles = [(sample, sample.__chandle__()) for sample in (give, take, tensor)]
    handle = _probe.find_in_objects(handles, object_class(core))
    dltensors = [(tensor, tensor.__chandle__() + _TENSOR_HEADER_BYTES)]
    dltensor = _probe.find_in_objects(dltensors, core.Tensor)
    # A tensor with more fields than these two would need more than the extension fills in.
    if core.Tensor.__basicsize__ != object.__basicsize__ + 2 * ctypes.sizeof(ctypes.c_void_p):
        dltensor = None
    exchange = None
    if hasattr(core, "CContainerBase") and hasattr(core, "DLTensorTestWrapper"):
        array = tvm_ffi.get_global_func("ffi.Array")(core.DLTensorTestWrapper(tensor))
        tables = [(array, exchange_table(core.DLTensorTestWrapper))]
        exchange = _probe.find_in_objects(tables, core.CContainerBase)
    return Description(give, take, vars(core), "_CLASS_TENSOR", handle, dltensor, exchange)


@functools.cache
def _tensor_base() -> type:
    return _native.tensor_base(binding().core.Tensor)


@functools.cache
def tensor_class(theirs: Any) -> type:
    """The package's subclass of the class that the binding gives its tensors."""
    from ._export import Exports
    from ._older_tensor import MEMBERS

    def reduce(self: Any) -> Any:
        make, _, *state = theirs.__reduce__(self)
        return (make, (theirs,), *state)

    bases = (Exports, _tensor_base())
    is_plain = issubclass(_tensor_base(), theirs)
    members = {name: member for name, member in MEMBERS.items() if not hasattr(theirs, name)}
    members |= {"__slots__": (), "__module__": "tenon", "__reduce__": reduce}
    cls: type = type(theirs)("Tensor", bases if is_plain else (*bases, theirs), members)
    return cls

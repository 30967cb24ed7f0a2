"""Calls a kernel from Python with ctypes alone: python3 host.py LIBTVM_FFI KERNEL_LIBRARY"""

import ctypes as c
import os
import sys
from array import array

FLOAT, DLTENSOR_PTR, FUNCTION = 3, 7, 68  # type indices
CPU, DL_INT, DL_FLOAT = 1, 0, 2
HEADER_SIZE = 24  # an object's body follows its header


class Payload(c.Union):
    _fields_ = [("int", c.c_int64), ("float", c.c_double), ("pointer", c.c_void_p)]


class Value(c.Structure):
    """TVMFFIAny."""

    _fields_ = [("type_index", c.c_int32), ("length", c.c_uint32), ("payload", Payload)]


class ByteArray(c.Structure):
    _fields_ = [("data", c.c_void_p), ("size", c.c_size_t)]


class DLTensor(c.Structure):
    _fields_ = [
        ("data", c.c_void_p),
        ("device_type", c.c_int32),
        ("device_id", c.c_int32),
        ("ndim", c.c_int32),
        ("code", c.c_uint8),
        ("bits", c.c_uint8),
        ("lanes", c.c_uint16),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    ]


class KernelError(Exception):
    pass


tenon = c.CDLL(sys.argv[1])


def check(status: int) -> None:
    if status != 0:
        error = c.c_void_p()
        tenon.TVMFFIErrorMoveFromRaised(c.byref(error))
        kind_and_message = (ByteArray * 2).from_address((error.value or 0) + HEADER_SIZE)
        text = b": ".join(c.string_at(part.data, part.size) for part in kind_and_message)
        tenon.TVMFFIObjectDecRef(error)
        raise KernelError(text.decode(errors="replace"))


def call(function: c.c_void_p, *args: Value) -> None:
    values = (Value * len(args))(*args)
    result = Value()
    check(tenon.TVMFFIFunctionCall(function, values, len(args), c.byref(result)))
    tenon.TenonAnyRelease(c.byref(result))


def square(_self: int, args: "c._Pointer[Value]", _count: int, result: "c._Pointer[Value]") -> int:
    result[0] = Value(FLOAT, 0, Payload(float=args[0].payload.float ** 2))
    return 0


module, kernel, callback = c.c_void_p(), c.c_void_p(), c.c_void_p()
check(tenon.TenonModuleLoad(os.fsencode(sys.argv[2]), c.byref(module)))
check(tenon.TenonModuleGetFunction(module, b"map", c.byref(kernel)))
# This object must live as long as the function that is made from it.
entry = c.CFUNCTYPE(c.c_int, c.c_void_p, c.POINTER(Value), c.c_int32, c.POINTER(Value))(square)
check(tenon.TVMFFIFunctionCreate(None, entry, None, c.byref(callback)))

data = array("f", [1, 2, 3])
shape = (c.c_int64 * 1)(len(data))
strides = (c.c_int64 * 1)(1)
tensor = DLTensor(data.buffer_info()[0], CPU, 0, 1, DL_FLOAT, 32, 1, shape, strides)
x = Value(DLTENSOR_PTR, 0, Payload(pointer=c.addressof(tensor)))
f = Value(FUNCTION, 0, Payload(pointer=callback))
call(kernel, x, f)
print(*(f"{value:g}" for value in data))

try:
    tensor.code = DL_INT
    call(kernel, x, f)
except KernelError as error:
    print(error)

for handle in (callback, kernel, module):
    tenon.TVMFFIObjectDecRef(handle)

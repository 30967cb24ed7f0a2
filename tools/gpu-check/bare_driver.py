"""A minimal framework: DLPack over the bare driver. Unlike the others, it runs on the simulator."""

import ctypes
import os
from contextlib import contextmanager
from ctypes import POINTER, byref, c_char_p, c_int32, c_int64, c_size_t, c_uint8, c_void_p

CUDA = 2
# DLPack's special values of `stream`.
LEGACY_STREAM, NO_ORDER = 1, -1
# The driver's flags and modes.
NON_BLOCKING = 1
DISABLE_TIMING = 2
GLOBAL_CAPTURE = 0


class DLManagedTensor(ctypes.Structure):
    _fields_ = [
        ("data", c_void_p),
        ("device", c_int32 * 2),
        ("ndim", c_int32),
        ("dtype", c_uint8 * 4),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_int64),
        ("context", c_void_p),
        ("deleter", ctypes.CFUNCTYPE(None, c_void_p)),
    ]


def python_function(name, result, *parameters):
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


new_capsule = python_function("PyCapsule_New", ctypes.py_object, c_void_p, c_char_p, c_void_p)
capsule_pointer = python_function("PyCapsule_GetPointer", c_void_p, ctypes.py_object, c_char_p)
rename_capsule = python_function("PyCapsule_SetName", c_int32, ctypes.py_object, c_char_p)


def driver(name, *args):
    library = ctypes.CDLL(os.environ.get("TENON_CUDA_LIBRARY", "libcuda.so.1"))
    status = getattr(library, name)(*args)
    assert status == 0, f"{name} gave {status}"


def driver_make(name, *args):
    """Calls a function whose first parameter receives the result."""
    out = c_void_p()
    driver(name, byref(out), *args)
    return out


class DriverArray:
    def __init__(self, owner, managed, foreign=False):
        self.owner = owner
        self.managed = managed
        self.foreign = foreign

    def __dlpack_device__(self):
        return CUDA, 0

    def __dlpack__(self, *, stream=None, max_version=None):
        if stream not in (NO_ORDER, self.owner.stream.value):
            event = driver_make("cuEventCreate", DISABLE_TIMING)
            driver("cuEventRecord", event, self.owner.stream)
            driver("cuStreamWaitEvent", c_void_p(stream), event, 0)
        self.owner.exported.append(self.managed)  # it has no deleter, and stays until exit
        return new_capsule(ctypes.addressof(self.managed), b"dltensor", None)

    def __del__(self, address=ctypes.addressof):  # at exit, the module's globals may be gone
        if self.foreign:
            self.managed.deleter(address(self.managed))


class Driver:
    def __init__(self):
        driver("cuInit", 0)
        driver("cuCtxSetCurrent", driver_make("cuDevicePrimaryCtxRetain", 0))
        self.stream = c_void_p()
        self.exported = []

    def array(self, values):
        host = (ctypes.c_float * len(values))(*values)
        memory = driver_make("cuMemAlloc_v2", c_size_t(ctypes.sizeof(host)))
        driver("cuMemcpyHtoDAsync_v2", memory, host, c_size_t(ctypes.sizeof(host)), self.stream)
        driver("cuStreamSynchronize", self.stream)
        float32 = (2, 32, 1, 0)
        shape = (c_int64 * 1)(len(values))
        return DriverArray(self, DLManagedTensor(memory, (CUDA, 0), 1, float32, shape))

    def from_dlpack(self, tensor):
        capsule = tensor.__dlpack__(stream=self.stream.value or LEGACY_STREAM)
        managed = DLManagedTensor.from_address(capsule_pointer(capsule, b"dltensor"))
        rename_capsule(capsule, b"used_dltensor")
        return DriverArray(self, managed, foreign=True)

    def pointer(self, array):
        return array.managed.data + array.managed.byte_offset

    def read(self, array):
        host = (ctypes.c_float * array.managed.shape[0])()
        memory = c_void_p(self.pointer(array))
        driver("cuMemcpyDtoHAsync_v2", host, memory, c_size_t(ctypes.sizeof(host)), self.stream)
        driver("cuStreamSynchronize", self.stream)
        return list(host)

    def properties(self):
        keys = {"multiprocessors": 16, "capability_major": 75, "l2_cache_bytes": 38}
        return {key: driver_make("cuDeviceGetAttribute", n, 0).value for key, n in keys.items()}

    @contextmanager
    def side_stream(self):
        self.stream = driver_make("cuStreamCreate", NON_BLOCKING)
        try:
            yield self.stream.value
        finally:
            self.stream = c_void_p()

    @contextmanager
    def capture(self, launches=1):
        stream = driver_make("cuStreamCreate", NON_BLOCKING)
        graph = c_void_p()
        driver("cuStreamBeginCapture_v2", stream, GLOBAL_CAPTURE)
        try:
            yield stream.value
        finally:
            driver("cuStreamEndCapture", stream, byref(graph))
        executable = driver_make("cuGraphInstantiateWithFlags", graph, c_int64(0))
        for _ in range(launches):
            driver("cuGraphLaunch", executable, stream)
        driver("cuStreamSynchronize", stream)

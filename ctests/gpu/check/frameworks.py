"""The frameworks that Tenon shares memory with, each behind the same few methods.

`side_stream()` makes a new stream the framework's current one, and gives its handle. `capture()`
is a global-mode capture of the framework's own, and fails if it was harmed.
"""

import ctypes
import importlib.util
import os
import sys
from contextlib import contextmanager
from ctypes import byref, c_size_t, c_void_p

from binding import CUDA, DLManagedTensor, consume, floats, new_capsule


def skip(reason):
    print(reason)
    sys.exit(77)


def need(name):
    if not importlib.util.find_spec(name):
        skip(f"{name} is not installed")
    module = importlib.import_module(name)
    print(name, module.__version__)
    return module


def driver(name, *args):
    library = ctypes.CDLL(os.environ.get("TENON_CUDA_LIBRARY", "libcuda.so.1"))
    status = getattr(library, name)(*args)
    assert status == 0, f"{name} gave {status}"


def driver_make(name, *args):
    """Calls a function whose first parameter receives the result."""
    out = c_void_p()
    driver(name, byref(out), *args)
    return out


class Torch:
    def __init__(self):
        self.torch = need("torch")
        self.from_dlpack = self.torch.from_dlpack

    def array(self, values):
        return self.torch.tensor(values, dtype=self.torch.float32, device="cuda")

    def pointer(self, array):
        return array.data_ptr()

    def read(self, array):
        return array.tolist()

    def properties(self):
        found = self.torch.cuda.get_device_properties(0)
        return {
            "multiprocessors": found.multi_processor_count,
            "capability_major": found.major,
            "capability_minor": found.minor,
            "total_memory": found.total_memory,
            "warp_size": found.warp_size,
            "l2_cache_bytes": found.L2_cache_size,
            "max_threads_per_multiprocessor": found.max_threads_per_multi_processor,
        }

    @contextmanager
    def side_stream(self):
        stream = self.torch.cuda.Stream()
        with self.torch.cuda.stream(stream):
            yield stream.cuda_stream

    @contextmanager
    def capture(self):
        counter, graph = self.array([0.0]), self.torch.cuda.CUDAGraph()
        with self.torch.cuda.graph(graph):
            counter += 1
            yield
        graph.replay()
        assert self.read(counter) == [1.0]


class CuPy:
    def __init__(self):
        self.cupy = need("cupy")
        self.from_dlpack = self.cupy.from_dlpack

    def array(self, values):
        return self.cupy.array(values, dtype="float32")

    def pointer(self, array):
        return array.data.ptr

    def read(self, array):
        return array.tolist()

    def properties(self):
        found = self.cupy.cuda.Device(0).attributes
        return {"multiprocessors": found["MultiProcessorCount"], "warp_size": found["WarpSize"]}

    @contextmanager
    def side_stream(self):
        with self.cupy.cuda.Stream(non_blocking=True) as stream:
            yield stream.ptr

    @contextmanager
    def capture(self):
        stream = self.cupy.cuda.Stream(non_blocking=True)
        stream.begin_capture(self.cupy.cuda.runtime.streamCaptureModeGlobal)
        yield
        stream.end_capture()


class Jax:
    def __init__(self):
        need("jax")
        self.numpy = importlib.import_module("jax.numpy")
        self.from_dlpack = self.numpy.from_dlpack

    def array(self, values):
        return self.numpy.array(values, dtype="float32")

    def pointer(self, array):
        return array.unsafe_buffer_pointer()

    def read(self, array):
        return array.tolist()

    def properties(self):
        device = next(iter(self.array([0.0]).devices()))
        major, minor = device.compute_capability.split(".")
        return {"capability_major": int(major), "capability_minor": int(minor)}

    def side_stream(self):
        skip("JAX has no streams that a user can choose")

    def capture(self):
        skip("JAX has no capture that a user can begin")


class DriverArray:
    def __init__(self, owner, managed, foreign=False):
        self.owner, self.managed, self.foreign = owner, managed, foreign

    def __dlpack__(self, *, stream=None, max_version=None):
        event = driver_make("cuEventCreate", 2)
        driver("cuEventRecord", event, self.owner.stream)
        driver("cuStreamWaitEvent", c_void_p(stream), event, 0)
        self.owner.exported.append(self.managed)  # it has no deleter, and stays until exit
        return new_capsule(ctypes.addressof(self.managed), b"dltensor", None)

    def __del__(self, address=ctypes.addressof):
        if self.foreign:
            self.managed.deleter(address(self.managed))


class Driver:
    """The least that a framework could be, over the bare driver. It runs on the simulator too."""

    def __init__(self):
        driver("cuInit", 0)
        driver("cuCtxSetCurrent", driver_make("cuDevicePrimaryCtxRetain", 0))
        self.stream, self.exported = c_void_p(), []

    def array(self, values):
        host = (ctypes.c_float * len(values))(*values)
        memory = driver_make("cuMemAlloc_v2", c_size_t(ctypes.sizeof(host)))
        driver("cuMemcpyHtoDAsync_v2", memory, host, c_size_t(ctypes.sizeof(host)), self.stream)
        driver("cuStreamSynchronize", self.stream)
        return DriverArray(self, DLManagedTensor(floats(memory, CUDA, len(values))))

    def from_dlpack(self, tensor):
        pointer, _ = consume(tensor.__dlpack__(stream=self.stream.value or 1))
        return DriverArray(self, DLManagedTensor.from_address(pointer.value), foreign=True)

    def pointer(self, array):
        return array.managed.view.data + array.managed.view.byte_offset

    def read(self, array):
        host = (ctypes.c_float * array.managed.view.shape[0])()
        memory = c_void_p(self.pointer(array))
        driver("cuMemcpyDtoHAsync_v2", host, memory, c_size_t(ctypes.sizeof(host)), self.stream)
        driver("cuStreamSynchronize", self.stream)
        return list(host)

    def properties(self):
        keys = {"multiprocessors": 16, "capability_major": 75, "l2_cache_bytes": 38}
        return {key: driver_make("cuDeviceGetAttribute", n, 0).value for key, n in keys.items()}

    @contextmanager
    def side_stream(self):
        self.stream = driver_make("cuStreamCreate", 1)
        yield self.stream.value
        self.stream = c_void_p()

    @contextmanager
    def capture(self):
        stream = driver_make("cuStreamCreate", 1)
        driver("cuStreamBeginCapture_v2", stream, 0)
        yield
        driver("cuStreamEndCapture", stream, byref(c_void_p()))


FRAMEWORKS = {"torch": Torch, "cupy": CuPy, "jax": Jax, "driver": Driver}

"""The frameworks that Tenon shares memory with, each behind the same few methods.

`side_stream()` makes a new stream the framework's current one. `capture()` is a global-mode capture
of the framework's own, which fails if it was harmed, and is then launched and waited for. Both give
their stream's handle.
"""

import importlib.util
import sys
from contextlib import contextmanager

from steps import Skipped


def need(name):
    if not importlib.util.find_spec(name):
        print(name, "is not installed")
        sys.exit(77)
    module = importlib.import_module(name)
    print(name, module.__version__)
    return module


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
    def capture(self, launches=1):
        counter = self.array([0.0])
        graph = self.torch.cuda.CUDAGraph()
        with self.torch.cuda.graph(graph):
            counter += 1
            yield self.torch.cuda.current_stream().cuda_stream
        for _ in range(launches):
            graph.replay()
        assert self.read(counter) == [launches]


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
    def capture(self, launches=1):
        stream = self.cupy.cuda.Stream(non_blocking=True)
        stream.begin_capture(self.cupy.cuda.runtime.streamCaptureModeGlobal)
        try:
            yield stream.ptr
        finally:
            graph = stream.end_capture()
        for _ in range(launches):
            graph.launch(stream)
        stream.synchronize()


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
        raise Skipped("JAX has no streams that a user can choose")

    def capture(self, launches=1):
        raise Skipped("JAX has no capture that a user can begin")

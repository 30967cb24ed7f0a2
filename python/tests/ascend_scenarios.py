"""What test_ascend.py runs. Usage: SCENARIO KERNEL_LIBRARY [ARGUMENT]"""

import atexit
import ctypes
import os
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import tenon

EXTENSION, ASCEND = 12, 21


def floats(*values):
    return np.array(values, "float32")


def alone(kernels):
    stream = tenon.Stream()
    assert stream.device == tenon.Stream("ascend:1").device == tenon.default_device()
    assert str(stream.device) == "ascend:1"
    assert tenon.device_properties("npu")["name"] == "Ascend910B3"

    y, array = bytearray(floats(10, 20).tobytes()), floats(1, 0, 2, 0)
    stream.call_staged(kernels.add, floats(1, 2).tobytes(), y)
    stream.call_staged(kernels.add, y, array[::2])
    assert array.tolist() == [12, 0, 24, 0]

    x = stream.upload(floats(1, 2))
    assert x.__dlpack_device__() == (ASCEND, 1)
    with stream.capture() as graph:
        kernels.add(x, x)
    graph.launch()
    graph.launch()
    assert np.asarray(stream.download(x)).tolist() == [4, 8]


def device_type_in(capsule):
    """The field of an unversioned capsule's tensor, which follows the data pointer."""
    address = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )(capsule, b"dltensor")
    return ctypes.c_int32.from_address(address + 8)


class TorchNpu:
    """Does what torch_npu 2.14 does: starts ACL, patches `to_dlpack`, and queues work on the host
    until its stream is asked for."""

    def __init__(self, marker):
        import torch

        ctypes.CDLL(marker)
        self.acl = ctypes.CDLL(os.environ["TENON_ASCEND_LIBRARY"])
        self.first_status, self.stream, self.queue = None, None, []
        self.devices_set = []
        self.npu = SimpleNamespace(init=self.init, set_device=self.devices_set.append)
        self.get_npu_format = lambda tensor: getattr(tensor, "format", 2)
        self._C = SimpleNamespace(_npu_getCurrentRawStream=self.current_stream)

        class NpuTensor(torch.Tensor):
            device = SimpleNamespace(type="npu", index=1)
            is_npu = True

            @classmethod
            def __torch_dispatch__(cls, function, *rest, **named):
                raise AssertionError(f"{function} ran on an NPU tensor")

        def to_dlpack(tensor, original=torch.utils.dlpack.to_dlpack):
            if not isinstance(tensor, NpuTensor):
                return original(tensor)
            capsule = tensor.memory.__dlpack__(stream=-1)
            device_type_in(capsule).value = EXTENSION
            return capsule

        self.wrap = lambda count: torch.Tensor._make_subclass(NpuTensor, torch.empty(count))
        torch.utils.dlpack.to_dlpack = to_dlpack
        sys.modules["torch_npu"] = self

    def init(self):
        if self.first_status is None:
            self.first_status = self.acl.aclInit(None)

    def current_stream(self, device):
        assert device == 1
        while self.queue:
            self.queue.pop(0)()
        return self.stream.handle

    def read(self, tensor):
        """With ACL's own calls on the current stream, of which Tenon knows nothing."""
        out = np.zeros(tensor.shape, "float32")
        size, stream = ctypes.c_size_t(out.nbytes), ctypes.c_void_p(self.stream.handle)
        target, source = ctypes.c_void_p(out.ctypes.data), ctypes.c_void_p(tensor.data_ptr())
        assert not self.acl.aclrtSetDevice(1)
        assert not self.acl.aclrtMemcpyAsync(target, size, source, size, 2, stream)
        assert not self.acl.aclrtSynchronizeStream(stream)
        return out.tolist()

    def tensor(self, *values):
        """Its values arrive only once the queue is drained, and its stream has run."""
        tensor, host = self.wrap(len(values)), floats(*values)
        tensor.memory = tenon.empty(len(values), "float32", "npu:1")
        source = self.stream.upload(host)
        self.queue.append(lambda on=self.stream: on.copy(source, tensor.memory))
        return tensor


def beside_torch_npu(kernels, marker):
    import torch

    npu = TorchNpu(marker)
    ours, npu.stream = tenon.Stream("npu:1"), tenon.Stream("npu:1")
    assert npu.first_status == 0

    x = npu.tensor(1, 2)
    for _ in range(2):
        assert kernels.stream(x) == npu.stream.handle
        npu.stream.synchronize()
        npu.stream = tenon.Stream("npu:1")
    kernels.add(x, x)
    assert np.asarray(npu.stream.download(x)).tolist() == [2, 4]

    on_cpu = torch.tensor([10.0, 20.0])
    ours.call_staged(kernels.add, npu.tensor(3, 4), on_cpu)
    assert on_cpu.tolist() == [13, 24]

    shared = tenon.Stream.wrap(npu.stream.handle, "npu:1")
    assert np.asarray(shared.download(npu.tensor(5, 6))).tolist() == [5, 6]

    with ours:
        assert kernels.stream(x) == kernels.stream(x.memory) == ours.handle
    wrapped = tenon.Stream.wrap(SimpleNamespace(npu_stream=ours.handle, device_index=1))
    assert (wrapped.handle, wrapped.device) == (ours.handle, ours.device)

    capsule = x.memory.__dlpack__()
    assert x.memory.__dlpack_device__() == (EXTENSION, 1)
    assert device_type_in(capsule).value == EXTENSION

    # Each side waits for the other's work, though torch_npu names no stream.
    assert np.asarray(ours.download(npu.tensor(7, 8))).tolist() == [7, 8]
    y = tenon.empty(2, "float32", "npu:1")
    ours.fill(y, 9)
    y.__dlpack__()
    assert npu.read(y) == [9, 9]

    tiled = npu.tensor(1, 2)
    tiled.format = 29
    with pytest.raises(TypeError, match="FRACTAL_NZ"):
        kernels.echo(tiled)
    tenon.set_current_device("npu:1")
    assert npu.devices_set == [1]


def torch_npu_exits_first(kernels, marker):
    """Its exit handler destroys its stream, before Python drops any global."""
    global wrapped
    npu, handle = TorchNpu(marker), ctypes.c_void_p()
    npu.init()
    assert not npu.acl.aclrtSetDevice(1) and not npu.acl.aclrtCreateStream(ctypes.byref(handle))
    atexit.register(npu.acl.aclrtDestroyStream, handle)
    atexit.register(npu.acl.aclrtSynchronizeDevice)
    wrapped = tenon.Stream.wrap(SimpleNamespace(npu_stream=handle.value, device_index=1))
    wrapped.fill(tenon.empty(4, "float32", "npu:1"), 1)


if __name__ == "__main__":
    scenario, library, *rest = sys.argv[1:]
    globals()[scenario](tenon.load_module(library), *rest)
    print("done")

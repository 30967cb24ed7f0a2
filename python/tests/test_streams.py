"""Devices, streams, staging and graphs, on the CPU and on simulated GPUs."""

import copy
import ctypes
import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tenon
import tvm_ffi
from test_calls import floats


def upload(stream, *values):
    tensor = tenon.empty(len(values), "float32", stream.device)
    stream.copy(floats(*values), tensor)
    stream.synchronize()
    return tensor


def download(stream, tensor):
    host = np.empty(tensor.shape, "float32")
    stream.copy(tensor, host)
    stream.synchronize()
    return host.tolist()


def test_devices_are_listed_and_named():
    assert list(map(str, tenon.devices())) == ["rocm:0", "rocm:1", "cuda:0", "cuda:1", "cpu:0"]
    assert tenon.Stream().device == tenon.default_device() == tenon.devices()[-1]
    assert str(tenon.Stream("hip:1").device) == str(tenon.Device("hip", 1)) == "rocm:1"
    assert tenon.device_properties("cuda:1")["name"] == "Simulated GPU 1"
    assert tenon.device_properties().keys() == tenon.device_properties("rocm").keys()
    assert tenon.empty(4, device="cuda", pinned=True).__dlpack_device__()[0] == 3
    with pytest.raises((ValueError, RuntimeError), match="7"):
        tenon.Stream("cuda:7")


def test_calls_follow_the_innermost_block_of_their_thread(kernels, stream):
    x, other = upload(stream, 1), tenon.Stream(stream.device)
    assert kernels.stream(x) == 0 and stream.handle != other.handle
    with stream:
        assert kernels.stream(x) == stream.handle
        with pytest.raises(KeyError), other:
            assert kernels.stream(x) == other.handle
            raise KeyError
        assert other.call(lambda: kernels.stream(x)) == other.handle
        assert kernels.stream(x) == stream.handle
        with ThreadPoolExecutor() as pool:
            assert pool.submit(kernels.stream, x).result() == 0
    assert kernels.stream(x) == 0
    stream.synchronize()
    assert stream.is_idle()


def test_staging_bytes_and_bytearrays(kernels, stream):
    y = bytearray(floats(10, 20).tobytes())
    stream.call_staged(kernels.add, floats(1, 2).tobytes(), y)
    assert y == floats(11, 22).tobytes()
    y.clear()


def test_staging_strided_and_read_only_arrays(kernels, stream):
    x, y = np.broadcast_to(floats(5), 3), np.arange(6, dtype="float32")
    stream.call_staged(kernels.add, x, y[::-2])
    assert y.tolist() == [0, 6, 2, 8, 4, 10]


def test_staging_passes_device_tensors_through(kernels, stream):
    y = upload(stream, 1, 2)
    stream.call_staged(kernels.add, floats(3, 3), y)
    assert download(stream, y) == [4, 5]
    if stream.device.type != "cpu":
        assert stream.call_staged(kernels.echo, y).data_ptr() == y.data_ptr()


def test_staging_follows_access(kernels, stream):
    x, y = floats(1), np.ones(2, "float32")[::2]
    assert stream.call_staged(kernels.echo, b"raw", access=[None]) == b"raw"
    stream.call_staged(kernels.add, x, y, access=["r", "rw"])
    assert y[0] == 2
    with pytest.raises(ValueError, match="#1"):
        stream.call_staged(kernels.add, x, b"four", access=["r", "w"])
    with pytest.raises(ValueError, match="1 entries for 2 arguments"):
        stream.call_staged(kernels.add, x, y, access=["r"])
    with pytest.raises(ValueError, match="access #1 is 'x'"):
        stream.call_staged(kernels.add, x, y, access=["r", "x"])
    with pytest.raises(TypeError, match="not a str"):
        stream.call_staged(kernels.add, x, y, access="rw")


def test_a_capture_records_plain_calls_and_keeps_their_arrays(kernels, stream):
    x, y = upload(stream, 1, 2), upload(stream, 0, 0)
    with stream.capture() as graph:
        kernels.add(x, y)
        stream.call(kernels.add, x, y)
        with pytest.raises(RuntimeError, match="has not ended"):
            graph.launch()
    del x
    assert download(stream, y) == [0, 0]
    graph.launch()
    stream.synchronize()
    other = tenon.Stream(stream.device)
    graph.launch(other)
    assert download(other, y) == [4, 8]


def test_the_cpu_records_numpy_arguments_and_reads_them_at_each_launch(kernels):
    x, y = floats(1), floats(0)
    with tenon.Stream("cpu").capture() as graph:
        kernels.add(x, y)
    for x[0] in (10, 100):
        graph.launch()
    assert y[0] == 110
    alive = weakref.ref(x)
    del x
    assert alive() is not None
    del graph
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickle.dumps])
def test_a_capture_refuses_a_copy_that_would_miss_its_writes(kernels, stream, duplicate):
    x = upload(stream, 1)
    with stream.capture() as graph:
        kernels.add(x, x)
        with pytest.raises(RuntimeError, match="use stream.copy"):
            duplicate(x)
    graph.launch()
    assert download(stream, copy.copy(x)) == [2]


def test_a_failure_ends_the_capture(kernels, stream):
    x = upload(stream, 1)
    with pytest.raises(KeyError, match="mine"), stream.capture() as failed:
        kernels.add(x, x)
        raise KeyError("mine")
    with pytest.raises(RuntimeError, match="failed"):
        failed.launch()
    assert kernels.stream(x) == 0
    with stream.capture() as graph:
        with pytest.raises((ValueError, RuntimeError), match="captur"), stream.capture():
            pass
        kernels.add(x, x)
    graph.launch()
    assert download(stream, x) == [2]


@pytest.mark.parametrize("attribute", ["cuda_stream", "ptr", "__cuda_stream__"])
def test_a_frameworks_stream_is_used_and_kept(kernels, attribute):
    own = tenon.Stream("cuda:1")
    handle = (lambda _: (0, own.handle)) if attribute.startswith("__") else own.handle
    theirs = type("Theirs", (), {attribute: handle})()
    wrapped, alive = tenon.Stream.wrap(theirs, "cuda:1"), weakref.ref(theirs)
    del theirs
    assert wrapped.call(kernels.stream, upload(own, 1)) == own.handle and alive() is not None
    del wrapped
    assert alive() is None


def test_a_frameworks_stream_names_its_device(run):
    code = """
import tenon, types
own = tenon.Stream("cuda:1")
print(tenon.Stream.wrap(types.SimpleNamespace(cuda_stream=own.handle, device_index=1)).device)
"""
    assert run("python", "-c", code, TENON_SIM_HIP="devices=0") == "cuda:1\n"
    assert "HIP's or CUDA's" in run("python", "-c", code, status=1)
    assert tenon.Stream.wrap(0, "cuda").handle == 0
    with pytest.raises(TypeError, match="pass `device`"):
        tenon.Stream.wrap(0)
    with pytest.raises(TypeError, match="tenon.Stream already"):
        tenon.Stream.wrap(tenon.Stream())
    with pytest.raises(TypeError, match="str is neither"):
        tenon.Stream.wrap("stream", "cuda")


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.POINTER(ctypes.c_void_p))
def frameworks_stream(device_type, device_id, out):
    out[0] = 0xF00
    return 0


def exchange_api():
    """The binding's own test API, whose last entry now names a stream, as PyTorch's does."""
    read = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    capsule = tvm_ffi.core.DLTensorTestWrapper.__dlpack_c_exchange_api__
    address = read(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dlpack_exchange_api")
    entries = (ctypes.c_void_p * 7).from_address(address)[:6]
    return (ctypes.c_void_p * 7)(*entries, ctypes.cast(frameworks_stream, ctypes.c_void_p))


class FrameworkTensor(tvm_ffi.core.DLTensorTestWrapper):
    api = exchange_api()
    __dlpack_c_exchange_api__ = ctypes.addressof(api)


def test_a_frameworks_tensor_picks_the_stream_only_if_nobody_has(kernels, library):
    stream = tenon.Stream("cuda")
    x, stock = FrameworkTensor(upload(stream, 1)), tvm_ffi.load_module(library)
    assert kernels.stream(x) == 0xF00
    assert stream.call(kernels.stream, x) == stream.call_staged(kernels.stream, x) == stream.handle
    with stream:
        assert kernels.stream(x) == tenon.Function(stock.stream)(x) == stream.handle
    with tvm_ffi.use_raw_stream(stream.device, stream.handle):
        assert stock.stream(x) == 0xF00
        assert kernels.stream(x) == stream.handle

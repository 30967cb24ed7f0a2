"""Events, fills, transfers, raw launches and the rest of the device API."""

import os
import shutil
import warnings
import weakref
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tenon
from test_calls import floats
from test_exchange import alias
from test_streams import download, upload


def test_upload_and_download_take_any_strides(stream):
    x = np.arange(12, dtype="int16").reshape(3, 4)[::-1, ::2]
    tensor = stream.upload(x)
    assert tensor.device == stream.device and tensor.is_contiguous()
    assert np.array_equal(np.asarray(stream.download(tensor)), x)


@pytest.mark.parametrize(
    ("dtype", "value"),
    [("bool", True), ("int8", -128), ("uint64", 2**64 - 1), ("int32", 3.0), ("float16", 0.1)]
    + [("float32", np.int8(2)), ("float64", -np.inf), ("complex64", 1 - 2j), ("complex128", 3)],
)
def test_a_fill_takes_a_number(stream, dtype, value):
    tensor = tenon.empty(3, dtype, stream.device)
    stream.fill(tensor, value)
    assert np.asarray(stream.download(tensor)).tolist() == np.full(3, value, dtype).tolist()


@pytest.mark.parametrize(
    ("dtype", "value", "kind", "phrase"),
    [
        ("uint8", 256, OverflowError, "256 is out of range for uint8"),
        ("uint8", -1, OverflowError, "out of range"),
        ("float16", 1e6, OverflowError, "out of range"),
        ("float32", 3.5e38, OverflowError, "out of range for float32"),
        ("complex64", 1e39j, OverflowError, "out of range for complex64"),
        ("int32", 0.5, ValueError, "not a whole number"),
        ("float32", "1", TypeError, "not str"),
        ("float32", 1j, TypeError, "complex"),
        ("float32", b"\0", ValueError, "1 bytes"),
    ],
)
def test_a_fill_refuses_what_does_not_fit(dtype, value, kind, phrase):
    x = np.ones(2, dtype)
    with pytest.raises(kind, match=phrase):
        tenon.Stream("cpu").fill(x, value)
    assert x.tolist() == [1, 1]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_fill_rounds_as_numpy_does(dtype):
    info, x = np.finfo(dtype), np.zeros(1, dtype)
    tiny, step = float(info.smallest_subnormal), float(info.eps)
    numbers = [0.0, 0.1, 1 + step / 2, 1 + 3 * step / 2, 2 - step / 4, np.inf, np.nan, 5e-324]
    numbers += [float(info.max), float(info.tiny) - tiny / 2, tiny / 2, 3 * tiny / 2]
    for number in numbers:
        for signed in [number] if np.isnan(number) else [number, -number]:
            tenon.Stream("cpu").fill(x, signed)
            assert x.tobytes() == np.array(signed, dtype).tobytes(), signed


@pytest.mark.parametrize("dtype", ["int4", "float4_e2m1fn", "float8_e8m0fnu"])
def test_a_fill_takes_only_bytes_for_some_dtypes(dtype):
    with pytest.raises(TypeError, match=f"no number can be encoded as {dtype}: give its bytes"):
        tenon.Stream("cpu").fill(tenon.empty(2, dtype), 1)


@pytest.mark.parametrize("by", [tenon.Stream.record, lambda it: it, lambda it: it.handle])
def test_a_stream_waits_for_an_event_or_a_stream(kernels, stream, by):
    x, other = upload(stream, 1), tenon.Stream(stream.device)
    stream.call(kernels.add, x, x)
    other.wait(by(stream))
    assert download(other, alias(x)) == [2]


def test_events_time_the_current_stream(kernels, stream):
    start, end, x = tenon.Event(stream.device), tenon.Event(stream.device), upload(stream, 1)
    assert start.is_done() and start.device == stream.device
    with stream:
        start.record()
        kernels.add(x, x)
        end.record()
    end.synchronize()
    assert download(tenon.Stream(stream.device), alias(x)) == [2]
    assert end.is_done() and start.elapsed(end) >= 0
    with pytest.raises(TypeError, match="tenon.Event, not int"):
        start.elapsed(1)


def test_a_call_is_timed_in_one_line(kernels, stream):
    x = upload(stream, 1)
    assert stream.time(kernels.add, x, x, repeat=3) >= 0 and download(stream, x) == [8]
    assert tenon.Stream("cpu").time(kernels.nap) >= 2
    with pytest.raises(ValueError, match="at least 1"):
        stream.time(kernels.nap, repeat=0)


def test_the_current_device_is_set_and_a_stream_leaves_it(kernels):
    tenon.set_current_device("rocm:1")
    try:
        inside = tenon.Stream("rocm:0").call(lambda: tenon.current_device("rocm"))
        assert (str(inside), str(tenon.current_device("hip"))) == ("rocm:0", "rocm:1")
    finally:
        tenon.set_current_device("rocm:0")
    assert str(tenon.current_device()) == "cpu:0"


def test_a_kernel_is_launched_from_an_image(kernels):
    kernels.define_axpy()
    text = Path(os.environ["TEST_SOURCE"], "examples/devices/axpy.ptx").read_text()
    image, stream = tenon.Image(text, "cuda:1"), tenon.Stream("cuda:1")
    axpy = image.kernel("axpy", ["pointer", "pointer", "float32", "uint32"])
    x, y = upload(stream, 1, 2), upload(stream, 0, 0)
    axpy.launch(1, 2, x, y, 10, 2, stream=stream)
    axpy.launch((1, 1), [2], x, y, np.float32(1), 1, stream=stream.handle)
    with stream:
        axpy.launch(1, 2, x, y, 100, 2, shared_bytes=16)
    assert download(stream, y) == [111, 220] and "axpy(pointer" in repr(axpy)
    with pytest.raises(TypeError, match="argument #2: a kernel cannot take set"):
        axpy.launch(1, 2, x, y, {1}, 2)
    with pytest.raises(ValueError, match="grid"):
        axpy.launch(-1, 2, x, y, 1, 2)
    with pytest.raises((ValueError, RuntimeError), match="missing"):
        image.kernel("missing", "")
    with pytest.raises(TypeError, match="bytes or PTX text, not int"):
        tenon.Image(3, "cuda")


@pytest.mark.parametrize("device", ["cuda:1", "rocm:1"])
def test_a_graph_is_launched_on_a_frameworks_stream_or_a_handle(kernels, device):
    stream, theirs = tenon.Stream(device), tenon.Stream(device)
    x = upload(stream, 1)
    with stream.capture() as graph:
        kernels.add(x, x)
    graph.launch(theirs.handle)
    graph.launch(stream=SimpleNamespace(cuda_stream=theirs.handle, device_index=1))
    assert download(theirs, x) == [4]
    with pytest.raises(TypeError, match="str is neither a stream"):
        graph.launch("stream")


def test_closing_a_graph_frees_its_arrays(kernels, no_collector):
    x = floats(1)
    with tenon.Stream("cpu").capture() as graph:
        kernels.add(x, x)
    alive = weakref.ref(x)
    del x
    graph.close()
    graph.close()
    assert alive() is None
    with pytest.raises(RuntimeError, match="closed"):
        graph.launch()


def test_a_tensor_of_another_gpu_than_the_streams_is_warned_of(kernels):
    x, stream = tenon.empty(1, device="cuda:0"), tenon.Stream("cuda:1")
    for argument in (x, [x]):
        with pytest.warns(RuntimeWarning, match="on cuda:0 .* of cuda:1") as caught, stream:
            kernels.echo(argument)
        with pytest.warns(RuntimeWarning) as through_a_method:
            stream.call(kernels.echo, argument)
        assert caught[0].filename == through_a_method[0].filename == __file__
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        stream.call(kernels.last, floats(1), tenon.empty(1, device="cuda:0", pinned=True))
        tenon.Stream("cuda:0").call(stream.call_staged, kernels.nap)
        with pytest.raises(RuntimeWarning):
            stream.call(kernels.echo, x)


def test_stream_ordered_memory_is_reused_with_no_wait_and_reaches_a_consumer(kernels):
    stream, theirs = tenon.Stream("cuda", priority=-1), tenon.Stream("cuda")
    before = kernels.host_waits()
    for value in range(20):
        x = stream.empty((2, 300), np.float32)
        stream.fill(x, value)
    assert kernels.host_waits() == before and x.device == stream.device
    x.__dlpack__(stream=theirs.handle)
    assert download(theirs, alias(x)) == [[19] * 300] * 2


def test_memory_is_reported_and_bounded():
    tenon.release_cache("rocm:1")
    before = tenon.memory_info("rocm:1")
    tensor = tenon.empty(1 << 22, device="rocm:1")
    assert tenon.memory_info("rocm:1")["used"] >= before["used"] + tensor.shape[0]
    del tensor
    tenon.set_cache_limit(1 << 20, "rocm:1")
    assert tenon.memory_info("rocm:1")["cache_limit"] == 1 << 20
    tenon.set_cache_limit(before["cache_limit"], "rocm:1")
    tenon.release_cache("rocm:1")
    assert tenon.memory_info("rocm:1") == before
    with pytest.raises(ValueError, match="-1"):
        tenon.set_cache_limit(-1, "rocm:1")


def test_peer_access_is_between_gpus_of_one_kind():
    assert tenon.enable_peer_access("cuda:0", "cuda:1") is True
    with pytest.raises(ValueError, match="cuda:0 and rocm:1 are not of one kind"):
        tenon.enable_peer_access("cuda", "hip:1")


def test_pytorchs_own_hip_is_loaded_before_devices_are_sought(run, tmp_path):
    """Its ROCm wheels bundle the runtime, and importing it loads that."""
    (tmp_path / "torch/lib").mkdir(parents=True)
    hip = tmp_path / "torch/lib/libamdhip64.so"
    shutil.copy(os.environ["TENON_HIP_LIBRARY"], hip)
    (tmp_path / "torch/__init__.py").write_text(f"import ctypes; ctypes.CDLL({str(hip)!r})")
    code = "import os, tenon; del os.environ['TENON_HIP_LIBRARY']; print(tenon.Stream('rocm:1'))"
    assert "on rocm:1" in run("python", "-c", code, PYTHONPATH=str(tmp_path))


def test_an_unknown_device_name_is_answered_with_the_known_ones():
    with pytest.raises(ValueError, match="`gpu` is not a device such as cpu, cuda:1"):
        tenon.Stream("gpu")

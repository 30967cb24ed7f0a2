"""DLPack and CUDA's protocols, in both directions.

The simulated drivers run work only when something waits for it, so a missing order shows.
"""

import ctypes
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
import tenon
from driver import queue_fill, read_floats
from test_calls import floats
from test_streams import download, upload

CURRENT = {"max_version": (1, 0)}


def capsule_name(capsule):
    return repr(capsule).split('"')[1]


def alias(tensor):
    """The same memory, in a tensor that Tenon knows nothing about."""
    return tenon.from_pointer(tensor.data_ptr(), tensor.shape, tensor.device, dtype=tensor.dtype)


@pytest.mark.parametrize(
    ("version", "name"),
    [(None, "dltensor"), ((0, 8), "dltensor"), ((1, 0), "dltensor_versioned")]
    + [((2, 0), "dltensor_versioned")],
)
def test_an_export_has_the_form_that_the_consumer_knows(version, name):
    capsule = tenon.from_dlpack(floats(1)).__dlpack__(max_version=version)
    assert capsule_name(capsule) == name
    assert np.asarray(tenon.from_dlpack(capsule)).tolist() == [1]
    with pytest.raises(ValueError, match="has been used"):
        tenon.from_dlpack(capsule)


def test_a_copy_is_made_when_asked_for_and_is_writable():
    x = np.broadcast_to(floats(1, 2)[::-1], (2, 2))
    tensor = tenon.from_dlpack(x)
    for copy in (True, False, None):
        got = np.asarray(tenon.from_dlpack(tensor.__dlpack__(copy=copy, **CURRENT)))
        assert got.tolist() == x.tolist()
        assert np.shares_memory(got, x) != bool(copy) == got.flags.writeable


def test_an_export_to_another_device_is_a_copy_of_the_finished_work(kernels, stream):
    x = upload(stream, 1, 2)
    stream.call(kernels.add, x, x)
    on_host = tenon.from_dlpack(x.__dlpack__(dl_device=(1, 0), **CURRENT))
    assert np.asarray(on_host).tolist() == [2, 4]
    on_gpu = tenon.from_dlpack(x.__dlpack__(dl_device=(2, 0), **CURRENT))
    assert str(on_gpu.device) == "cuda:0" and download(tenon.Stream("cuda"), on_gpu) == [2, 4]
    with pytest.raises(BufferError, match="only as a copy"):
        x.__dlpack__(dl_device=(2, 0), copy=False, **CURRENT)
    with pytest.raises(BufferError, match="could not be copied"):
        x.__dlpack__(dl_device=(7, 0), **CURRENT)


@pytest.mark.parametrize("device", ["cuda:1", "rocm:0"])
@pytest.mark.parametrize("named", ["own", "default", "no order"])
def test_the_consumers_stream_waits_for_ours(kernels, device, named):
    ours = tenon.Stream(device)
    theirs = tenon.Stream.wrap(0, device) if named == "default" else tenon.Stream(device)
    x = upload(ours, 1)
    ours.call(kernels.add, x, x)
    before = kernels.host_waits()
    x.__dlpack__(stream={"own": theirs.handle, "default": None, "no order": -1}[named])
    assert kernels.host_waits() == before
    assert download(theirs, alias(x)) == [1 if named == "no order" else 2]


def test_a_bad_stream_is_refused():
    x = tenon.empty(1, device="cuda")
    with pytest.raises(TypeError, match="str is neither a stream"):
        x.__dlpack__(stream="mine")
    with pytest.raises(ValueError, match="-7 is not a stream"):
        x.__dlpack__(stream=-7)


def test_an_import_names_our_stream(kernels):
    stream, fork, named = tenon.Stream("cuda:1"), tenon.Stream("cuda:1"), []
    tensor = upload(stream, 1)

    class Producer:
        __dlpack_device__ = tensor.__dlpack_device__

        def __dlpack__(self, stream=None):
            named.append(stream)
            return tensor.__dlpack__(stream=-1)

    kernels.echo(Producer())
    stream.call(kernels.echo, Producer())
    stream.download(Producer())
    with stream:
        tenon.from_dlpack(Producer())
    with stream.capture():
        kernels.echo(Producer())
        fork.wait(stream)
        fork.call(kernels.echo, Producer())
    assert named == [None, *[stream.handle] * 3, -1, -1]


@pytest.mark.parametrize("device_type", [2, 13], ids=["cuda", "managed"])
def test_a_later_stream_waits_for_an_imported_arrays_producer(kernels, device_type):
    ours = tenon.Stream("cuda")
    block = upload(ours, 1)
    device = tenon._native.DeviceId(device_type, 0)
    memory = tenon.from_pointer(block.data_ptr(), 1, device, dtype="float32", owner=block)

    class Producer:
        __dlpack_device__ = memory.__dlpack_device__

        def __dlpack__(self, stream=None):
            queue_fill(stream, memory.data_ptr(), 3)
            return memory.__dlpack__(stream=-1)

    producer = Producer()
    x, alive = tenon.from_dlpack(producer), weakref.ref(producer)
    del producer
    ours.call(kernels.nap, x)
    assert read_floats(ours.handle, x.data_ptr(), 1) == [3] and alive() is None


def test_numpy_shares_a_host_tensor_once_the_work_on_it_is_done():
    stream, pinned = tenon.Stream("cuda"), tenon.empty(2, "float32", "cuda", pinned=True)
    for read, value in [(np.asarray, 3), (np.from_dlpack, 4)]:
        stream.copy(upload(stream, value, value), pinned)
        array = read(pinned)
        assert array.tolist() == [value] * 2 and array.ctypes.data == pinned.data_ptr()
    assert not np.shares_memory(np.array(pinned), array)
    assert np.asarray(pinned, "int8").tolist() == [4, 4]
    with pytest.raises(TypeError, match="cannot read cuda:0: use Stream.download"):
        np.asarray(upload(stream, 1))


def test_the_cuda_array_interface_goes_both_ways(kernels):
    stream, other = tenon.Stream("cuda:1"), tenon.Stream("cuda:1")
    x = upload(stream, 1, 2)
    stream.call(kernels.add, x, x)
    interface = x.__cuda_array_interface__
    assert interface == {
        **{"version": 3, "shape": (2,), "strides": (4,), "typestr": "<f4", "stream": 1},
        "data": (x.data_ptr(), False),
    }
    assert np.asarray(other.download(SimpleNamespace(__cuda_array_interface__=interface)))[1] == 4
    stream.call(kernels.add, x, x)
    theirs = SimpleNamespace(__cuda_array_interface__=interface | {"stream": stream.handle})
    other.call(kernels.add, theirs, theirs)
    assert download(other, alias(x)) == [8, 16]
    assert not hasattr(tenon.empty(1, device="cpu"), "__cuda_array_interface__")


@pytest.mark.parametrize("device", ["cuda:0", "cuda:1", "rocm:1"])
def test_the_driver_says_where_an_array_with_only_that_interface_is(kernels, device):
    real = tenon.empty(4, "float32", device)
    interface = real[1:].__cuda_array_interface__
    assert kernels.echo(SimpleNamespace(__cuda_array_interface__=interface)).device == real.device
    host = floats(1, 2, 3)
    nowhere = SimpleNamespace(__cuda_array_interface__=interface | {"data": (host.ctypes.data, 0)})
    with pytest.raises(BufferError, match="no CUDA or HIP device has memory at"):
        tenon.from_dlpack(nowhere)
    nothing = interface | {"data": (0, False), "shape": (0,)}
    assert len(tenon.from_dlpack(SimpleNamespace(__cuda_array_interface__=nothing))) == 0


def test_the_cuda_array_interface_names_no_stream_on_hip_and_so_waits():
    stream = tenon.Stream("rocm")
    x = stream.upload(floats(1))
    stream.fill(x, 2)
    assert x.__cuda_array_interface__["stream"] is None and stream.is_idle()


def test_a_gpus_stream_has_the_cuda_stream_protocol():
    stream = tenon.Stream("cuda")
    assert stream.__cuda_stream__() == (0, stream.handle)
    assert not hasattr(tenon.Stream("cpu"), "__cuda_stream__")


def test_the_consumers_stream_may_be_given_in_any_form():
    ours, theirs = tenon.Stream("cuda"), tenon.Stream("cuda")
    for named in (theirs, np.int64(theirs.handle), ctypes.c_void_p(theirs.handle)):
        x = ours.upload(np.arange(2.0))
        shared = tenon.from_dlpack(x.__dlpack__(stream=named))
        assert np.asarray(theirs.download(shared)).tolist() == [0, 1]


def test_a_finished_export_lets_go_of_a_wrapper_over_stream_ordered_memory():
    memory = upload(tenon.Stream("cuda"), 1, 2)
    owner = np.zeros(1)
    alive = weakref.ref(owner)
    wrapper = tenon.from_pointer(memory.data_ptr(), 2, "cuda:0", dtype="float32", owner=owner)
    capsule = wrapper.__dlpack__(stream=1)
    del wrapper, owner
    assert alive() is not None
    del capsule
    assert alive() is None

"""A tensor is the same thing wherever it comes from, and needs no framework."""

import copy
import pickle

import numpy as np
import pytest
import tenon
import tvm_ffi
from test_calls import floats
from test_streams import upload

TWINS = [copy.copy, copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))]


def values(tensor):
    return np.asarray(tensor.to("cpu")).tolist()


def test_every_tensor_has_one_class(kernels, whole_library):
    x, received = floats(1, 2), []
    kernels.apply(received.append, [x])
    bare = tvm_ffi.load_module(whole_library)
    tensors = [kernels.echo([x])[0], kernels.echo({1: x})[1], received[0][0], bare.echo(x)]
    for tensor in tensors + [twin_of(tensors[0]) for twin_of in TWINS]:
        assert type(tensor) is type(tenon.from_dlpack(x)) and np.asarray(tensor).tolist() == [1, 2]


def test_a_tensor_has_a_length_and_a_size():
    tensor = tenon.from_dlpack(np.zeros((5, 8), "int16")[:, ::2])
    assert (len(tensor), tensor.nbytes) == (5, 40)
    assert tenon.empty(3, "int4").nbytes == 2
    scalar, nothing = tenon.empty((), "float32"), tenon.empty((0, 3))
    assert (scalar.nbytes, nothing.nbytes, len(nothing)) == (4, 0, 0) and nothing
    with pytest.raises(TypeError, match="no axes"):
        len(scalar)


def test_a_tensor_moves_after_the_work_on_it(kernels, stream):
    x = upload(stream, 1, 2)
    stream.call(kernels.add, x, x)
    assert x.to(stream.device) is x
    moved = x.to("cuda:0").to("rocm:1")
    assert str(moved.device) == "rocm:1" and values(moved) == [2, 4]
    with pytest.raises(ValueError, match="toaster"):
        x.to("toaster")


@pytest.mark.parametrize("twin_of", TWINS)
def test_a_twin_has_the_values_and_the_device_but_memory_of_its_own(kernels, stream, twin_of):
    x = upload(stream, 1, 2)
    stream.call(kernels.add, x, x)
    twin = twin_of(x)
    stream.fill(x, 0)
    stream.synchronize()
    assert twin.device == stream.device and values(twin) == [2, 4]


@pytest.mark.parametrize("twin_of", TWINS)
@pytest.mark.parametrize(
    "array",
    [np.arange(6).reshape(2, 3).T[::-1], np.broadcast_to(True, 3), np.zeros((0, 2)), np.ones(())],
)
def test_a_twin_of_any_layout_is_compact_and_writable(twin_of, array):
    twin = np.asarray(twin_of(tenon.from_dlpack(array)))
    assert np.array_equal(twin, array) and twin.dtype == array.dtype
    assert twin.flags.c_contiguous and twin.flags.writeable


@pytest.mark.parametrize("twin_of", TWINS)
def test_pinned_and_packed_tensors_have_twins(twin_of):
    pinned, packed = tenon.empty(2, "float32", "cuda", pinned=True), tenon.empty(6, "int4")
    tenon.Stream("cuda").fill(pinned, 3)
    assert np.asarray(twin_of(pinned)).tolist() == [3, 3]
    assert (twin_of(packed).dtype, twin_of(packed).shape) == ("int4", (6,))


def test_a_pickle_opens_in_another_process(run):
    data = pickle.dumps(tenon.from_dlpack(floats(1, 2)))
    code = f"import numpy, pickle; print(numpy.asarray(pickle.loads({data!r})))"
    assert run("python", "-c", code) == "[1. 2.]\n"

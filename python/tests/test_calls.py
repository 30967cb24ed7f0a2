"""What reaches a kernel, and what comes back."""

import array
import ctypes
import decimal
import weakref

import numpy as np
import pytest
import tenon
import tvm_ffi


def floats(*values):
    return np.array(values, "float32")


def test_numpy_arrays_are_shared(kernels):
    x, y = floats(1, 2), floats(10, 20)
    assert kernels.add(x, y) is None
    kernels["add"](x, y)
    assert y.tolist() == [12, 24]


@pytest.mark.parametrize("read_only", [False, True])
def test_strided_arrays_arrive_whole(kernels, read_only):
    x = np.arange(24, dtype="int16").reshape(4, 6)[::-1, 1::2]
    x.flags.writeable = not read_only
    tensor = kernels.echo(x)
    assert (tensor.shape, tensor.strides, tensor.dtype) == ((4, 3), (-6, 2), "int16")
    assert tensor.data_ptr() == x.ctypes.data
    if np.lib.NumpyVersion(np.__version__) >= "2.3.0":
        assert np.from_dlpack(tensor).flags.writeable != read_only


def test_read_only_arrays_are_accepted_inside_containers_too(kernels):
    x, y = np.frombuffer(floats(1, 2).tobytes(), "float32"), floats(0, 0)
    kernels.add(x, y)
    assert y.tolist() == [1, 2]
    item = kernels.echo({"all": [(x,)]})["all"][0][0]
    assert kernels.echo(item).data_ptr() == x.ctypes.data
    with pytest.raises(ValueError, match="read-only"):
        tenon.Stream().copy(y, x)


def test_any_dlpack_array_is_accepted(kernels):
    y = floats(1)

    class Legacy:
        def __dlpack__(self):
            return y.__dlpack__()

    kernels.add(floats(1).__dlpack__(), Legacy())
    assert y[0] == 2


@pytest.mark.parametrize("wrap", [lambda data: data, memoryview])
def test_writes_to_a_bytearray_are_kept(kernels, wrap):
    data = bytearray(floats(1, 2).tobytes())
    kernels.add(floats(1, 1), wrap(data))
    assert data == floats(2, 3).tobytes()
    tensor = kernels.echo(wrap(data))
    with pytest.raises(BufferError):
        data.clear()
    del tensor
    data.clear()
    assert kernels.echo(data).shape == (0,)


def test_buffers_keep_their_dtype(kernels):
    assert kernels.echo(array.array("d", [1])).dtype == "float64"
    assert kernels.echo((ctypes.c_int16 * 3 * 2)()).shape == (2, 3)
    for dtype in ["bool", "int8", "uint64", "float16", "complex64"]:
        assert kernels.echo(memoryview(np.zeros(2, dtype))).dtype == dtype


@pytest.mark.parametrize(
    "value",
    [None, True, 7, 1 << 80, 0.5, "é" * 20, b"\0" * 20, np.int8(3), np.float32(2), np.bool_(True)],
)
def test_plain_values_pass(kernels, value):
    assert kernels.echo(value) == value


def test_keys_are_converted_as_values_are(kernels):
    keys = kernels.echo({np.bool_(True): 0, (np.float32, 2): 0}).keys()
    assert list(map(str, keys)) == ["True", "(float32, 2)"]


def test_other_values_pass(kernels):
    assert kernels.echo(np.dtype("float16")) == tvm_ffi.dtype("float16")
    assert kernels.echo(tenon.default_device()) == tvm_ffi.device("cpu")
    assert kernels.echo(ctypes.c_void_p(64)).value == 64
    assert kernels.echo(tvm_ffi.Shape((2, 3))) == (2, 3)
    assert kernels.echo(kernels).kind == "library"
    returned = kernels.echo(lambda number: number + 1)
    assert isinstance(returned, tenon.Function) and returned(1) == 2


@pytest.mark.parametrize(
    ("value", "name"),
    [
        (object(), "object"),
        ({1}, "set"),
        (1j, "complex"),
        ([[decimal.Decimal(1)]], "decimal.Decimal"),
        ({"key": range(2)}, "range"),
        ({frozenset(): 1}, "frozenset"),
        (np.dtype("U1"), "U1"),
        (np.array(["text"]), "numpy.ndarray"),
        (np.zeros(2, ">f4"), "numpy.ndarray"),
        (memoryview(np.zeros(2, ">f4")), "memoryview"),
        (memoryview(np.zeros(2, "f4,u1")["f0"]), "memoryview"),
    ],
)
def test_an_unsupported_object_is_named(kernels, value, name):
    stream = tenon.Stream()
    for call in [lambda f, *args: f(*args), stream.call, stream.call_staged]:
        with pytest.raises(TypeError, match=rf"argument #1: .*\b{name}\b"):
            call(kernels.add, floats(1), value)


def test_a_list_that_holds_itself_is_refused(kernels):
    cycle = []
    cycle.append(cycle)
    with pytest.raises(RecursionError):
        kernels.echo(cycle)


def test_errors_name_their_cause(kernels, tmp_path):
    with pytest.raises(ValueError, match="the sizes differ"):
        kernels.add(floats(1), floats(1, 2))
    with pytest.raises(AttributeError, match="no function 'missing'"):
        kernels.missing()
    with pytest.raises(RuntimeError, match="missing.so"):
        tenon.load_module(tmp_path / "missing.so")
    with pytest.raises(TypeError, match="int is not a function"):
        tenon.Stream().call(3)
    with pytest.raises(TypeError, match="int is neither"):
        tenon.from_dlpack(3)


def test_a_module_is_looked_up_as_a_mapping_is(kernels, library):
    assert "add" in kernels and "missing" not in kernels
    with pytest.raises(KeyError, match="no function 'missing'"):
        kernels["missing"]
    with pytest.raises(TypeError, match="not iterable"):
        list(kernels)
    with pytest.raises(TypeError, match="load_module"):
        tenon.Module(str(library))
    assert tenon.Module(tvm_ffi.load_module(library)).echo(1) == 1
    assert "add" in tenon.load_module(bytes(library))


def test_a_pointer_becomes_a_tensor_that_keeps_its_owner():
    memory = np.arange(8, dtype="uint8")
    address, alive = memory.ctypes.data, weakref.ref(memory)
    shared = np.from_dlpack(tenon.from_pointer(address, 8, "cpu", owner=memory))
    del memory
    assert alive() is not None
    assert shared.ctypes.data == address and shared.tolist() == list(range(8))
    del shared
    assert alive() is None


def test_a_pointer_takes_a_layout_and_a_device():
    x = np.arange(6, dtype="float32")
    view = tenon.from_pointer(x.ctypes.data, (3, 2), "cpu", dtype=np.float32, strides=(1, 3))
    assert np.from_dlpack(view).tolist() == x.reshape(2, 3).T.tolist()
    assert tenon.from_pointer(ctypes.c_void_p(256), 4, "cuda:3").__dlpack_device__() == (2, 3)
    assert np.from_dlpack(tenon.from_pointer(0, 0, "cpu")).shape == (0,)


@pytest.mark.parametrize(
    ("args", "kind", "phrase"),
    [
        ((64, -1, "cpu"), ValueError, "negative"),
        ((0, 4, "cpu"), ValueError, "NULL"),
        ((-64, 4, "cpu"), ValueError, "not an address"),
        ((1 << 64, 4, "cpu"), ValueError, "not an address"),
        ((64, 1.5, "cpu"), TypeError, "float"),
        ((64, 4, "toaster"), ValueError, "toaster"),
        ((64, 4, 0), TypeError, "not int"),
    ],
)
def test_a_bad_pointer_is_refused(args, kind, phrase):
    with pytest.raises(kind, match=phrase):
        tenon.from_pointer(*args)


@pytest.mark.parametrize("name", ["bool", "int64", "float16", "complex64"])
def test_a_dtype_is_a_name_or_either_of_numpys_objects(kernels, name):
    for dtype in [np.dtype(name), np.dtype(name).type]:
        assert kernels.echo(dtype) == tenon.empty(2, dtype).dtype == name
    assert np.from_dlpack(tenon.empty(2, name)).dtype == name


@pytest.mark.parametrize(
    ("dtype", "kind", "phrase"),
    [
        ("real", ValueError, "real"),
        ("i8", ValueError, "'i8' counts bytes in NumPy"),
        (np.dtype(">c8"), TypeError, "dtype >c8"),
        (float, TypeError, "not <class 'float'>"),
    ],
)
def test_a_bad_dtype_is_refused(dtype, kind, phrase):
    with pytest.raises(kind, match=phrase):
        tenon.from_pointer(64, 4, "cpu", dtype=dtype)

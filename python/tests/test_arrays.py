"""An array arrives with its true values or is refused, and lives as long as a kernel needs it."""

import ctypes
import threading
import weakref

import numpy as np
import pytest
import tenon
import tvm_ffi
from test_calls import floats

DTYPES = ["?", "b", "B", "h", "H", "i", "I", "l", "L", "q", "Q", "e", "f", "d", "F", "D"]


@pytest.mark.parametrize("letter", DTYPES)
def test_each_numpy_dtype_arrives_as_numpy_would_export_it(kernels, letter):
    x = np.ones((3, 4, 2), letter)[::-1, ::2]
    for tensor in (kernels.echo(x), tenon.from_dlpack(x), kernels.echo(memoryview(x))):
        assert tensor.dtype == x.dtype.name and tensor.strides == (-8, 4, 1)
        assert np.array_equal(np.asarray(tensor), x) and tensor.data_ptr() == x.ctypes.data


@pytest.mark.parametrize("shape", [(), (0,), (0, 3), (1,) * 8, (2,) * 9, (1,) * 32])
def test_any_shape_arrives(kernels, shape):
    tensor = kernels.echo(np.zeros(shape, "float32"))
    assert tensor.shape == np.asarray(tensor).shape == shape


def test_a_tensor_has_the_same_methods_on_every_binding(kernels):
    x = np.zeros((2, 1, 3), "int8")
    whole, part = kernels.echo(x), kernels.echo(x[..., 1:])
    assert (part.ndim, part.numel(), part.size(-1), part.data_ptr()) == (3, 4, 2, x.ctypes.data + 1)
    assert whole.is_contiguous() and not part.is_contiguous()


class Either(ctypes.Union):  # ctypes describes this as "B", with items of four bytes.
    _fields_ = [("f", ctypes.c_float), ("i", ctypes.c_int32)]


@pytest.mark.parametrize(
    ("array", "phrase"),
    [
        (np.zeros(2, ">i2"), "dtype >i2"),
        (np.zeros(2, "g"), "dtype float128"),
        (np.zeros(2, "M8[s]"), "datetime64"),
        (np.zeros(2, "f4,u1")["f0"], "not whole elements"),
        ((ctypes.c_float.__ctype_be__ * 4)(), "format '>f'"),
        ((Either * 2)(), "format"),
        (np.ma.masked_array([1.0, 2.0], [True, False]), "mask"),
    ],
)
def test_memory_that_no_tensor_describes_is_refused_by_every_function(kernels, array, phrase):
    with pytest.raises(TypeError, match=f"argument #0: .*{phrase}"):
        kernels.echo(array)
    for function in (tenon.from_dlpack, tenon.Stream().upload):
        with pytest.raises(BufferError, match=phrase):
            function(array)


def test_subclasses_of_ndarray_arrive(kernels):
    class Redirected(np.ndarray):
        def __dlpack__(self, **options):
            return other.__dlpack__(**options)

    x, other = floats(1, 2), floats(3)
    for array in (x.view(np.recarray), np.ma.masked_array(x)):
        assert kernels.echo(array).data_ptr() == x.ctypes.data
    assert kernels.echo(x.view(Redirected)).data_ptr() == other.ctypes.data


def test_a_broadcast_array_stays_read_only(kernels):
    x = np.broadcast_to(np.float32(2), (2, 3))
    for tensor in (kernels.echo(x), tenon.from_dlpack(x), kernels.echo(memoryview(x))):
        assert tensor.strides == (0, 0) and not np.asarray(tensor).flags.writeable


def test_a_kept_tensor_is_unchanged_by_later_calls_and_by_its_array(kernels):
    x = np.arange(6, dtype="float32")
    kernels.keep(x)
    alive = weakref.ref(x)
    x.resize((2, 3), refcheck=False)
    del x
    kernels.last(*[np.zeros((5, 5), "int8")] * 100, None)
    assert np.asarray(kernels.kept()).tolist() == list(range(6))
    kernels.drop_on_a_thread()
    assert alive() is None


def raise_key_error(*_):
    raise KeyError("mine")


@pytest.mark.parametrize(
    "call",
    [
        lambda k, x: k.fail("ValueError", x, [x]),
        lambda k, x: k.as_int(x, object()),
        lambda k, x: k.as_int([x, {1: x}, np.zeros(1, "O")]),
        lambda k, x: k.as_int(x, "\ud800"),
        lambda k, x: k.apply(raise_key_error, x),
        lambda k, x: k.apply(k.apply, lambda y: k.fail("Unknown", y), x),
        lambda k, x: tenon.Stream("cpu").call(k.apply, raise_key_error, x),
        lambda k, x: tenon.Stream("cuda").call_staged(k.fail, "ValueError", x),
        lambda k, x: tenon.Stream("cpu").copy(x, floats(1, 2, 3)),
    ],
)
def test_a_failed_call_keeps_nothing_alive(kernels, no_collector, call):
    x = floats(1)
    alive = weakref.ref(x)
    try:
        call(kernels, x)
    except (KeyError, RuntimeError, TypeError, ValueError):
        del x
    assert alive() is None


def test_an_owner_that_holds_its_view_is_freed_the_way_that_the_manual_gives(no_collector):
    class Holder:
        def __init__(self):
            self.memory = floats(1)
            self.view = tenon.from_pointer(self.memory.ctypes.data, 4, "cpu", owner=self.memory)

    alive = weakref.ref(Holder().memory)
    assert alive() is None


@pytest.mark.parametrize(
    "number", [2**64 - 1, np.uint64(2**64 - 1), -(2**63) - 1, 2**63, -(2**200)]
)
def test_an_integer_past_64_bits_is_never_truncated(kernels, number):
    assert kernels.echo(number) == kernels.apply(lambda n: n, number) == int(number)
    assert kernels.as_float(number) == float(number)
    with pytest.raises((OverflowError, TypeError, ValueError), match="number"):
        kernels.as_int(number)


def test_the_bindings_protocols_are_followed(kernels):
    def having(name, value):
        return type("Custom", (), {name: lambda self: value})()

    assert kernels.echo(having("__tvm_ffi_int__", 3)) == 3
    assert kernels.echo(having("__tvm_ffi_float__", 0.5)) == 0.5
    assert kernels.echo(having("__tvm_ffi_value__", [floats(1)]))[0].shape == (1,)
    assert kernels.echo(having("__tvm_ffi_object__", tvm_ffi.Array([4])))[0] == 4
    assert kernels.echo(having("__tvm_ffi_opaque_ptr__", 8)).value == 8
    assert kernels.echo(having("__cuda_stream__", (0, 16))).value == 16
    assert kernels.echo(having("__dlpack_data_type__", (2, 16, 1))) == "float16"
    assert kernels.echo(having("__dlpack_device__", (2, 1))) == tvm_ffi.device("cuda:1")
    assert kernels.echo(ValueError("given")).message == "given"


def test_classes_come_and_go_without_being_mistaken_or_kept(kernels):
    for turn in range(3000):
        base, value = [(int, 3), (float, 0.5), (str, "text"), (bytes, b"raw")][turn % 4]
        assert kernels.echo(type("Fleeting", (base,), {})(value)) == value


def test_threads_call_at_once(kernels):
    def work(y):
        with tenon.Stream("cpu"):
            for _ in range(500):
                kernels.apply(lambda *args: kernels.add(*args), shared, y)

    shared, totals = floats(1), [floats(0) for _ in range(4)]
    threads = [threading.Thread(target=work, args=(y,)) for y in totals]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert [y[0] for y in totals] == [500] * 4


def test_the_slow_way_gives_the_same_where_the_bindings_fields_are_not_found(script):
    code = """
    import numpy, tenon._probe
    tenon._probe.find_field = lambda *_: None
    x = numpy.ones(2, "float32")
    tensor = tenon.from_dlpack(x)
    k.add(k.echo([tensor])[0], tensor)
    print(x, isinstance(tensor, tenon.Tensor), k.echo(k.echo([1]))[0])
    """
    assert script(code) == "[2. 2.] True 1\n"


@pytest.mark.parametrize("nest", ["[value]", "{1: value}"])
def test_nesting_that_a_small_stack_cannot_hold_is_refused(script, nest):
    code = f"""
    import threading
    def work(value=None):
        print(k.last([[[[[[value]]]]]], "shallow"))
        for _ in range(499):
            value = {nest}
        try:
            k.last(value, None)
        except RecursionError as error:
            print(error)
    threading.stack_size(128 << 10)
    threading.Thread(target=work).start()
    """
    assert script(code) == "shallow\nan argument is nested too deep for this thread's stack\n"

"""An exception crosses a kernel as itself, and a kernel's error arrives as its kind."""

import pickle
import signal
import traceback

import numpy as np
import pytest
import tenon
import tvm_ffi


class Mine(Exception):
    def __str__(self):
        raise ValueError("it cannot even be printed")


def through_a_graph(kernels, callback):
    with tenon.Stream("cpu").capture() as graph:
        kernels.apply(callback)
    graph.launch()


ROUTES = [
    lambda k, f: k.apply(f),
    lambda k, f: k.apply(lambda: k.apply(f)),
    lambda k, f: k.apply_on_a_thread(f),
    lambda k, f: tenon.Function(f)(),
    lambda k, f: tenon.Stream("cuda").call(f),
    lambda k, f: tenon.Stream("rocm").call_staged(k.apply, f),
    through_a_graph,
]


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("kind", [Mine, KeyboardInterrupt, SystemExit, StopIteration, ValueError])
def test_a_callbacks_exception_is_the_same_object_with_its_traceback(kernels, route, kind):
    original = kind("details \ud800", 7)

    def innermost():
        raise original

    with pytest.raises(kind) as caught:
        route(kernels, innermost)
    assert caught.value is original
    assert traceback.extract_tb(original.__traceback__)[-1].name == "innermost"


def test_other_callers_see_a_callbacks_kind_message_and_frames(whole_library):
    def innermost():
        raise IndexError("past the end")

    with pytest.raises(IndexError, match="past the end") as caught:
        tvm_ffi.load_module(whole_library).apply(tenon.Function(innermost))
    assert "innermost" in caught.value.__tvm_ffi_error__.backtrace


@pytest.mark.parametrize("kind", [KeyboardInterrupt, Mine])
@pytest.mark.parametrize("route", [lambda f, n: f(n), tenon.Stream("cpu").call])
def test_a_signal_handlers_exception_stops_a_kernel(kernels, route, kind):
    def handler(*_):
        raise kind

    old = signal.signal(signal.SIGUSR1, handler)
    try:
        with pytest.raises(kind):
            route(kernels.spin, signal.SIGUSR1)
    finally:
        signal.signal(signal.SIGUSR1, old)


def test_ctrl_c_stops_a_kernel_without_the_binding(script):
    code = "import signal; signal.signal(2, signal.default_int_handler); k.spin(signal.SIGINT)"
    assert script(code, status=-signal.SIGINT).endswith("KeyboardInterrupt\n")


def test_a_registered_error_comes_back_as_its_class(kernels):
    registered = tvm_ffi.register_error(type("OutOfSpoons", (Exception,), {}))
    with pytest.raises(registered, match="the kernel failed") as caught:
        kernels.fail("OutOfSpoons")
    assert caught.value.__tvm_ffi_error__.kind == "OutOfSpoons"
    with pytest.raises(RuntimeError, match="the kernel failed"):
        kernels.fail("NeverRegistered")


def test_a_kernels_frames_are_in_the_traceback_without_the_binding(script):
    lines = script("k.fail('KeyError')", status=1)
    assert lines.endswith("KeyError: 'the kernel failed'\n") and "in __tvm_ffi_fail" in lines
    assert "tenon_python" not in lines


def test_a_callback_may_return_any_object(kernels):
    anything, view = object(), memoryview(b"")
    assert kernels.apply(lambda: anything) is anything and kernels.apply(lambda: view) is view
    assert kernels.apply(lambda: [anything])[0] is anything
    assert kernels.apply(lambda: bytearray(b"raw")) == b"raw"
    assert kernels.apply(lambda f: isinstance(f, tvm_ffi.Function), kernels.add) is True


def test_an_exception_keeps_its_context_when_the_caller_is_handling_another(kernels):
    def convert():
        try:
            int("x")
        except ValueError:
            raise KeyError("second")  # noqa: B904

    try:
        raise OSError("first")
    except OSError as first:
        with pytest.raises(KeyError) as from_callback:
            kernels.apply(convert)
        with pytest.raises(IndexError) as from_kernel:
            kernels.fail("IndexError")
        context = from_callback.value.__context__
        assert isinstance(context, ValueError) and context.__context__ is first
        assert from_kernel.value.__context__ is first


def test_endless_recursion_through_a_kernel_is_a_recursion_error(kernels):
    def again():
        kernels.apply(again)

    with pytest.raises(RecursionError):
        again()


def test_recursion_through_a_kernel_stops_before_a_small_stack_is_full(script):
    code = """
    import threading
    def again():
        k.apply(again)
    def work():
        try:
            again()
        except RecursionError as error:
            print(error)
    threading.stack_size(512 << 10)
    threading.Thread(target=work).start()
    """
    assert script(code) == "callbacks are nested too deep for this thread's stack\n"


def test_a_callbacks_result_that_cannot_be_passed_is_named(kernels):
    with pytest.raises(TypeError, match="a callback's result: .* dtype object") as caught:
        kernels.apply(lambda: [np.zeros(1, "O")])
    assert type(caught.value) is TypeError


@pytest.mark.parametrize(
    "kind", [OSError, FileNotFoundError, PermissionError, OverflowError, MemoryError, BufferError]
)
def test_a_kind_that_python_has_is_that_class_and_a_runtime_error(kernels, kind):
    with pytest.raises(kind, match="the kernel failed") as caught:
        kernels.fail(kind.__name__)
    assert isinstance(caught.value, RuntimeError)
    assert pickle.loads(pickle.dumps(type(caught.value))) is type(caught.value)


@pytest.mark.parametrize("kind", ["SystemExit", "StopIteration", "UnicodeDecodeError", "print"])
def test_a_kernel_raises_nothing_but_an_error(kernels, kind):
    with pytest.raises(RuntimeError) as caught:
        kernels.fail(kind)
    assert type(caught.value) is RuntimeError


def test_a_missing_file_is_a_file_not_found_error(tmp_path):
    index = tmp_path / "model.safetensors.index.json"
    index.write_text('{"weight_map": {"w": "gone.safetensors"}}')
    with pytest.raises(FileNotFoundError, match="gone.safetensors"):
        tenon.load_weights(index)
    with pytest.raises(FileNotFoundError, match="gone.so"):
        tenon.load_module(tmp_path / "gone.so")

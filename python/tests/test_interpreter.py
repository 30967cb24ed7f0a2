"""The interpreter exits with status 0, and no wait freezes its other threads."""

import ctypes
import threading
import time

import numpy as np
import pytest
import tenon

IN_DAEMONS = """
import threading, time
%s
def work(started):
    while True:
        started.set()
        %s
for started in [threading.Event() for _ in range(3)]:
    threading.Thread(target=work, args=(started,), daemon=True).start()
    started.wait()
class Slow:  # Lets the daemons ask for the lock while the interpreter is being finalized.
    def __del__(self, sleep=time.sleep):
        sleep(0.05)
sys.slow = Slow()
time.sleep(0.05)
"""

SLOW_TO_FREE = """
import numpy
class Array(numpy.ndarray):
    def __del__(self, sleep=time.sleep):
        sleep(0.002)
class Temporary:
    def __tvm_ffi_value__(self):
        return numpy.ones(1).view(Array)
"""

SLOW_TO_ALLOCATE = """
import numpy
numpy.empty = lambda *args, empty=numpy.empty, sleep=time.sleep: sleep(0.002) or empty(*args)
operator = tenon.op(tenon.declare(k.last, "x: float64[n], out y: float64[n]"))
x = numpy.ones(1)
operator(x)
"""


@pytest.mark.parametrize(
    ("before", "work"),
    [
        ("", "k.nap()"),
        ("", "k.apply(lambda: time.sleep(0.002))"),
        ("", "k.apply_on_a_thread(lambda: time.sleep(0.002))"),
        ("", "tenon.Stream('cpu').call(k.last, bytearray(8), 1)"),
        ("", "k.spin(0)"),
        ("import tvm_ffi", "k.spin(0)"),
        # These never sleep, so some are already waiting for the lock when finalization begins.
        ("", "k.apply(int)"),
        ("", "k.keep(bytearray(8))"),
        (SLOW_TO_FREE, "k.last(Temporary(), 1)"),
        (SLOW_TO_ALLOCATE, "operator(x)"),
    ],
)
def test_exit_with_daemon_threads_at_work(script, before, work):
    assert script(IN_DAEMONS % (before, work) + "print('done')") == "done\n"


@pytest.mark.parametrize(
    "value",
    ["bytearray(8)", "numpy.ones(2)", "lambda: None", "[k.add, tenon.Stream.wrap(0, 'cpu')]"],
)
def test_exit_with_a_value_that_a_static_destructor_drops(script, value):
    assert script(f"import numpy; k.keep({value}); print('done')") == "done\n"


def test_a_finalizer_may_call_kernels_during_exit(script):
    code = """
    import os
    class Late:
        def __del__(self, apply=k.apply, write=os.write):
            write(1, apply(lambda: b"late"))
    k.apply(lambda: b"")
    late = Late()
    """
    assert script(code) == "late"


def test_a_thread_may_end_inside_a_block(script):
    code = """
    import threading
    thread = threading.Thread(target=lambda: tenon.Stream.wrap(0, "cuda").__enter__())
    thread.start(), thread.join()
    tenon.Stream("cuda").__enter__()
    print("done")
    """
    assert script(code) == "done\n"


@pytest.fixture
def flags():
    """Native code sets the first and waits for the second, which only a Python thread sets."""
    flags = (ctypes.c_int8 * 3)()

    def answer():
        deadline = time.monotonic() + 120
        while not flags[0] and time.monotonic() < deadline:
            time.sleep(0.001)
        flags[1] = 1

    thread = threading.Thread(target=answer)
    thread.start()
    yield flags
    thread.join()


def test_other_threads_run_during_a_kernel(kernels, flags):
    assert kernels.meet(ctypes.addressof(flags)) == 1


def drop_with_a_graph(kernels, address):
    with tenon.Stream("cpu").capture() as graph:
        kernels.last(tenon.Stream("cpu").call(kernels.slow_function, address))
    graph.close()


@pytest.mark.parametrize(
    "make_and_drop",
    [
        lambda k, address: k.slow_tensor(address),
        lambda k, address: k.slow_tensor(address).__dlpack__(stream=-1, max_version=(1, 0)),
        lambda k, address: k.slow_function(address),
        drop_with_a_graph,
    ],
)
def test_other_threads_run_during_a_release(kernels, flags, make_and_drop):
    make_and_drop(kernels, ctypes.addressof(flags))
    assert flags[2] == 1


def test_a_wrapped_stream_is_never_waited_for_unasked(kernels):
    own = tenon.Stream("cuda")
    x, y = own.upload(np.ones(2, "float32")), own.upload(np.zeros(2, "float32"))
    own.synchronize()
    with own.capture() as graph:
        kernels.add(x, y)
    other = tenon.Stream("cuda")
    before = kernels.host_waits()
    for handle in (0, other.handle):
        with tenon.Stream.wrap(handle, "cuda"):
            kernels.add(x, x if handle else y)
        graph.launch(handle)
    assert kernels.host_waits() == before


def test_calls_work_while_another_thread_is_importing_a_framework(script):
    code = """
    import ctypes, types
    for name in ("numpy", "torch", "jax", "cupy", "tvm_ffi.core"):
        sys.modules[name] = types.ModuleType(name)  # As it is before its code has run.
    print(k.last(ctypes.c_void_p(8), bytearray(1), float, [1], 2), k.apply(object) is not None)
    """
    assert script(code) == "2 True\n"


def test_a_child_forked_during_the_bindings_first_use_does_not_hang(script):
    code = """
    import os, signal, threading
    importing, forked = threading.Event(), threading.Event()
    class Pause:
        def find_spec(self, name, *_):
            if name == "tvm_ffi":
                spec = importlib.machinery.PathFinder.find_spec(name)
                execute = spec.loader.exec_module
                spec.loader.exec_module = lambda it: (importing.set(), forked.wait(), execute(it))
                return spec
    import importlib.machinery
    sys.meta_path.insert(0, Pause())
    threading.Thread(target=tenon.empty, args=(1,)).start()
    importing.wait()
    if os.fork() == 0:
        signal.alarm(120)
        try:
            print(k.as_int(3), flush=True)
            tenon.empty(1)
        except ImportError as error:
            print("was forked while" in str(error), flush=True)
        os._exit(0)
    forked.set()
    print(os.wait()[1], tenon.empty(2).shape[0])
    """
    assert script(code) == "3\nTrue\n0 2\n"

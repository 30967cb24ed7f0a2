"""Shares GPU memory and streams between the shipped `tenon` package and a framework.

Usage: FRAMEWORK framework_first | FRAMEWORK tenon_first
"""

import gc
import sys
import threading
import time
import weakref

import tenon
from bare_driver import Driver, driver_make
from frameworks import CuPy, Jax, Torch
from steps import DELAY_SECONDS, VALUES, add, plus, read, run, tests_in, upload

FRAMEWORKS = {"torch": Torch, "cupy": CuPy, "jax": Jax, "driver": Driver}
held_until_exit = []


class Owner:
    def __init__(self, tensor):
        self.tensor = tensor


def test_the_context_is_left_alone(framework):
    framework.read(framework.array(VALUES))
    context = driver_make("cuCtxGetCurrent").value
    stream = tenon.Stream()
    ours = upload(stream)
    add(stream, ours, 1)
    assert read(stream, ours) == plus(1)
    assert driver_make("cuCtxGetCurrent").value == context


def test_memory_is_shared_both_ways(framework):
    stream = tenon.Stream()
    ours = upload(stream)
    theirs = framework.from_dlpack(ours)
    assert framework.pointer(theirs) == ours.data_ptr()
    del ours
    assert framework.read(theirs) == VALUES

    theirs = framework.array(plus(1))
    with stream:
        ours = tenon.from_dlpack(theirs)
    assert framework.pointer(theirs) == ours.data_ptr()
    del theirs
    assert read(stream, ours) == plus(1)


def test_the_framework_lets_go(framework):
    owner = Owner(upload(tenon.Stream()))
    address = owner.tensor.data_ptr()
    alive = weakref.ref(owner)
    theirs = framework.from_dlpack(
        tenon.from_pointer(address, len(VALUES), "cuda:0", dtype="float32", owner=owner)
    )
    del owner
    assert alive() and framework.read(theirs) == VALUES
    del theirs
    deadline = time.monotonic() + 5  # a framework may let go on a thread of its own
    while alive() and time.monotonic() < deadline:
        gc.collect()
        framework.read(framework.array(VALUES))
    assert not alive()


def test_properties(framework):
    theirs, ours = framework.properties(), tenon.device_properties()
    assert {key: ours[key] for key in theirs} == theirs


def test_the_framework_waits_for_tenon(framework):
    stream = tenon.Stream()
    ours = upload(stream)
    for round in (1, 2):  # the first loads code, which can wait for the whole device
        add(stream, ours, 1, DELAY_SECONDS)
        assert framework.read(framework.from_dlpack(ours)) == plus(round)


def test_its_side_stream_waits_for_tenon(framework):
    with framework.side_stream():
        test_the_framework_waits_for_tenon(framework)


def test_tenon_waits_for_its_side_stream(framework):
    reader = tenon.Stream()
    with framework.side_stream() as native:
        theirs = framework.array(VALUES)
        for round in (1, 2):
            add(native, theirs, 1, DELAY_SECONDS)
            assert read(reader, theirs) == plus(round)


def test_its_array_in_tenons_capture(framework):
    stream = tenon.Stream()
    theirs = framework.array(VALUES)
    ours = upload(stream, plus(1))
    assert framework.read(theirs) == VALUES
    with stream.capture() as graph:
        stream.copy(theirs, ours)
    assert read(stream, ours) == plus(1)
    graph.launch()
    assert read(stream, ours) == VALUES


def test_a_launch_in_its_capture(framework):
    stream = tenon.Stream()
    ours = upload(stream)
    add(stream, ours, 0)
    stream.synchronize()
    with framework.capture(launches=2) as native:
        add(native, ours, 1)
    assert read(stream, ours) == plus(2)


def last_reference(framework):
    """A list whose one item, an array of the framework's, is all that holds Tenon's memory."""
    holder = [framework.from_dlpack(upload(tenon.Stream()))]
    assert framework.read(holder[0]) == VALUES
    return holder


def test_a_drop_on_a_new_thread(framework):
    for holder in (last_reference(framework), [tenon.from_dlpack(framework.array(VALUES))]):
        thread = threading.Thread(target=holder.clear)
        thread.start()
        thread.join()
    test_memory_is_shared_both_ways(framework)


def test_a_drop_in_its_capture(framework):
    holder = last_reference(framework)
    with framework.capture():
        holder.clear()
    test_memory_is_shared_both_ways(framework)


def tenon_starts_first(start):
    upload(tenon.Stream())
    assert driver_make("cuCtxGetCurrent").value is None
    framework = start()
    test_memory_is_shared_both_ways(framework)
    # The process's exit status shows whether this drop at exit does harm.
    held_until_exit.extend(last_reference(framework))


if __name__ == "__main__":
    start = FRAMEWORKS[sys.argv[1]]
    if sys.argv[2] == "tenon_first":
        run([tenon_starts_first], start)
    else:
        run(tests_in(globals()), start())

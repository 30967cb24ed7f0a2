"""Shares GPU memory with a framework. Usage: FRAMEWORK TEST, or nothing to list the tests."""

import array
import gc
import os
import sys
import threading
import time

from binding import HERE, Stream, Tensor, device_property
from frameworks import FRAMEWORKS, driver_make

VALUES = [float(i) for i in range(64)]
DELAY_SECONDS = 0.3
held_until_exit = []


def plus(value):
    return [x + value for x in VALUES]


def check_both_ways(framework, stream):
    ours = Tensor.of(VALUES, stream)
    theirs = framework.from_dlpack(ours)
    assert framework.pointer(theirs) == ours.pointer
    assert framework.read(theirs) == VALUES
    del theirs
    gc.collect()
    deadline = time.monotonic() + 5  # a framework may let go on a thread of its own
    while ours.references() > 1 and time.monotonic() < deadline:
        framework.read(framework.array(VALUES))
    assert ours.references() == 1

    theirs = framework.array(plus(1))
    ours = Tensor.from_dlpack(theirs, stream)
    assert framework.pointer(theirs) == ours.pointer
    del theirs
    assert ours.read() == plus(1)
    ours.release()


def test_framework_first(start):
    framework = start()
    framework.read(framework.array(VALUES))
    context = driver_make("cuCtxGetCurrent").value
    stream = Stream()
    ours = Tensor.of(VALUES, stream)
    stream.add(ours, 1)
    assert ours.read() == plus(1)
    assert driver_make("cuCtxGetCurrent").value == context
    check_both_ways(framework, stream)


def test_tenon_first(start):
    stream = Stream()
    Tensor.of(VALUES, stream).release()
    assert driver_make("cuCtxGetCurrent").value is None
    check_both_ways(start(), stream)


def test_properties(start):
    theirs = start().properties()
    ours = {key: device_property(key) for key in theirs}
    print(ours)
    assert ours == theirs, theirs


def check_waits_for_tenon(framework):
    ours = Tensor.of(VALUES, Stream())
    for round in (1, 2):  # the first loads code, which can wait for the whole device
        ours.stream.add(ours, 1, DELAY_SECONDS)
        assert framework.read(framework.from_dlpack(ours)) == plus(round)


def test_default_stream_waits_for_tenon(start):
    check_waits_for_tenon(start())


def test_side_stream_waits_for_tenon(start):
    framework = start()
    with framework.side_stream():
        check_waits_for_tenon(framework)


def test_tenon_waits_for_side_stream(start):
    framework, reader = start(), Stream()
    with framework.side_stream() as native:
        theirs, side = framework.array(VALUES), Stream(native)
        for round in (1, 2):
            side.add(Tensor.from_dlpack(theirs, side), 1, DELAY_SECONDS)
            assert Tensor.from_dlpack(theirs, reader).read() == plus(round)


def last_references(framework):
    """A list that alone holds memory of Tenon's, through the framework."""
    ours = Tensor.of(VALUES, Stream())
    holder = [framework.from_dlpack(ours)]
    assert framework.read(holder[0]) == VALUES
    ours.release()
    return holder


def test_drop_on_a_new_thread(start):
    framework = start()
    ours = Tensor.from_dlpack(framework.array(VALUES), Stream())
    for drop in (last_references(framework).clear, ours.release):
        thread = threading.Thread(target=drop)
        thread.start()
        thread.join()
    assert ours.handle is None
    check_both_ways(framework, Stream())


def test_drop_in_the_frameworks_capture(start):
    framework = start()
    holder = last_references(framework)
    with framework.capture():
        holder.clear()
    check_both_ways(framework, Stream())


def test_drop_in_a_forked_child(start):
    framework = start()
    ours = Tensor.of(VALUES, Stream())
    child = os.fork()
    if child == 0:
        status = 1
        try:
            ours.release()
            Stream()
        except RuntimeError as error:
            status = 0 if "fork" in str(error) else 2
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    assert framework.read(framework.from_dlpack(ours)) == VALUES


def test_drop_at_exit(start):
    held_until_exit.extend(last_references(start()))


def test_python_package(start):
    framework = start()
    sys.path.insert(0, str(HERE / "python"))
    import tenon

    theirs = framework.array(VALUES)
    assert framework.read(theirs) == VALUES
    pointer, stream = framework.pointer(theirs), tenon.Stream()
    view = tenon.from_pointer(pointer, len(VALUES), "cuda:0", dtype="float32", owner=theirs)
    assert framework.pointer(framework.from_dlpack(view)) == pointer

    ours, host = tenon.empty(len(VALUES), "float32", "cuda:0"), array.array("f", plus(1))
    with stream.capture() as graph:
        stream.copy(view, ours)
    stream.copy(host, ours)
    stream.synchronize()
    assert framework.read(framework.from_dlpack(ours)) == plus(1)
    graph.launch()
    stream.copy(ours, host)
    stream.synchronize()
    assert list(host) == VALUES
    assert tenon.from_dlpack(theirs).data_ptr() == pointer


if __name__ == "__main__":
    tests = {name[5:]: test for name, test in globals().items() if name.startswith("test_")}
    if len(sys.argv) == 1:
        print(*tests)
    else:
        tests[sys.argv[2]](FRAMEWORKS[sys.argv[1]])

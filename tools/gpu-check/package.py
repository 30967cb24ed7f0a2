"""The device API of the shipped `tenon` package, with no framework."""

import array
import os

import tenon
from steps import DELAY_SECONDS, IS_SIMULATED, VALUES, add, plus, read, run, tests_in, upload


def test_the_gpu_is_the_default():
    print(tenon.__version__, tenon.device_report(), tenon.device_properties(), sep="\n")
    assert str(tenon.default_device()) == "cuda:0"


def test_copies_and_fills():
    stream = tenon.Stream()
    tensor = upload(stream)
    assert read(stream, stream.download(tensor)) == VALUES
    odd = tenon.from_pointer(tensor.data_ptr() + 4, 32, "cuda:0", dtype="float32", strides=[2])
    stream.fill(odd, -1)
    assert read(stream, tensor) == [-1 if x % 2 else x for x in VALUES]


def test_a_staged_call():
    stream = tenon.Stream()
    host = array.array("f", VALUES)
    stream.call_staged(lambda tensor: add(stream, tensor, 2, DELAY_SECONDS), host)
    assert list(host) == plus(2)


def test_an_event_orders_two_streams():
    writer, reader = tenon.Stream(), tenon.Stream(priority=-1)
    tensor = upload(writer)
    for round in (1, 2):  # the first loads code, which can wait for the whole device
        add(writer, tensor, 1, DELAY_SECONDS)
        reader.wait(writer.record())
        assert read(reader, tensor) == plus(round)


def test_timing():
    stream = tenon.Stream()
    milliseconds = stream.time(add, stream, upload(stream), 1, DELAY_SECONDS)
    print(milliseconds, "ms")
    delay = 0 if IS_SIMULATED else 1000 * DELAY_SECONDS  # a simulated kernel takes no time
    assert milliseconds >= 0.9 * delay


def test_stream_ordered_memory_is_reused():
    stream = tenon.Stream()
    # Twice what the device has, in all.
    for _ in range(2 * tenon.device_properties()["total_memory"] // (128 << 20)):
        stream.fill(stream.empty(128 << 20), 1)
        stream.synchronize()
    before = tenon.memory_info()
    held = stream.empty(128 << 20)
    print(before, tenon.memory_info())
    assert tenon.memory_info()["used"] - before["used"] >= held.shape[0]


def test_a_graph_with_a_fork():
    stream, side = tenon.Stream(), tenon.Stream()
    source, target = upload(stream), upload(stream)
    with stream.capture() as graph:
        side.wait(stream)
        add(side, source, 1, DELAY_SECONDS)
        stream.wait(side)
        stream.copy(source, target)
    for launches in range(3):
        assert read(stream, target) == plus(launches)
        graph.launch()
    graph.close()


def test_a_forked_child_is_refused_and_harms_nothing():
    stream = tenon.Stream()
    kept, dropped = upload(stream), upload(stream)
    child = os.fork()
    if child == 0:
        status = 1
        try:
            del dropped
            tenon.Stream()
        except RuntimeError as error:
            status = 0 if "fork" in str(error) else 2
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    assert read(stream, kept) == VALUES


if __name__ == "__main__":
    run(tests_in(globals()))

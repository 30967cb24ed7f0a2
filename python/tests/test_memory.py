"""The obvious program is right, nothing waits unasked, and a graph's memory is its steps' peak."""

import os
from ctypes import byref, c_void_p, create_string_buffer
from pathlib import Path

import numpy as np
import pytest
import tenon
import tvm_ffi
from driver import cuda
from test_calls import floats

MIB = 1 << 20


def values(stream, tensor):
    return np.asarray(stream.download(tensor)).tolist()


def taken_from_the_driver():
    info = tenon.memory_info("cuda")
    return info["total"] - info["free"]


@pytest.fixture
def gpu():
    tenon.release_cache("cuda")
    return tenon.Stream("cuda")


@pytest.fixture
def count(kernels):
    """Counts a driver function's calls from now on."""

    def count(name):
        before = kernels.driver_calls(name)
        return lambda: kernels.driver_calls(name) - before

    return count


def test_an_array_may_change_right_after_its_upload(stream):
    array = floats(1, 2)
    uploaded = stream.upload(array)
    array[:] = 0
    assert values(stream, uploaded) == [1, 2]


@pytest.mark.parametrize("pack", [lambda k, x: k.add(x, x), lambda k, x: k.add(x[:], x[...])])
def test_a_call_with_no_stream_comes_between_an_upload_and_a_download(kernels, stream, pack):
    x = stream.upload(floats(1, 2))
    pack(kernels, x)
    assert values(stream, x) == [2, 4]


def test_a_call_with_no_stream_orders_the_tensors_in_containers(kernels, gpu, whole_library):
    add = tvm_ffi.load_module(whole_library).add
    for pack in (list, tvm_ffi.Array):
        x = gpu.upload(floats(1, 2))
        kernels.apply(lambda items: add(items[0], items[0]), pack([x]))
        assert values(gpu, x) == [2, 4]


def test_an_upload_is_used_on_another_stream(stream):
    assert values(tenon.Stream(stream.device), stream.upload(floats(1, 2))) == [1, 2]


def test_the_host_reads_after_the_last_write(gpu, tmp_path):
    plain, pinned = (tenon.empty(2, "float32", "cuda", pinned=it) for it in (False, True))
    gpu.fill(plain, 1)
    assert values(tenon.Stream("cuda"), plain) == [1, 1]
    gpu.fill(plain, 2)
    tenon.save_weights(tmp_path / "w.safetensors", {"w": plain})
    assert np.asarray(tenon.load_weights(tmp_path / "w.safetensors")["w"]).tolist() == [2, 2]
    gpu.fill(pinned, 3)
    assert np.asarray(pinned).tolist() == [3, 3]


def test_uploads_never_wait_for_the_whole_device(gpu, count):
    waits, batch = count("cuCtxSynchronize"), np.zeros(16 * MIB, "uint8")
    for _ in range(20):
        gpu.upload(batch)
        gpu.synchronize()
    assert waits() == 0


def test_two_readers_do_not_take_turns(gpu, count):
    other, weights = tenon.Stream("cuda"), gpu.upload(floats(1))
    outputs = [tenon.empty(1, "float32", "cuda") for _ in range(2)]
    waits = count("cuStreamWaitEvent")
    for _ in range(100):
        gpu.copy(weights, outputs[0])
        other.copy(weights, outputs[1])
    assert waits() <= 2 and values(other, outputs[1]) == [1]


def test_arrays_that_are_passed_again_and_again_cost_few_events(kernels, gpu, count):
    events, arrays = count("cuEventCreate"), [floats(1), floats(2), floats(3)]
    with gpu:
        for _ in range(1000):
            kernels.last(*arrays, None)
    assert events() <= 16


def test_saving_asks_the_driver_no_more_for_each_tensor_when_there_are_more(gpu, count, tmp_path):
    def queries_a_tensor(number):
        weights = {str(at): tenon.empty(64, device="cuda") for at in range(number)}
        for tensor in weights.values():
            gpu.fill(tensor, 1)
        counts = [count(name) for name in ("cuEventQuery", "cuEventRecord", "cuEventSynchronize")]
        tenon.save_weights(tmp_path / "w.safetensors", weights)
        return sum(calls() for calls in counts) / number

    assert queries_a_tensor(800) <= queries_a_tensor(100) + 1


def test_a_capture_reuses_its_temporaries(gpu):
    before = taken_from_the_driver()
    with gpu.capture() as graph:
        x = gpu.empty(4 * MIB)
        gpu.fill(x, 5)
        for _ in range(32):
            y = gpu.empty(4 * MIB)
            gpu.copy(x, y)
            x = y
    assert taken_from_the_driver() - before <= 40 * MIB
    graph.launch()
    assert values(gpu, x[-2:]) == [5, 5]


def test_graphs_give_their_memory_back(script):
    code = """
    stream = tenon.Stream("cuda")
    k.set_memory(64 << 20)
    for _ in range(200):
        with stream.capture() as graph:
            stream.fill(stream.empty(1 << 20), 1)
        graph.launch(), graph.close(), stream.synchronize()
    print(tenon.memory_info("cuda")["used"])
    """
    assert script(code) == "0\n"


def test_graphs_share_a_pool_and_keep_their_results(gpu):
    before, graphs, results = taken_from_the_driver(), [], []
    for value in range(8):
        with gpu.capture(share=graphs[0] if graphs else None) as graph:
            gpu.fill(gpu.empty(32 * MIB), 255)
            results.append(gpu.empty(4))
            gpu.fill(results[-1], value)
        graphs.append(graph)
    assert taken_from_the_driver() - before <= 96 * MIB
    for graph in reversed(graphs):
        graph.launch()
    assert [values(gpu, result)[0] for result in results] == list(range(8))


def test_only_an_open_graph_of_the_device_is_shared(gpu):
    with tenon.Stream("cuda:1").capture() as elsewhere:
        pass
    with pytest.raises(ValueError, match="cuda:1"), gpu.capture(share=elsewhere):
        pass
    elsewhere.close()
    with pytest.raises(RuntimeError, match="closed"), gpu.capture(share=elsewhere):
        pass
    with pytest.raises(TypeError, match="tenon.Graph, not int"), gpu.capture(share=1):
        pass
    assert gpu.is_idle()


def test_a_capture_begins_inside_nested_calls_of_one_thread(gpu):
    def capture():
        with gpu.capture() as graph:
            gpu.fill(x, 4)
        return graph.launch()

    x = gpu.upload(floats(0))
    gpu.call(tenon.Stream("cuda").call, capture)
    assert values(gpu, x) == [4]


def test_a_full_device_is_a_memory_error_that_names_it():
    with pytest.raises(MemoryError, match="cuda:1") as caught:
        tenon.Stream("cuda:1").empty(1 << 40)
    assert isinstance(caught.value, RuntimeError)


def test_a_forked_workers_default_device_is_not_the_cpu_in_silence(script):
    code = """
    import os
    del os.environ["TENON_DEVICE"]
    print(tenon.device_properties()["name"], flush=True)
    if not os.fork():
        try:
            print(tenon.device_properties()["name"], flush=True)
        except RuntimeError as error:
            print("fork" in str(error), flush=True)
        os._exit(0)
    os.wait()
    """
    assert script(code) == "Simulated GPU 0\nTrue\n"


def test_a_staged_call_on_views_that_overlap_is_refused_and_changes_nothing(kernels, stream):
    x = floats(1, 2, 3)
    with pytest.raises(ValueError, match="overlap"):
        stream.call_staged(kernels.add, x[:-1], x[1:])
    assert x.tolist() == [1, 2, 3]


def test_native_handles_work_with_the_drivers_own_functions(kernels, gpu):
    x = tenon.empty(1, "float32", "cuda")
    with gpu.capture() as graph:
        gpu.fill(x, 9)
    kernels.define_axpy()
    image = tenon.Image(
        Path(os.environ["TEST_SOURCE"], "examples/devices/axpy.ptx").read_text(), "cuda"
    )
    kernel = image.kernel("axpy", "pointer, pointer, float32, int32")
    function, bus = c_void_p(), create_string_buffer(32)
    with cuda() as driver:
        assert not driver.cuGraphLaunch(c_void_p(graph.handle), c_void_p(gpu.handle))
        event = gpu.record()
        assert not driver.cuEventSynchronize(c_void_p(event.handle)) and event.is_done()
        assert not driver.cuModuleGetFunction(byref(function), c_void_p(image.handle), b"axpy")
        assert not driver.cuDeviceGetPCIBusId(bus, len(bus), 1)
    assert function.value == kernel.handle and values(gpu, x) == [9]
    assert tenon.device_properties("cuda:1")["pci_bus_id"].lower() == bus.value.decode().lower()

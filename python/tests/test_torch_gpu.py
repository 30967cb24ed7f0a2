"""PyTorch's GPU tensors on the simulated CUDA. A CPU build stands in, with its tensors relabelled.

The simulator runs work only when something waits for it, so a missing order shows.
"""

import contextlib
import pickle
from types import SimpleNamespace

import pytest
import tenon
from driver import queue_fill, read_floats
from test_streams import download, upload

torch = pytest.importorskip("torch", reason="PyTorch is not installed")


@pytest.fixture(scope="module")
def relabelled(build_library, kernels):
    library = tenon.load_module(build_library("relabel.c"))
    kernels.last(torch.ones(1))  # An older PyTorch gets its table here.
    table = library.relabel(tenon._binding.exchange_table(torch.Tensor))
    return library, type("OnGpu", (torch.Tensor,), {"__dlpack_c_exchange_api__": table})


@pytest.fixture
def framework(relabelled):
    """Its `stream` is the current one. `tensor` gives one whose values are still queued there."""
    library, on_gpu = relabelled
    stream = tenon.Stream("cuda")
    library.set_current_stream(stream.handle)

    def tensor(value):
        memory = upload(stream, 0)
        # Tenon does not see this, as it does not see PyTorch's own work.
        queue_fill(stream.handle, memory.data_ptr(), value)
        unread = tenon.from_pointer(memory.data_ptr(), 1, "cpu", dtype="float32", owner=memory)
        return torch.from_dlpack(unread).as_subclass(on_gpu)

    yield SimpleNamespace(stream=stream, tensor=tensor)
    library.set_current_stream(0)


def test_a_stream_of_ours_waits_for_pytorchs_once_a_call(kernels, framework):
    x, ours = framework.tensor(3), tenon.Stream("cuda")
    before = kernels.driver_calls("cuStreamWaitEvent")
    with ours:
        kernels.add(x, x)
    assert kernels.driver_calls("cuStreamWaitEvent") == before + 1
    assert read_floats(ours.handle, x.data_ptr(), 1) == [6]


def test_pytorchs_own_stream_costs_no_wait(kernels, framework):
    x = framework.tensor(3)
    before = kernels.driver_calls("cuStreamWaitEvent")
    assert kernels.stream(x) == framework.stream.handle
    tenon.Stream.wrap(framework.stream.handle, "cuda").call(kernels.add, x, x)
    assert kernels.driver_calls("cuStreamWaitEvent") == before
    assert read_floats(framework.stream.handle, x.data_ptr(), 1) == [6]


@pytest.mark.parametrize("pack", [lambda x: x, lambda x: [x]])
def test_a_result_is_pytorchs_and_ready_on_its_stream(kernels, framework, pack):
    x, ours = framework.tensor(3), tenon.Stream("cuda")
    with ours:
        kernels.add(x, x)
        result = kernels.echo(pack(x))
    result = result if pack(x) is x else result[0]
    assert isinstance(result, torch.Tensor)
    assert read_floats(framework.stream.handle, result.data_ptr(), 1) == [6]


def test_a_capture_waits_for_nothing_outside_it(kernels, framework):
    x, ours = framework.tensor(3), tenon.Stream("cuda")
    framework.stream.synchronize()
    with ours.capture() as graph:
        kernels.add(x, x)
        assert isinstance(kernels.echo(x), torch.Tensor)
    graph.launch()
    assert read_floats(ours.handle, x.data_ptr(), 1) == [6]


@pytest.fixture
def alias(framework, monkeypatch):
    """Of a tensor to which PyTorch has queued a 3 since. A CPU build's capsule is relabelled."""

    def to_dlpack(tensor):
        on_gpu = tenon.from_pointer(tensor.data_ptr(), 1, "cuda", dtype="float32", owner=tensor)
        return on_gpu.__dlpack__(stream=-1)

    monkeypatch.setattr(torch.utils.dlpack, "to_dlpack", to_dlpack)
    alias = tenon.from_dlpack(framework.tensor(1))
    framework.stream.synchronize()
    queue_fill(framework.stream.handle, alias.data_ptr(), 3)
    return alias


@pytest.mark.parametrize(
    "use",
    [
        lambda k, ours, x: ours.call(k.add, x, x),
        lambda k, ours, x: ours.call(k.nap, [x[:]]),
        lambda k, ours, x: ours.call(k.nap, k.echo({"x": [x]})),
        lambda k, ours, x: ours.call_staged(k.nap, x),
        lambda k, ours, x: ours.copy(x, tenon.empty(1, "float32", "cuda")),
        lambda k, ours, x: x.__dlpack__(stream=ours.handle),
        lambda k, ours, x: tenon.Stream("cuda:1").download(x),
        lambda k, ours, x: x.to("cpu"),
        lambda k, ours, x: pickle.dumps(x),
    ],
)
def test_a_use_of_an_alias_waits_for_pytorchs_stream(kernels, framework, alias, use):
    ours = tenon.Stream("cuda")
    use(kernels, ours, alias)
    assert read_floats(ours.handle, alias.data_ptr(), 1) in ([3], [6])


def test_an_alias_brings_pytorchs_stream_but_stays_ours(kernels, framework, alias):
    assert kernels.stream(alias) == framework.stream.handle
    assert isinstance(kernels.echo(alias), tenon.Tensor) and not kernels.has_allocator(alias)
    assert kernels.stream(tenon.empty(1, "float32", "cuda")) == 0


def test_reading_the_shape_of_an_alias_waits_for_nothing(kernels, alias):
    before = kernels.driver_calls("cuStreamWaitEvent")
    with tenon.Stream("cuda"):
        assert len(alias[:]) == 1
    assert kernels.driver_calls("cuStreamWaitEvent") == before


@pytest.mark.parametrize("worker", ["cuda:1", "cuda:0", "cpu"])
def test_a_tensor_is_copied_from_a_gpu_that_is_not_current(monkeypatch, worker):
    """PyTorch's `__dlpack__` orders streams, and only if the tensor's device is current."""
    theirs, current = tenon.Stream("cuda:1"), [0]
    memory = upload(theirs, 0)
    queue_fill(theirs.handle, memory.data_ptr(), 5, "cuda:1")

    class OnSecondGpu(torch.Tensor):
        device, is_cuda = torch.device("cuda", 1), True
        __torch_function__ = torch._C._disabled_torch_function_impl

        def detach(self):
            return self

        def __dlpack__(self, stream):
            assert current[-1] == 1
            tenon.Stream.wrap(0 if stream == 1 else stream, "cuda:1").wait(theirs)
            return memory.__dlpack__(stream=-1)

    @contextlib.contextmanager
    def make_current(device):
        current.append(device.index)
        yield
        current.pop()

    monkeypatch.setattr(torch.cuda, "device", make_current)
    assert download(tenon.Stream(worker), torch.empty(1).as_subclass(OnSecondGpu)) == [5]

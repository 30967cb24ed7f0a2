"""A PyTorch tensor that is kept keeps its memory, and autograd knows what Tenon writes."""

import gc

import numpy as np
import pytest
import tenon

torch = pytest.importorskip("torch", reason="PyTorch is not installed")

StorageWeakRef = pytest.importorskip("torch.multiprocessing.reductions").StorageWeakRef

CHANGES = [
    lambda layer: layer.half(),
    lambda layer: setattr(layer.weight, "data", torch.zeros(1)),
    lambda layer: layer.weight.requires_grad_(False).set_(torch.zeros(1)),
]


def in_a_graph(kernels, weight):
    total = np.zeros(weight.numel(), "float32")
    with tenon.Stream("cpu").capture() as graph:
        kernels.add(weight, total)
    return lambda: (graph.launch(), total)[1]


def in_a_kernel(kernels, weight):
    kernels.keep([weight])
    return lambda: (kernels.kept()[0], kernels.keep(None))[0]


def in_a_failed_call(kernels, weight):
    kept = []
    with pytest.raises(ZeroDivisionError):
        kernels.apply(lambda tensors: kept.append(tensors) or 1 / 0, [weight])
    return lambda: kept[0][0]


def returned_by(make):
    def keep(kernels, weight):
        kept = make(kernels, weight)
        return lambda: kept

    return keep


KEEPERS = [
    in_a_graph,
    in_a_kernel,
    in_a_failed_call,
    returned_by(lambda kernels, weight: kernels.echo(weight)),
    returned_by(lambda kernels, weight: tenon.from_dlpack(weight)),
]


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("keep", KEEPERS)
def test_a_kept_tensor_outlives_a_change_of_storage(kernels, no_collector, keep, change):
    layer = torch.nn.Linear(4, 1, bias=False)
    torch.nn.init.constant_(layer.weight, 7)
    storage = StorageWeakRef(layer.weight.untyped_storage())
    read = keep(kernels, layer.weight)
    change(layer)
    assert not storage.expired()
    assert np.asarray(read()).ravel().tolist() == [7] * 4
    del read
    gc.collect()
    assert storage.expired()


def test_a_callback_may_change_the_storage_of_its_argument(kernels):
    x = torch.full((2,), 7.0)
    storage = StorageWeakRef(x.untyped_storage())
    assert kernels.apply(lambda _: (x.set_(torch.zeros(1)), storage.expired())[1], x) is False
    assert storage.expired()


def test_a_call_that_keeps_nothing_does_not_ask_for_the_storage(kernels):
    class Watched(torch.Tensor):
        def untyped_storage(self):
            asked.append(True)
            return super().untyped_storage()

    asked, x = [], torch.ones(2).as_subclass(Watched)
    kernels.add(x, x)
    asked.clear()
    kernels.add(x, x)
    assert not asked


def operator_on_a_stream(stream, kernels, y):
    operator = tenon.op(tenon.declare(kernels.nap, "inout y: T[n]"))
    return lambda: stream.call(operator, y)


def replayed_fill(stream, kernels, y):
    """The capture comes before the tensor is saved, so only the launch can be noticed."""
    with stream.capture() as graph:
        stream.fill(y, 3)
    return graph.launch


@pytest.mark.parametrize(
    "prepare",
    [
        lambda stream, k, y: lambda: stream.fill(y, 3),
        lambda stream, k, y: lambda: stream.fill(y[1:], 3),
        lambda stream, k, y: lambda: stream.copy(torch.ones(2), y),
        lambda stream, k, y: lambda: stream.call_staged(k.add, torch.ones(2), y),
        lambda stream, k, y: lambda: stream.call_staged(k.add, y + 0, y, access=["r", "rw"]),
        lambda stream, k, y: lambda: tenon.declare(k.last, "items: any")({"y": [y]}),
        operator_on_a_stream,
        replayed_fill,
    ],
)
def test_a_backward_pass_refuses_a_saved_tensor_that_tenon_wrote(kernels, prepare):
    x, y = torch.ones(2, requires_grad=True), torch.ones(2)
    write = prepare(tenon.Stream("cpu"), kernels, y)
    loss = (x * y).sum()
    write()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def writer(kernels):
    return tenon.declare(kernels.add, "x: float32[n], inout y: float32[n] strided")


def replayed_kernel(stream, kernels, y):
    with stream.capture() as graph:
        writer(kernels)(y, y)
    return graph.launch


@pytest.mark.parametrize(
    "prepare",
    [
        lambda stream, k, y: lambda: writer(k)(y, y),
        lambda stream, k, y: lambda: writer(k)(y[1:], y[1:]),
        lambda stream, k, y: lambda: stream.call(writer(k), y, k.echo(y)),
        lambda stream, k, y: lambda: stream.call_staged(k.add, np.ones(2, "float32"), y),
        lambda stream, k, y: lambda: stream.fill(y[::-1], 3),
        lambda stream, k, y: lambda: stream.copy(torch.ones(2), y),
        lambda stream, k, y: lambda: tenon.declare(k.last, "items: any")({"y": [y]}),
        lambda stream, k, y: lambda: tenon.declare(k.last, "items: any")(k.echo([[y]])),
        lambda stream, k, y: lambda: tenon.op(tenon.declare(k.nap, "inout y: T[n]"))(y[::-1]),
        operator_on_a_stream,
        replayed_fill,
        replayed_kernel,
    ],
)
def test_a_backward_pass_refuses_a_saved_tensor_whose_alias_was_written(kernels, prepare):
    x, y = torch.ones(2, requires_grad=True), torch.ones(2)
    write = prepare(tenon.Stream("cpu"), kernels, tenon.from_dlpack(y))
    loss = (x * y).sum()
    write()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_only_the_tensor_under_a_written_alias_changes_its_version(kernels):
    memory = np.ones(6, "float32")
    tensors = [torch.from_numpy(part) for part in np.split(memory, 3)]
    before, written, after = map(tenon.from_dlpack, tensors)
    writer(kernels)(before, written)
    writer(kernels)(after[:0], after[:0])
    assert [tensor._version for tensor in tensors] == [0, 1, 0]


@pytest.mark.parametrize("holder", [vars, lambda y: y.grad_fn.metadata])
def test_an_alias_makes_no_cycle_with_its_tensor_or_its_graph(holder):
    y = torch.ones(2, requires_grad=True) * 2
    memory = StorageWeakRef(y.untyped_storage())
    holder(y)["alias"] = tenon.from_dlpack(y)
    del y
    gc.collect()
    assert memory.expired()


def test_an_alias_from_inference_mode_shares_its_tensors_version():
    y = torch.nn.Parameter(torch.ones(2))
    with torch.inference_mode():
        alias = tenon.from_dlpack(y)
    tenon.Stream("cpu").fill(alias, 3)
    assert y._version == 1


@pytest.mark.parametrize("protocol", ["__tvm_ffi_object__", "__tvm_ffi_value__"])
def test_an_operator_copies_an_argument_that_stands_for_a_strided_alias(kernels, protocol):
    y = torch.ones(4)
    view = tenon.from_dlpack(y)[::2]
    wrapper = type("Wrapper", (), {protocol: lambda self: view})()
    add = tenon.op(tenon.declare(kernels.add, "x: float32[n], inout y: float32[n]"))
    add(wrapper, wrapper)
    assert y.tolist() == [2, 1, 2, 1] and y._version == 1


def test_an_operator_keeps_its_gradient_on_a_stream(root):
    x, stream = torch.tensor([4.0], requires_grad=True), tenon.Stream("cpu")
    (x + stream.call(root, x)).sum().backward()
    assert x.grad.tolist() == [1.25]
    with pytest.raises(TypeError, match="an operator cannot be staged"):
        stream.call_staged(root, x)


def test_reading_a_saved_tensor_leaves_the_gradient_right(kernels):
    x, stream = torch.zeros(2, requires_grad=True), tenon.Stream("cpu")
    y = x.exp()
    stream.copy(y, torch.zeros(2))
    stream.call_staged(kernels.add, y, torch.zeros(2), access=["r", "rw"])
    y.sum().backward()
    assert x.grad.tolist() == [1, 1]
    with torch.inference_mode():
        inference = torch.zeros(1)
    stream.fill(inference, 2)
    assert inference.item() == 2

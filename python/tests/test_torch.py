import copy
import pickle
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
import tenon
import tvm_ffi

torch = pytest.importorskip("torch", reason="PyTorch is not installed")


def test_tensors_are_shared_even_if_they_track_gradients(kernels):
    x, y = torch.ones(2, requires_grad=True), torch.zeros(2)
    kernels.add(x, y)
    tenon.Stream("cpu").call(kernels.add, x, y)
    assert y.tolist() == [2, 2]
    assert isinstance(kernels.echo(y), torch.Tensor)
    assert kernels.echo(torch.bfloat16) == "bfloat16"


def test_a_pointer_reaches_torch():
    memory = np.zeros(4, "uint8")
    tensor = tenon.from_pointer(memory.ctypes.data, 2, "cpu", dtype=torch.int16, owner=memory)
    torch.from_dlpack(tensor).fill_(257)
    assert memory.tolist() == [1, 1, 1, 1]


def test_cpu_tensors_are_staged(kernels, stream):
    y = torch.zeros(2, 3)
    stream.call_staged(kernels.add, torch.arange(6.0), y.T)
    assert y.tolist() == [[0, 2, 4], [1, 3, 5]]


def test_a_tensor_leaves_the_stream_alone_and_is_recorded(kernels):
    stream, x = tenon.Stream("cpu"), torch.ones(1)
    assert stream.call(kernels.stream, x) == stream.handle
    with stream.capture() as graph:
        kernels.add(x, x)
    assert x.item() == 1
    graph.launch()
    assert x.item() == 2


def test_a_tensor_that_is_not_plain_memory_is_refused(kernels):
    lazy = torch.tensor([1j]).conj()
    for tensor in [lazy, lazy.imag, torch.ones(2).to_sparse(), torch.ones(2, device="meta")]:
        with pytest.raises(TypeError, match="argument #0: this torch.Tensor"):
            kernels.echo(tensor)


def test_every_dtype_is_read_or_named(kernels):
    assert kernels.echo(torch.complex64) == tenon.empty(1, torch.complex64).dtype == "complex64"
    with pytest.raises(TypeError, match="argument #0: .* dtype qint8"):
        kernels.echo(torch.qint8)


class Wrapper(torch.Tensor):
    __torch_dispatch__ = classmethod(lambda *_, **__: NotImplemented)


def fake():
    from torch._subclasses.fake_tensor import FakeTensorMode

    with FakeTensorMode():
        return torch.ones(1 << 20)[1 << 19 :]


def without_storage():
    view = torch.ones(1 << 20)[1 << 19 :]
    view.untyped_storage().resize_(0)
    return view


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch._neg_view(torch.ones(2)),
        lambda: torch.ones(2, dtype=torch.complex64, requires_grad=True).conj()[1:],
        lambda: torch.ones(4, device="meta")[2:],
        lambda: torch.Tensor._make_wrapper_subclass(Wrapper, (4,), strides=(1,), storage_offset=2),
        lambda: torch._efficientzerotensor(4)[2:],
        lambda: torch._to_functional_tensor(torch.ones(4)),
        lambda: torch.ones(2).to_mkldnn(),
        fake,
        without_storage,
    ],
)
@pytest.mark.filterwarnings("ignore:.*data pointer of FakeTensor")
def test_a_tensor_without_its_true_values_is_refused_by_every_function(kernels, make):
    kernels.last(torch.ones(2), torch.ones(2, dtype=torch.complex64))
    for argument in (make(), [make()]):
        with pytest.raises(TypeError, match="argument #0: this .* gives no tensor"):
            kernels.echo(argument)
    for function in (tenon.from_dlpack, tenon.Stream("cpu").upload):
        with pytest.raises(BufferError):
            function(make())


def test_a_batched_tensor_is_refused(kernels):
    with pytest.raises(TypeError, match="no memory of its own"):
        torch.vmap(kernels.echo)(torch.ones(2, 2))


def as_received(kernels, array):
    received = []
    kernels.apply(received.append, array)
    return received[0]


def test_the_direct_way_is_in_use_and_agrees_with_pytorchs_own_export(kernels):
    assert tenon._torch_fields.torch_offsets() is not None
    base = torch.arange(24.0).reshape(2, 3, 4)
    with torch.inference_mode():
        inference = base + 1
    subclass = base.as_subclass(type("Subclass", (torch.Tensor,), {}))
    views = [base[1, :, ::2].T, base[0, 0, 1], base[:0], base.expand(2, 2, 3, 4), inference]
    for x in [*views, subclass, torch.nn.Parameter(base), base.bfloat16(), torch.ones((1,) * 9)]:
        ours, theirs = as_received(kernels, x), tvm_ffi.from_dlpack(x.detach())
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        assert torch.equal(torch.from_dlpack(ours), x) and ours.data_ptr() == theirs.data_ptr()


def test_pytorch_brings_its_allocator_and_takes_the_results(kernels):
    x = torch.ones(2)
    assert kernels.has_allocator([x]) and not kernels.has_allocator()
    assert isinstance(kernels.empty_like(x), torch.Tensor)
    for got in (kernels.echo([x, [x]])[1][0], kernels.echo(kernels.echo({"a": x}))["a"]):
        assert isinstance(got, torch.Tensor) and got.data_ptr() == x.data_ptr()


@pytest.mark.parametrize(
    "make",
    [
        lambda: np.arange(4.0)[::-1],
        lambda: np.broadcast_to(np.float32(1), 4),
        lambda: tenon.empty(4, "float32x4", "cpu"),
        lambda: tenon.empty(4, "float32", "cuda"),
    ],
)
def test_a_result_that_pytorch_cannot_take_stays_ours(kernels, make):
    array = make()
    result = kernels.last(torch.ones(1), array)
    assert isinstance(result, tenon.Tensor) and result.shape == (4,)
    if isinstance(array, np.ndarray):
        assert isinstance(kernels.last(torch.ones(1), [[array]])[0][0], tenon.Tensor)
        alive = weakref.ref(array)
        del array, result
        assert alive() is None


def test_a_kept_tensor_is_released_on_any_thread(kernels):
    for convert in (tenon.from_dlpack, lambda x: x):
        x = torch.ones(2)
        alive = weakref.ref(x)
        kernels.keep(convert(x))
        del x
        assert torch.from_dlpack(kernels.kept()).tolist() == [1, 1]
        kernels.drop_on_a_thread()
        assert alive() is None


def test_its_dtypes_and_devices_are_understood(kernels):
    for name in ["bool", "bfloat16", "float8_e8m0fnu", "float4_e2m1fn_x2", "uint32", "complex32"]:
        dtype = getattr(torch, name)
        if name.startswith(("float8", "float4")) and torch.__version__ < (2, 9):
            assert kernels.echo(dtype) == tenon.from_dlpack(torch.empty(4, dtype=dtype)).dtype
            continue  # Its own `from_dlpack` lacks these.
        tensor = tenon.empty(4, dtype, torch.device("cpu"))
        assert torch.from_dlpack(tensor).dtype == dtype and kernels.echo(dtype) == tensor.dtype
    assert str(kernels.echo(torch.device("cuda:1"))) == "cuda:1"
    assert str(tenon.Stream(torch.device("cuda")).device) == "cuda:0"
    # Both CUDA and HIP have devices here, and PyTorch knows which it means.
    theirs = SimpleNamespace(cuda_stream=0, device=torch.device("cuda:1"), device_index=1)
    assert str(tenon.Stream.wrap(theirs).device) == "cuda:1"


def test_pinned_memory_and_copies_reach_it():
    pinned, stream = tenon.empty(2, "float32", "cuda", pinned=True), tenon.Stream("cuda")
    stream.fill(pinned, 3)
    assert torch.from_dlpack(pinned).data_ptr() == pinned.data_ptr()
    if torch.__version__ >= (2, 9):
        assert torch.from_dlpack(pinned, copy=True).data_ptr() != pinned.data_ptr()
    assert torch.from_dlpack(pinned).tolist() == [3, 3]


def test_a_layer_that_holds_a_kernel_is_copied_and_pickled(kernels):
    layer = torch.nn.Module()
    layer.kernel, layer.library = kernels.as_int, kernels
    for twin in (copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        assert twin.kernel(3) == twin.library.as_int(3) == 3


@pytest.mark.parametrize("call", [lambda f, *args: f(*args), tenon.Stream("cpu").call])
def test_results_are_pytorchs_on_any_stream(kernels, call):
    x = torch.ones(2)
    assert isinstance(call(kernels.empty_like, x), torch.Tensor)
    assert isinstance(call(kernels.echo, {"x": [x]})["x"][0], torch.Tensor)
    assert isinstance(tenon.Stream("cpu").call_staged(kernels.empty_like, x), torch.Tensor)


READ_BY_EVERY_WAY = """
import torch
%s
def received(array):
    return k.apply(lambda it: f"{it.dtype} {it.shape} {it.strides}", array)
x = torch.ones(2)
k.add(x, x)
print(k.echo(x).tolist(), received(torch.ones(3, 8)[:1]), received(x.to(torch.float8_e4m3fn)))
try:
    k.echo(torch._neg_view(x))
except TypeError as error:
    print("resolve_neg" in str(error), tenon._torch_fields.torch_offsets() is None)
"""


@pytest.mark.parametrize(
    ("setting", "is_slow"),
    [
        ("", False),
        ("torch.Tensor.__dlpack_c_exchange_api__ = 0", False),
        ("torch.__version__ = '2.99.0'", True),
    ],
    ids=["direct", "no exchange table", "a release that was not checked"],
)
def test_every_way_of_reading_a_tensor_agrees(script, setting, is_slow):
    read = "[2.0, 2.0] float32 (1, 8) (8, 1) float8_e4m3fn (2,) (1,)"
    assert script(READ_BY_EVERY_WAY % setting) == f"{read}\nTrue {is_slow}\n"


def test_a_device_that_dlpack_lacks_is_like_any_unknown_object(kernels):
    meta = torch.device("meta")
    assert kernels.apply(lambda: meta) is meta
    with pytest.raises(TypeError, match="argument #0: a kernel cannot take torch.device"):
        kernels.echo(meta)

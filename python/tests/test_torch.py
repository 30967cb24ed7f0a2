import numpy as np
import pytest
import tenon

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

"""Runs an operator on CUDA tensors. Usage: tenon | torch"""

import sys

import tenon
import tvm_ffi
from frameworks import Torch
from steps import DELAY_SECONDS, VALUES, add, plus, read, run, upload


def add_slowly(x, y, value):
    """As a library's kernel does, this queues its work on the environment's stream."""
    stream = tenon.Stream.wrap(tvm_ffi.get_raw_stream(x.device), x.device)
    stream.copy(x, y)
    add(stream, y, value, DELAY_SECONDS)


declared = tenon.declare(add_slowly, "cuda: x: float32[64], out y: float32[64], value: float = 1")
operator = tenon.op(declared, backward=lambda dy, x, value: dy)


def on_tenons_tensors():
    stream = tenon.Stream()
    x = upload(stream)
    with stream:
        y = operator(operator(x), 2)
    assert str(y.device) == "cuda:0" and read(stream, y) == plus(3)


def on_pytorchs_stream(framework):
    with framework.side_stream():
        spread = framework.array([[x, 0] for x in VALUES]).requires_grad_()
        y = operator(spread[:, 0]) * 1
        assert y.is_cuda and framework.read(y) == plus(1)
        y.sum().backward()
        assert framework.read(spread.grad) == [[1, 0]] * len(VALUES)


def compiled_by_pytorch(framework):
    compiled = framework.torch.compile(
        lambda x: operator(x + 1), fullgraph=True, backend="aot_eager"
    )
    assert framework.read(compiled(framework.array(VALUES))) == plus(2)


if __name__ == "__main__":
    if sys.argv[1] == "torch":
        run([on_pytorchs_stream, compiled_by_pytorch], Torch())
    else:
        run([on_tenons_tensors])

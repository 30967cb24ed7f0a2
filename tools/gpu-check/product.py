"""Calls TileLang's matrix product through the shipped package. Usage: LIBRARY"""

import array
import importlib.util
import sys

import tenon
from steps import IS_SIMULATED, Skipped, run, tests_in

SIZE = 256
SHAPE = (SIZE, SIZE)


def test_in_a_graph(matmul):
    stream = tenon.Stream()
    host = array.array("f", [0] * SIZE * SIZE)
    a, b, c = (stream.empty(SHAPE, dtype) for dtype in ("float16", "float16", "float32"))
    with stream.capture() as graph:
        matmul(a, b, c)
    for value in (1, 2):
        stream.fill(a, value)
        stream.fill(b, 3)
        graph.launch()
        stream.copy(c, memoryview(host).cast("B").cast("f", SHAPE))
        stream.synchronize()
        assert set(host) == {3 * value * SIZE}


def test_on_pytorchs_tensors_and_stream(matmul):
    if IS_SIMULATED or not importlib.util.find_spec("torch"):
        raise Skipped("it needs PyTorch on a GPU")
    import torch

    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(2):  # the first loads code, which can wait for the whole device
            torch.cuda._sleep(10**8)
            a, b = (torch.randint(0, 4, SHAPE, device="cuda").half() for _ in range(2))
            c = torch.zeros(SHAPE, device="cuda")
            matmul(a, b, c)
            assert torch.equal(c.cpu(), a.float().cpu() @ b.float().cpu())


if __name__ == "__main__":
    run(tests_in(globals()), tenon.load_module(sys.argv[1]).matmul)

"""A GPU's kernels as functions, on the simulated CUDA driver."""

import ctypes
import os
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tenon
from test_streams import download, upload

SOURCE = Path(os.environ["TEST_SOURCE"])


@pytest.fixture
def image(kernels):
    kernels.define_axpy()
    return tenon.Image((SOURCE / "examples/devices/axpy.ptx").read_bytes(), "cuda")


@pytest.fixture
def axpy(image):
    return image.kernel("axpy", "pointer, pointer, float32, int32")


def test_a_bound_kernel_is_called_captured_and_staged(axpy):
    stream, function = tenon.Stream("cuda"), axpy.bind(1, 32)
    x, y = upload(stream, 1, 2), upload(stream, 10, 20)
    with stream.capture() as graph:
        function(x, y, 1, 2)
    stream.call(function, x, y, 2, 2)
    graph.launch(stream)
    assert download(stream, y) == [13, 26] and function.__name__ == "axpy"
    host = np.ones(2, "float32")
    stream.call_staged(function, np.full(2, 3, "float32"), host, 2, 2)
    assert host.tolist() == [7, 7]


def test_a_bound_kernel_is_declared_and_made_an_operator(axpy):
    signature = "cuda: x: float32[n], inout y: float32[n], a: float, n: int"
    declared = tenon.declare(axpy.bind(lambda x, y, a, n: n, 1), signature)
    with tenon.Stream("cuda") as stream:
        x, y = upload(stream, 1, 2), upload(stream, 10, 20)
        tenon.op(declared)(x, y, a=2, n=2)
        with pytest.raises(ValueError, match="axpy"):
            declared(x, y, 2, 3)
    assert download(stream, y) == [12, 24]


def test_a_grid_is_a_function_of_the_arguments(axpy):
    stream = tenon.Stream("cuda")
    x = upload(stream, 1, 2)
    function = axpy.bind(lambda x, y, a, n: (np.int64(x.shape[0] * (a > 0)), 1), 1)
    stream.call(function, x, x, -1, 2)  # A grid with no blocks launches nothing.
    stream.call(function, x, x, 1, 2)
    assert download(stream, x) == [2, 4]
    with pytest.raises(ZeroDivisionError):
        stream.call(axpy.bind(lambda *_: 1 // 0, 1), x, x, 1, 2)
    with pytest.raises(TypeError, match="integer"):
        stream.call(axpy.bind(lambda *_: 2.5, 1), x, x, 1, 2)


def test_a_struct_is_a_numpy_record_or_a_ctypes_structure(image):
    class Factor(ctypes.Structure):
        _fields_ = (("value", ctypes.c_float),)

    stream, kernel = tenon.Stream("cuda"), image.kernel("axpy", "pointer, pointer, bytes4, int32")
    x = upload(stream, 1)
    kernel.launch(1, 1, x, x, np.array([(2.0,)], [("value", "f4")])[0], 1, stream=stream)
    stream.call(kernel.bind(1, 1), x, x, Factor(4), 1)
    assert download(stream, x) == [15]


def test_a_tensor_map_describes_a_view():
    x = tenon.empty((16, 64), "float32", "cuda")[:, 32:]
    # The simulator's starts with an address, five sizes and the strides.
    fields = struct.unpack_from("7Q", tenon.tensor_map(x, "box=8x8"))
    assert fields == (x.data_ptr(), 32, 16, 0, 0, 0, 256)
    with pytest.raises(ValueError, match="last stride"):
        tenon.tensor_map(x[:, ::2], "box=8x8")


def test_what_is_not_tritons_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent.cubin"):
        tenon.load_triton(tmp_path / "absent.cubin")
    (tmp_path / "add.cubin").touch()
    with pytest.raises(RuntimeError, match="add.json"):
        tenon.load_triton(tmp_path / "add.cubin")
    (tmp_path / "add.json").write_text('{"name": "add"}')
    with pytest.raises(ValueError, match="backend_name"):
        tenon.load_triton(tmp_path / "add.cubin")
    with pytest.raises(TypeError, match="compiled kernel"):
        tenon.load_triton(print)


def test_tritons_compiled_kernel_is_loaded(script, tmp_path):
    if not (triton := os.environ.get("TEST_TRITON")):
        pytest.skip("Triton is installed only with TENON_TEST_VENDORS=1")
    variables = {"PYTHONPATH": triton, "TRITON_CACHE_DIR": str(tmp_path)}
    if subprocess.run([sys.executable, "-c", "import triton"], env=variables).returncode:
        pytest.skip("Triton is installed for another Python")
    (tmp_path / "mine.py").write_text(
        "import triton, triton.language as tl\n"
        "@triton.jit\n"
        "def axpy(x, y, a, n, BLOCK: tl.constexpr):\n"
        "    at = tl.arange(0, BLOCK)\n"
        "    tl.store(y + at, tl.load(y + at, at < n) + a * tl.load(x + at, at < n), at < n)\n"
    )
    code = """
    import mine, numpy, triton
    types = {"x": "*fp32", "y": "*fp32", "a": "fp32", "n": "i32", "BLOCK": "constexpr"}
    source = triton.compiler.ASTSource(mine.axpy, types, {"BLOCK": 128})
    compiled = triton.compile(source, triton.backends.compiler.GPUTarget("cuda", 80, 32))
    k.define_axpy()
    kernel = tenon.load_triton(compiled)
    with tenon.Stream("cuda") as stream:
        x = stream.empty(2, "float32")
        stream.fill(x, 1)
        kernel[lambda x, y, a, n: triton.cdiv(n, 128)](x, x, 2, 2)
        print(kernel, numpy.asarray(stream.download(x)).tolist())
    """
    assert script(code, cwd=tmp_path, **variables) == "<tenon.TritonKernel axpy> [3.0, 3.0]\n"

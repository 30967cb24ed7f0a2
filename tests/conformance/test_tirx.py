"""apache-tvm-tirx compiles on this library. Its passes use mutators that are local variables."""

import numpy as np
import tvm_ffi
import tvm_tirx
from tvm_tirx.script import tirx as T


@T.function
def halve(x: T.Tensor((96,), "float32")):
    for i in range(96):
        x[i] = x[i] / T.float32(2)


@T.function
def halve_on_gpu(x: T.Tensor((96,), "float32")):
    with T.device_entry():  # noqa: SIM117
        with T.launch_thread("threadIdx.x", 96) as i:
            x[i] = x[i] / T.float32(2)


def test_it_compiles_and_runs_for_the_cpu(tmp_path):
    path = str(tmp_path / "halve.so")
    tvm_tirx.tirx.compile(halve, "llvm").export_library(path)
    x = tvm_tirx.runtime.tensor(np.arange(96, dtype="float32"))
    tvm_ffi.load_module(path)["halve"](x)
    assert x.numpy()[95] == 47.5


def test_it_compiles_for_cuda(tmp_path):
    path = tmp_path / "halve.so"
    target = {"kind": "cuda", "arch": "sm_90a"}
    tvm_tirx.tirx.compile(halve_on_gpu, target).export_library(str(path))
    assert b"__global__ void" in path.read_bytes() and b"halve_on_gpu_kernel" in path.read_bytes()

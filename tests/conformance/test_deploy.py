"""Libraries that Apache TVM exported run from a C host that has no TVM."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tvm
from test_tvm import perceptron

ROOT = Path(__file__).parents[2]
LIBRARY = Path(os.environ["TENON_LIBRARY"])

KERNELS = """
@I.ir_module
class Kernels:
    @T.prim_func(s_tir=True)
    def mirror(x: T.Buffer((4096,), "float32"), y: T.Buffer((4096,), "float32")):
        doubled = T.alloc_buffer((4096,))
        with T.attr(0, "pragma_parallel_launch_point", 1):
            with T.attr(0, "pragma_parallel_barrier_when_finish", 1):
                for i in T.parallel(4096):
                    doubled[i] = x[i] * T.float32(2)
            for i in T.parallel(4096):
                y[i] = doubled[4095 - i]

    @T.prim_func(s_tir=True)
    def scratch_in_tasks(x: T.Buffer((4096,), "float32"), y: T.Buffer((4096,), "float32")):
        for row in T.parallel(4):
            copy = T.alloc_buffer((1024,))
            for i in range(1024):
                copy[i] = x[row * 1024 + i]
            for i in range(1024):
                y[row * 1024 + i] = copy[1023 - i]

    @T.prim_func(s_tir=True)
    def call_host(x: T.Buffer((1000,), "float32"), y: T.Buffer((1000,), "float32")):
        for i in T.parallel(1000):
            y[i] = T.Cast("float32", T.call_packed("host.check", i))

    @T.prim_func(s_tir=True)
    def fail_in_last_task(x: T.Buffer((1001,), "float32"), y: T.Buffer((1001,), "float32")):
        for i in T.parallel(1001):
            y[i] = T.Cast("float32", T.call_packed("host.check", i))
"""


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def compile_host(source, folder):
    host = folder / "host"
    flags = ["-Wall", "-Wextra", "-Werror", f"-I{ROOT}/include", f"-Wl,-rpath,{LIBRARY.parent}"]
    subprocess.run(["cc", *flags, source, LIBRARY, "-o", host], check=True)
    return host


def run(host, library, *args, threads="3"):
    needed = output_of("ldd", host, library)
    assert str(LIBRARY) in needed and "libtvm_runtime" not in needed
    command = [host, library, *map(str, args)]
    environment = {"TVM_NUM_THREADS": threads}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


def numbers(result):
    assert result.returncode == 0, result.stderr
    return np.array(result.stdout.split(), "float32")


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    return compile_host(Path(__file__).with_name("deploy_host.c"), tmp_path_factory.mktemp("host"))


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    path = tmp_path_factory.mktemp("kernels") / "kernels.so"
    tvm.compile(tvm.script.from_source(KERNELS), target="llvm").export_library(str(path))
    return path


def test_the_example_gives_numpys_numbers(tmp_path, monkeypatch):
    example = ROOT / "examples" / "compiled_model"
    model = tmp_path / "model.so"
    monkeypatch.setattr(sys, "argv", ["export.py", str(model)])
    runpy.run_path(str(example / "export.py"))
    symbols = output_of("nm", "-D", model)
    assert "__TVMBackendAllocWorkspace" in symbols and "__TVMBackendParallelLaunch" in symbols
    x = np.arange(3 * 64).reshape(3, 64) % 7 - 3
    w1 = np.arange(64 * 256).reshape(64, 256) % 5 - 2
    w2 = np.arange(256 * 4).reshape(256, 4) % 3
    found = numbers(run(compile_host(example / "host.c", tmp_path), model))
    np.testing.assert_array_equal(found, (np.maximum(x @ w1, 0) @ w2).ravel())


@pytest.mark.parametrize("threads", ["1", "2", "7", "many"])
def test_a_barrier_orders_two_loops_over_one_workspace(host, kernels, threads):
    assert "__TVMBackendParallelBarrier" in output_of("nm", "-D", kernels)
    found = numbers(run(host, kernels, "mirror", 4096, threads=threads))
    np.testing.assert_array_equal(found, 2 * np.arange(4096)[::-1])


def test_tasks_have_workspaces_of_their_own(host, kernels):
    found = numbers(run(host, kernels, "scratch_in_tasks", 4096))
    np.testing.assert_array_equal(found, np.arange(4096).reshape(4, -1)[:, ::-1].ravel())


def test_tasks_call_the_hosts_globals(host, kernels):
    found = numbers(run(host, kernels, "call_host", 1000))
    np.testing.assert_array_equal(found, 2 * np.arange(1000))


def test_an_error_on_a_helper_thread_reaches_the_host(host, kernels):
    result = run(host, kernels, "fail_in_last_task", 1001)
    assert result.returncode == 1 and "IndexError: the host refuses 1000" in result.stderr


def test_a_wrong_shape_is_reported(host, kernels):
    result = run(host, kernels, "mirror", 5)
    assert result.returncode == 1 and "on argument #0" in result.stderr


def test_a_relax_executable_names_the_loader_that_it_needs(host, tmp_path):
    tvm.compile(perceptron(), target="llvm").export_library(str(tmp_path / "relax.so"))
    result = run(host, tmp_path / "relax.so", "forward", 1)
    assert result.returncode == 1 and "load_from_bytes.relax.VMExecutable" in result.stderr

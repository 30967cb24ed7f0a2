"""These tests run on an installed package: scripts/suites/python sets them up."""

import gc
import os
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import tenon

SIMULATORS = Path(os.environ["TEST_SIMULATORS"])
os.environ["TENON_CUDA_LIBRARY"] = str(SIMULATORS / "libsim_cuda13.so")
os.environ["TENON_HIP_LIBRARY"] = str(SIMULATORS / "libsim_hip7.so")
os.environ["TENON_DEVICE"] = "cpu"


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """Runs `tenon` or `python`, which must end with `status`, in an empty folder."""
    folder = tmp_path_factory.mktemp("empty")

    def run(command, *args, status=0, cwd=folder, **variables):
        result = subprocess.run(
            [Path(sys.executable).with_name(command), *args],
            env={**os.environ, **variables},
            cwd=cwd,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result.stderr if status else result.stdout

    return run


@pytest.fixture(scope="session")
def compile_c(run):
    def compile_c(source, output, *flags):
        ours = shlex.split(run("tenon", "config", "--cflags", "--libs"))
        strict = ["-Wall", "-Wextra", "-Werror"]
        subprocess.run(["cc", *strict, *flags, source, "-o", output, *ours], check=True)
        return output

    return compile_c


@pytest.fixture(scope="session")
def build_library(compile_c, tmp_path_factory):
    def build_library(*names):
        path = tmp_path_factory.mktemp("kernels") / "kërnel library.so"
        first, *rest = map(Path(__file__).with_name, names)
        headers = f"-I{os.environ['TEST_SOURCE']}/tools/simulators"
        return compile_c(first, path, "-shared", "-fPIC", "-pthread", headers, *rest)

    return build_library


@pytest.fixture(scope="session")
def library(build_library):
    return build_library("kernels.c")


@pytest.fixture(scope="session")
def whole_library(build_library):
    return build_library("kernels.c", "probes.c")


@pytest.fixture(scope="session")
def kernels(whole_library):
    return tenon.load_module(whole_library)


@pytest.fixture(scope="session")
def script(run, whole_library):
    """Runs code in a new interpreter, where `k` is the kernels."""

    def script(code, **options):
        start = "import sys, tenon; k = tenon.load_module(sys.argv[1])\n"
        return run("python", "-c", start + textwrap.dedent(code), whole_library, **options)

    return script


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.fixture(params=["cpu", "cuda:1", "rocm:0"])
def stream(request):
    return tenon.Stream(request.param)


@pytest.fixture(scope="session")
def declared_library(run, tmp_path_factory):
    source, library = Path(__file__).with_name("declared.cc"), tmp_path_factory.mktemp("k") / "k.so"
    flags = shlex.split(run("tenon", "config", "--cflags"))
    flags += ["-std=c++17", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
    subprocess.run(["c++", *flags, source, "-o", library], check=True)
    return library


@pytest.fixture(scope="session")
def declared(declared_library):
    return tenon.load_module(declared_library)


def affine_backward(dy, x, w, b, gain):
    def column_sums(matrix):
        return matrix.reshape(-1, w.shape[0]).sum(0)

    return gain * dy * w, gain * column_sums(dy * x), column_sums(dy)


@pytest.fixture(scope="session")
def affine(declared):
    return tenon.op(declared.affine, backward=affine_backward)


@pytest.fixture(scope="session")
def root(declared):
    return tenon.op(declared.root, tenon.op(declared.root_backward), save_outputs=True)

"""These tests run on an installed package: scripts/test-python sets them up."""

import os
import shlex
import subprocess
import sys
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
def library(compile_c, tmp_path_factory):
    path = tmp_path_factory.mktemp("kernels") / "kërnel library.so"
    headers = f"-I{os.environ['TEST_SOURCE']}/ctests/gpu/sim"
    return compile_c(Path(__file__).with_name("kernels.c"), path, "-shared", "-fPIC", headers)


@pytest.fixture(scope="session")
def kernels(library):
    return tenon.load_module(library)


@pytest.fixture(params=["cpu", "cuda:1", "rocm:0"])
def stream(request):
    return tenon.Stream(request.param)

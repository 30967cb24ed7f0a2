"""Compiling source."""

import os
from pathlib import Path

import pytest
import tenon


def test_a_compiler_that_cannot_be_opened_is_named(script):
    error = script("tenon.compile_source('', 'sm_80')", status=1, TENON_NVRTC_LIBRARY="/absent.so")
    assert "RuntimeError" in error and "/absent.so" in error
    with pytest.raises(TypeError, match="not a str"):
        tenon.compile_source("", "sm_80", "-O3")


def test_source_is_compiled_by_the_nvrtc_that_pip_installed(script):
    if not (toolkit := os.environ.get("TEST_CUDA_TOOLKIT")):
        pytest.skip("NVRTC is installed only with TENON_TEST_VENDORS=1")
    code = """
    source = 'extern "C" __global__ void put(int *x) { *x = N; }'
    ptx = tenon.compile_source(source, "compute_80", ["-DN=4321"])
    print(b"4321" in ptx, tenon.Image(ptx, "cuda"))
    try:
        tenon.compile_source(source, "sm_80")
    except RuntimeError as error:
        print('"N" is undefined' in str(error))
    """
    site = str(Path(toolkit).parents[1])
    output = script(code, PYTHONPATH=site, CUDA_HOME="", CUDA_PATH="")
    assert output == "True <tenon.Image on cuda:0>\nTrue\n"

"""Weights, and compiling source."""

import os
from pathlib import Path

import numpy as np
import pytest
import tenon
from test_streams import download, upload


def test_weights_are_saved_after_their_work_and_loaded_on_a_device(kernels, stream, tmp_path):
    path, x = tmp_path / "wéights.safetensors", upload(stream, 1, 2)
    stream.call(kernels.add, x, x)
    tenon.save_weights(path, {"x": x, "odd": np.arange(6)[::-2]}, {"nöte": "mine"})
    loaded = tenon.load_weights(tmp_path, stream.device)
    assert loaded.keys() == {"x", "odd"} and loaded["x"].device == stream.device
    assert download(stream, loaded["x"]) == [2, 4]
    assert np.asarray(stream.download(loaded["odd"])).tolist() == [5, 3, 1]
    assert tenon.weights_metadata(path) == {"nöte": "mine"}


def test_bad_weights_are_refused(tmp_path):
    path = tmp_path / "model.safetensors"
    with pytest.raises(TypeError, match="str is neither"):
        tenon.save_weights(path, {"x": "text"})
    with pytest.raises(FileNotFoundError, match="model.safetensors"):
        tenon.load_weights(path)
    path.write_bytes(b"short")
    with pytest.raises(ValueError, match="model.safetensors"):
        tenon.load_weights(path)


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

"""Libraries that are built from a string, and their cache."""

import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tenon

ANSWER = """#include <tenon/kernel.h>
TENON_KERNEL(answer) { return *result = TenonAnyInt(VALUE), 0; }
"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cäche $x #1"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "cäche $x #1"


@pytest.fixture
def builds(tmp_path, monkeypatch):
    """Counts the runs of the C compiler."""
    log, compiler = tmp_path / "builds", tmp_path / "counting cc"
    log.touch()
    compiler.write_text(f'#!/bin/sh\necho >>"{log}"\nexec cc "$@"\n')
    compiler.chmod(0o755)
    monkeypatch.setenv("CC", f"'{compiler}'")
    return lambda: len(log.read_bytes())


def answer(value, **keywords):
    return tenon.load_source(ANSWER.replace("VALUE", str(value)), "c", **keywords).answer


def test_cpp_is_the_default_and_each_build_has_its_own_statics():
    source = """\ufeff#include <tenon/kernel.h>
    template <class T> T next() { static T count = START; return count++; }
    TENON_KERNEL(count) { return *result = TenonAnyInt(next<int>()), 0; }"""
    assert [tenon.load_source(source, options=[f"-DSTART={n}"]).count() for n in (1, 7)] == [1, 7]


def test_a_library_is_built_once_for_all_that_shapes_it(builds, monkeypatch):
    assert (answer(1)(), answer(1)(), builds()) == (1, 1, 1)
    assert (answer("N", options=["-DN=2"])(), answer("N", options=["-DN=3"])()) == (2, 3)
    monkeypatch.setenv("CPATH", "/absent")
    assert (answer(1)(), builds()) == (1, 4)
    with open("counting cc", "a") as compiler:
        compiler.write("# A new release.\n")
    assert (answer(1)(), builds()) == (1, 5)


def test_a_changed_header_is_noticed(builds):
    for value in (4, 5):
        Path("my value.h").write_text(f"#define VALUE {value}\n")
        for _ in range(2):
            assert tenon.load_source('#include "my value.h"\n' + ANSWER, "c").answer() == value
    assert builds() == 2


def test_a_changed_response_file_is_noticed():
    for value in (1, 2):
        Path("flags.rsp").write_text(f"-DN={value}")
        assert answer("N", options=["@flags.rsp"])() == value


def test_a_new_header_that_hides_another_is_noticed():
    for value, folder in [(1, "second"), (2, "first")]:
        Path(folder, "inner").mkdir(parents=True)
        Path(folder, "inner/value.h").write_text(f"#define VALUE {value}\n")
        source = "#include <inner/value.h>\n" + ANSWER
        assert tenon.load_source(source, "c", options=["-I", "first", "-Isecond"]).answer() == value


@pytest.mark.parametrize("pattern", ["*.so", "manifest.json"])
def test_a_cache_that_is_cut_short_is_rebuilt(run, cache, pattern):
    code = f"import tenon; print(tenon.load_source({ANSWER.replace('VALUE', '6')!r}, 'c').answer())"
    run("python", "-c", code)
    (file,) = cache.rglob(pattern)
    os.truncate(file, file.stat().st_size // 2)
    assert run("python", "-c", code) == "6\n"


def test_processes_that_ask_at_once_share_one_build(builds):
    code = f"import tenon; print(tenon.load_source({ANSWER.replace('VALUE', '8')!r}, 'c').answer())"
    command = [sys.executable, "-c", code]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(4)]
    assert [process.communicate()[0] for process in processes] == [b"8\n"] * 4
    assert builds() == 1


def test_a_failure_names_its_cause(monkeypatch):
    with pytest.raises(RuntimeError, match=r"source\.c:2.*undeclared_thing"):
        answer("undeclared_thing")
    with pytest.raises(RuntimeError, match="defined_nowhere"):
        answer("({ int defined_nowhere(void); defined_nowhere(); })")
    with pytest.raises(ValueError, match="'fortran'"):
        tenon.load_source("", "fortran")
    with pytest.raises(TypeError, match="not a str"):
        tenon.load_source("", options="-O3")
    monkeypatch.setenv("CXX", "absent++")
    with pytest.raises(RuntimeError, match=r"`absent\+\+`: install it, or set CXX"):
        tenon.load_source("")


def test_a_pickle_refuses_a_library_that_has_changed(cache):
    def install(value):
        answer(value)
        newest = max(cache.rglob("*.so"), key=lambda file: file.stat().st_mtime_ns)
        os.replace(shutil.copy(newest, "draft.so"), "library.so")
        newest.unlink()

    install(1)
    function = tenon.load_module("./library.so").answer
    data = pickle.dumps(function)
    os.utime("library.so")
    assert pickle.loads(data)() == pickle.loads(pickle.dumps(function))() == 1
    install(2)
    with pytest.raises(RuntimeError, match="library.so has changed since it was pickled"):
        pickle.loads(data)
    with pytest.raises(RuntimeError, match="changed since it was loaded"):
        pickle.dumps(function)


def test_hip_source_goes_to_hipcc_with_each_present_architecture(tmp_path, monkeypatch):
    hipcc = tmp_path / "bin/hipcc"
    hipcc.parent.mkdir()
    hipcc.write_text('#!/bin/sh\necho "$@"; exit 1\n')
    hipcc.chmod(0o755)
    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
    with pytest.raises(RuntimeError, match=r"arch=gfx90a\S* --offload-arch=gfx942.*source\.hip"):
        tenon.load_source("", "hip")


def test_cuda_source_is_built_by_the_nvcc_that_pip_installed(kernels, tmp_path, monkeypatch):
    if not (toolkit := os.environ.get("TEST_CUDA_TOOLKIT")):
        pytest.skip("nvcc is installed only with TENON_TEST_VENDORS=1")
    monkeypatch.syspath_prepend(Path(toolkit).parents[1])
    runtime = tmp_path / "libstand_in.so"
    stand_in = Path(os.environ["TEST_SOURCE"], "tools/cudart/cudart.c")
    driver = os.environ["TENON_CUDA_LIBRARY"]
    build = ["cc", "-shared", "-fPIC", f"-I{toolkit}/include", stand_in, driver, "-o", runtime]
    subprocess.run(build, check=True)
    source = """#include <tenon/kernel.h>
    extern "C" __global__ void axpy(float *x, float *y, float a, int n) { y[0] += a * x[0]; }
    TENON_KERNEL(triple) {
      DLTensor *x = TenonAnyGetTensor(&args[0]);
      float *data = (float *)TenonDLTensorData(x);
      axpy<<<1, 1, 0, (cudaStream_t)TVMFFIEnvGetStream(kDLCUDA, 1)>>>(data, data, 2, 1);
      return cudaGetLastError() ? TenonErrorRaise("RuntimeError", "the launch failed") : 0;
    }"""
    # nvcc passes its arguments through a shell.
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "a cache"))
    module = tenon.load_source(source, "cuda", options=["-cudart=none", runtime])
    kernels.define_axpy()
    stream = tenon.Stream("cuda:1")
    x = stream.empty(1, "float32")
    stream.fill(x, 5)
    stream.call(module.triple, x)
    assert np.asarray(stream.download(x)).tolist() == [15]

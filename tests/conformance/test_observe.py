"""The debugging variables, on programs that use Apache TVM and upstream's binding."""

import json
import os
import signal
import subprocess
import sys
import zlib

import numpy as np
import pytest
import tvm
from test_tvm import perceptron
from tvm import te

MODEL = """
import sys, numpy as np, tvm
from tvm import relax
machine = relax.VirtualMachine(tvm.runtime.load_module(sys.argv[1]), tvm.cpu())
arrays = [np.ones(shape, "float32") for shape in [(3, 16), (32, 16), (32,), (4, 32), (4,)]]
arrays[3][2, 5] = float(sys.argv[2])
machine["forward"](*map(tvm.runtime.tensor, arrays))
"""

GATHER = """
import sys, numpy as np, tvm
gather = tvm.runtime.load_module(sys.argv[1])["gather"]
table, out = np.arange(8, dtype="float32"), np.zeros(2, "float32")
for last in [7, 1 << 45]:
    gather(*map(tvm.runtime.tensor, [table, np.array([3, last]), out]))
"""


def run(folder, *command, **variables):
    environment = {**os.environ, **variables}
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, check=False
    )


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = str(tmp_path_factory.mktemp("model") / "model.so")
    tvm.compile(perceptron(), target="llvm").export_library(path)
    return path


def test_an_overflow_is_traced_to_its_kernel(model, tmp_path):
    done = run(tmp_path, sys.executable, "-c", MODEL, model, "3e38", TENON_CHECK="nan")
    assert done.returncode == 1
    assert "`matmul1` put inf in argument #2, first at index [0, 2]" in done.stderr


def test_a_sound_model_passes_the_checks_and_its_kernels_are_in_the_trace(model, tmp_path):
    variables = {"TENON_CHECK": "all", "TENON_TRACE": "trace.json"}
    done = run(tmp_path, sys.executable, "-c", MODEL, model, "1", **variables)
    assert done.returncode == 0, done.stderr
    spans = {span.get("name"): span for span in json.loads((tmp_path / "trace.json").read_text())}
    forward, softmax = spans["forward"], spans["softmax"]
    assert softmax["args"]["tensors"] == "float32[3,4] float32[3,4]"
    assert forward["ts"] < softmax["ts"] < forward["ts"] + forward["dur"]


def test_a_crash_is_replayed_with_no_python(tmp_path):
    table, indices = te.placeholder((8,), name="table"), te.placeholder((2,), "int64", name="at")
    out = te.compute((2,), lambda i: table[indices[i]])
    function = te.create_prim_func([table, indices, out]).with_attr("global_symbol", "gather")
    library = tmp_path / "gather.so"
    tvm.compile(function, target="llvm").export_library(str(library))

    variables = {"TENON_DUMP": "dump", "TENON_FILTER": "gather"}
    done = run(tmp_path, sys.executable, "-c", GATHER, library, **variables)
    assert done.returncode == -signal.SIGSEGV, done.stderr
    replayed = run(tmp_path, os.environ["TENON_COMMAND"], "replay", "dump")
    assert replayed.returncode == -signal.SIGSEGV
    assert replayed.stdout == "00000001 gather: same\n00000002 gather: "

    # The files are what docs/reference/dump-format.md says, to a reader that is not Tenon's.
    text = (tmp_path / "dump/00000002/call.json").read_bytes()
    data = (tmp_path / "dump/00000002/call.safetensors").read_bytes()
    record = json.loads(text)
    size = int.from_bytes(data[:8], "little")
    assert record["crc32"] == zlib.crc32(text[: text.rindex(b',"crc32":')])
    assert record["data_crc32"] == zlib.crc32(data)
    assert record["library"] == {"path": str(library), "crc32": zlib.crc32(library.read_bytes())}
    start, end = json.loads(data[8 : 8 + size])["argument1"]["data_offsets"]
    assert np.frombuffer(data[8 + size :][start:end], "int64").tolist() == [3, 1 << 45]

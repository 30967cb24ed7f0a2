"""Exports y = reverse(a * x) + 1 with Apache TVM, once for each TARGET: `export_flip.py TARGET...`.

It is two kernels, with a workspace between them.
"""

import sys

import tvm
import tvm.support.rocm
from tvm import te

TARGETS = {
    "c": {"kind": "c"},
    "cuda": {"kind": "cuda", "arch": "sm_80"},
    "rocm": {"kind": "rocm", "mcpu": "gfx942"},
}
# These kernels call no mathematics, so they need none of ROCm's device libraries.
tvm.register_global_func("tvm_callback_rocm_bitcode_path", lambda *_: [], override=True)

for kind in sys.argv[1:]:
    # With a variable size, the C target writes code that does not compile.
    n, a = 1000 if kind == "c" else te.var("n"), te.var("a", "float32")
    x = te.placeholder((n,), "float32", name="x")
    scaled = te.compute((n,), lambda i: x[i] * a, name="scaled")  # noqa: B023
    y = te.compute((n,), lambda i: scaled[n - 1 - i] + 1, name="y")  # noqa: B023
    schedule = tvm.s_tir.Schedule(te.create_prim_func([x, y, a]).with_attr("global_symbol", "flip"))
    for stage in [] if kind == "c" else ["scaled", "y"]:
        blocks, threads = schedule.split(schedule.get_loops(stage)[0], [None, 128])
        schedule.bind(blocks, "blockIdx.x")
        schedule.bind(threads, "threadIdx.x")
    with tvm.target.Target(TARGETS[kind]) as target:
        tvm.compile(schedule.mod, target).export_library(f"{kind}.so")

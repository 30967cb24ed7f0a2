"""Compiles y = relu(x @ w1) @ w2 with Apache TVM, for any batch size: `export.py model.so`."""

import sys

import tvm
from tvm import te, topi

x = te.placeholder((te.var("batch", "int64"), 64), name="x")
w1 = te.placeholder((64, 256), name="w1")
w2 = te.placeholder((256, 4), name="w2")
y = topi.matmul(topi.nn.relu(topi.matmul(x, w1)), w2)

# The hidden layer becomes workspace memory, and each stage a parallel loop over the batch.
function = te.create_prim_func([x, w1, w2, y]).with_attr("global_symbol", "forward")
schedule = tvm.s_tir.Schedule(tvm.IRModule({"forward": function}))
schedule.work_on("forward")
for stage in schedule.get_child_blocks(schedule.get_sblock("root")):
    schedule.parallel(schedule.get_loops(stage)[0])
tvm.compile(schedule.mod, target="llvm").export_library(sys.argv[1])

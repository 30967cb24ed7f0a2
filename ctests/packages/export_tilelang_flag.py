"""Exports a TileLang kernel that takes a bool. Usage: LIBRARY"""

import sys

import tilelang
import tilelang.language as T


@T.prim_func
def set_if(x: T.Tensor((64,), "float32"), wanted: T.bool):
    with T.Kernel(1, threads=64):
        for i in T.Parallel(64):
            if wanted:
                x[i] = 7


target = {"kind": "cuda", "arch": "sm_90a"}
tilelang.compile(set_if, target=target, execution_backend="tvm_ffi").export_library(sys.argv[1])

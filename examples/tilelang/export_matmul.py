"""Compiles a matrix product for Hopper with TileLang, with no GPU: `export_matmul.py matmul.so`."""

import sys

import tilelang
import tilelang.language as T

SIZE, TILE, DEPTH = 256, 128, 64
Half = T.Tensor((SIZE, SIZE), "float16")
Single = T.Tensor((SIZE, SIZE), "float32")


# On sm_90 the copies into shared memory go through tensor maps.
@T.prim_func  # type: ignore[untyped-decorator]
def matmul(a: Half, b: Half, c: Single):  # type: ignore[valid-type, no-untyped-def]
    with T.Kernel(SIZE // TILE, SIZE // TILE, threads=128) as (column, row):
        a_tile = T.alloc_shared((TILE, DEPTH), "float16")
        b_tile = T.alloc_shared((DEPTH, TILE), "float16")
        sums = T.alloc_fragment((TILE, TILE), "float32")
        T.clear(sums)
        for step in T.Pipelined(SIZE // DEPTH, num_stages=3):
            T.copy(a[row * TILE, step * DEPTH], a_tile)  # type: ignore[index]
            T.copy(b[step * DEPTH, column * TILE], b_tile)  # type: ignore[index]
            T.gemm(a_tile, b_tile, sums)
        T.copy(sums, c[row * TILE, column * TILE])  # type: ignore[index]


target = {"kind": "cuda", "arch": "sm_90a"}
tilelang.compile(matmul, target=target, execution_backend="tvm_ffi").export_library(sys.argv[1])

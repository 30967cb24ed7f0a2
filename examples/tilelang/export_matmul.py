"""Compiles a matrix product for Hopper with TileLang, with no GPU: `export_matmul.py matmul.so`."""

# TileLang's annotations are expressions, and no Python types.
# mypy: disable-error-code="valid-type, no-untyped-def, untyped-decorator"

import sys

import tilelang
import tilelang.language as T

SIZE, TILE, DEPTH = 256, 128, 64
SHAPE = (SIZE, SIZE)


# On sm_90 the copies into shared memory go through tensor maps.
@T.prim_func
def matmul(
    a: T.Tensor(SHAPE, "float16"),
    b: T.Tensor(SHAPE, "float16"),
    c: T.Tensor(SHAPE, "float32"),
):
    with T.Kernel(SIZE // TILE, SIZE // TILE, threads=128) as (column, row):
        a_tile = T.alloc_shared((TILE, DEPTH), "float16")
        b_tile = T.alloc_shared((DEPTH, TILE), "float16")
        sums = T.alloc_fragment((TILE, TILE), "float32")
        T.clear(sums)
        for step in T.Pipelined(SIZE // DEPTH, num_stages=3):
            T.copy(a[row * TILE, step * DEPTH], a_tile)
            T.copy(b[step * DEPTH, column * TILE], b_tile)
            T.gemm(a_tile, b_tile, sums)
        T.copy(sums, c[row * TILE, column * TILE])


target = {"kind": "cuda", "arch": "sm_90a"}
tilelang.compile(matmul, target=target, execution_backend="tvm_ffi").export_library(sys.argv[1])

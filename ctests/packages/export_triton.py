"""Compiles Triton kernels with no GPU, and saves the files of each. Usage: FOLDER cuda|hip"""

import json
import shutil
import sys
from pathlib import Path

import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

import triton

TARGETS = {"cuda": GPUTarget("cuda", 90, 32), "hip": GPUTarget("hip", "gfx942", 64)}


@triton.jit
def scale(x, y, factor, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, factor * tl.load(x + at, at < count), at < count)


@triton.jit
def double_tiles(source, target):
    at = [32 * tl.program_id(0), 0]
    target.store(at, 2 * source.load(at))


@triton.jit
def double_rows(x, rows):
    """On Hopper, a descriptor that the kernel makes lives in scratch memory."""
    tiles = tl.make_tensor_descriptor(x, [rows, 32], [32, 1], [32, 32])
    at = [32 * tl.program_id(0), 0]
    tiles.store(at, 2 * tiles.load(at))


def compile_scale(vendor):
    types = {"x": "*fp32", "y": "*fp32", "factor": "fp32", "count": "i32", "BLOCK": "constexpr"}
    x_is_aligned = {(0,): [["tt.divisibility", 16]]}
    source = ASTSource(scale, types, {"BLOCK": 256}, x_is_aligned)
    return triton.compile(source, TARGETS[vendor], {"num_warps": 2})


def save(kernel, folder):
    for name, path in kernel.metadata_group.items():
        if name.endswith((".cubin", ".hsaco", ".json", ".ttir", ".ttgir")):
            shutil.copy(path, folder / name)


def save_with_extra_axis(folder):
    """A copy with no IR, whose last descriptor needs more parameters than the image has."""
    metadata = json.loads((folder / "double_tiles.json").read_text())
    metadata["tensordesc_meta"][-1]["block_size"].insert(0, 1)
    (folder / "extra_axis.json").write_text(json.dumps(metadata))
    shutil.copy(folder / "double_tiles.cubin", folder / "extra_axis.cubin")


if __name__ == "__main__":
    folder, vendor = Path(sys.argv[1]), sys.argv[2]
    folder.mkdir()
    save(compile_scale(vendor), folder)
    tiles = "tensordesc<fp32[32,32]>"
    for function, types in [
        (double_tiles, {"source": tiles, "target": tiles}),
        (double_rows, {"x": "*fp32", "rows": "i32"}),
    ]:
        save(triton.compile(ASTSource(function, types), TARGETS[vendor]), folder)
    for copy, left_out in [("no ttir", "*.ttir"), ("no IR", "*ir")]:
        shutil.copytree(folder, folder / copy, ignore=shutil.ignore_patterns(left_out))
    if vendor == "cuda":
        save_with_extra_axis(folder)

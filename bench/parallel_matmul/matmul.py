"""Times one exported matrix product on Tenon alone, and on TVM's runtime with the stock library."""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path
from statistics import median

import tvm
from tvm import te

HERE = Path(__file__).parent
TARGET = 1.1


def export_product(size: int, path: Path) -> None:
    """Packs the right matrix into a workspace in one parallel loop, and multiplies in another."""
    a, b = te.placeholder((size, size), name="a"), te.placeholder((size, size), name="b")
    panels = te.compute((size // 16, size, 16), lambda p, k, j: b[k, p * 16 + j], name="panels")
    k = te.reduce_axis((0, size), name="k")
    c = te.compute(
        (size, size), lambda i, j: te.sum(a[i, k] * panels[j // 16, k, j % 16], axis=k), name="c"
    )
    function = te.create_prim_func([a, b, c]).with_attr("global_symbol", "product")
    schedule = tvm.s_tir.Schedule(tvm.IRModule({"product": function}))
    schedule.work_on("product")
    schedule.parallel(schedule.get_loops(schedule.get_sblock("panels"))[0])
    block = schedule.get_sblock("c")
    rows, columns, inner = schedule.get_loops(block)
    panel, lanes = schedule.split(columns, [None, 16])
    schedule.reorder(panel, rows, inner, lanes)
    schedule.parallel(panel)
    schedule.vectorize(lanes)
    schedule.decompose_reduction(block, inner)
    tvm.compile(schedule.mod, target="llvm").export_library(str(path))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tenon", type=Path)
    parser.add_argument("stock", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[64, 256, 1024])
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    if options.rounds < 1 or any(size <= 0 or size % 32 for size in options.sizes):
        parser.error("rounds must be positive, and sizes positive multiples of 32")
    theirs = [options.stock, Path(tvm.__file__).parent / "lib" / "libtvm_runtime.so"]

    with tempfile.TemporaryDirectory() as folder:
        timer, library = Path(folder, "time"), Path(folder, "product.so")
        flags = ["-O2", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", f"-I{HERE}/../../include"]
        subprocess.run(["cc", *flags, HERE / "time.c", "-ldl", "-o", timer], check=True)

        def measure(size: int, runtime: list[Path]) -> float:
            environment = {**os.environ, "TVM_NUM_THREADS": str(options.threads)}
            return float(
                subprocess.check_output([timer, library, str(size), *runtime], env=environment)
            )

        print(f"{options.threads} threads; medians of {options.rounds} alternating rounds")
        print(f"{'size':>5} {'Tenon µs':>11} {'TVM µs':>11}  ratio (range)")
        worst = 0.0
        for size in options.sizes:
            export_product(size, library)
            pairs = [
                (measure(size, [options.tenon]), measure(size, theirs))
                for _ in range(options.rounds)
            ]
            ours, tvms = (median(times) for times in zip(*pairs, strict=True))
            ratios = [first / second for first, second in pairs]
            spread = f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
            print(f"{size:>5} {ours:>11.1f} {tvms:>11.1f}  {spread}")
            worst = max(worst, median(ratios))
    print(f"target: {TARGET} or less, {'met' if worst <= TARGET else 'MISSED'}")
    return int(worst > TARGET)


if __name__ == "__main__":
    raise SystemExit(main())

"""Times reading weights beside the safetensors package, from Python: `weights.py FILE`.

Each figure is the best of several new processes, with the file in the page cache. Both sides give
arrays that own their memory.
"""

import importlib
import multiprocessing
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tenon
from safetensors import safe_open
from safetensors.numpy import load_file

MIB = 1 << 20
ROUNDS = 9
RANKS = 8


def eighth(shape: Any, axis: int) -> tuple[slice, ...]:
    size = shape[axis] // RANKS
    return (slice(None),) * axis + (slice(3 * size, 4 * size),)


def our_shards(axis: int, path: str) -> dict[str, Any]:
    weights = tenon.open_weights(path)
    shapes = {name: weights.shape(name) for name in weights}
    matrices = {name: shape for name, shape in shapes.items() if len(shape) == 2}
    return {name: weights.read(name, eighth(it, axis), "cpu") for name, it in matrices.items()}


def their_shards(axis: int, path: str) -> dict[str, Any]:
    with safe_open(path, "np") as file:
        slices = {name: file.get_slice(name) for name in file.offset_keys()}
        matrices = {name: it for name, it in slices.items() if len(it.get_shape()) == 2}
        return {name: it[eighth(it.get_shape(), axis)] for name, it in matrices.items()}


def peak_bytes() -> int:
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) << 10


def measure(read: Callable[[], dict[str, Any]]) -> tuple[float, int, int]:
    """The seconds, the growth of the peak memory, and the result's size."""
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
    before = peak_bytes()
    start = time.perf_counter()
    arrays = read()
    seconds = time.perf_counter() - start
    return seconds, peak_bytes() - before, sum(array.nbytes for array in arrays.values())


def best_of(*reads: Callable[[], dict[str, Any]]) -> list[tuple[float, int, int]]:
    """The reads take turns, so that a change in the machine's load meets them all."""

    def in_new_process(read: Callable[[], dict[str, Any]]) -> tuple[float, int, int]:
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
            return process.submit(measure, read).result()

    rounds = [[in_new_process(read) for read in reads] for _ in range(ROUNDS)]
    return [min(runs) for runs in zip(*rounds, strict=True)]


def compare(path: str) -> bool:
    print("| Read | Tenon, ms | safetensors, ms | Ratio | Target | Result, MiB | Peak, MiB |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    rows: list[tuple[str, Any, Any, float]] = [
        ("Every tensor", partial(tenon.load_weights, device="cpu"), load_file, 0.4),
        ("An eighth of each matrix's rows", partial(our_shards, 0), partial(their_shards, 0), 1),
        ("An eighth of its columns", partial(our_shards, 1), partial(their_shards, 1), 1),
    ]
    are_met = True
    for title, ours, theirs, target in rows:
        runs = best_of(partial(ours, path), partial(theirs, path))
        (seconds, peak, size), (peer, _, peer_size) = runs
        assert size == peer_size
        is_met = seconds <= target * peer and peak <= size + 64 * MIB
        are_met &= is_met
        print(
            f"| {title} | {seconds * 1e3:.1f} | {peer * 1e3:.1f} | {seconds / peer:.2f} "
            f"| {target}{'' if is_met else ', missed'} | {size // MIB} | {peak // MIB} |"
        )
    return are_met


def microseconds_a_tensor(count: int, path: Path) -> list[float]:
    def timed(work: Callable[[], object]) -> float:
        start = time.process_time()
        work()
        return (time.process_time() - start) * 1e6 / count

    def read_each() -> list[Any]:
        weights = tenon.open_weights(path)
        return [weights.read(name, device="cpu") for name in weights]

    tensors = dict.fromkeys((f"layer.{at}.bias" for at in range(count)), np.ones(16, "float32"))
    steps = [lambda: tenon.save_weights(path, tensors), lambda: tenon.load_weights(path, "cpu")]
    return [min(timed(step) for _ in range(3)) for step in [*steps, read_each]]


def is_linear() -> bool:
    print("\n| Tensors | Save, µs each | Load, µs each | Open and read one by one, µs each |")
    print("| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "many.safetensors")
        rows = {count: microseconds_a_tensor(count, path) for count in (10_000, 100_000)}
    for count, row in rows.items():
        print(f"| {count:,} | " + " | ".join(f"{each:.1f}" for each in row) + " |")
    return all(many < 3 * few for few, many in zip(*rows.values(), strict=True))


if __name__ == "__main__":
    # Neither is timed: the binding, and NumPy's bfloat16.
    importlib.import_module("tvm_ffi")
    importlib.import_module("ml_dtypes")
    results = [compare(sys.argv[1]), is_linear()]
    sys.exit(0 if all(results) else "missed")

"""Times loading and saving weights beside the safetensors package: `weights.py LIBRARY`.

Each figure is the best of several new processes, with the file in the page cache. Tenon's loads
include a read of every page, since a mapped tensor would otherwise cost nothing.
"""

import ctypes
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

MIB = 1 << 20
ROUNDS = 5
RAW_STRING = 8
# A transformer's worth of matrices and vectors.
SHAPES = [(32768, 1024)] + [(1024, 1024), (1024, 4096), (4096, 1024), (1024,), (4096,)] * 16


def tenon_load(tenon: ctypes.CDLL, path: str) -> ctypes.c_void_p:
    weights, value = ctypes.c_void_p(), (ctypes.c_uint64 * 2)()
    assert tenon.TenonWeightsLoad(path.encode(), 1, 0, ctypes.byref(weights)) == 0
    for at, shape in enumerate(SHAPES):
        text = ctypes.create_string_buffer(f"layer.{at}".encode())
        name = (ctypes.c_uint64 * 2)(RAW_STRING, ctypes.addressof(text))
        assert tenon.TenonMapGet(weights, name, value) == 0
        # A tensor's description follows the object's header, and starts with its address.
        data = ctypes.c_void_p.from_address(value[1] + 24).value or 0
        size = 2 * int(np.prod(shape))
        np.frombuffer((ctypes.c_uint8 * size).from_address(data), "uint8")[::4096].sum()
    return weights


def measure(library: str, side: str, path: str) -> None:
    """Prints the seconds to load, the growth in peak MiB, and the seconds to save."""
    tenon = ctypes.CDLL(library)
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    copy = f"{path}.{side}"
    if side == "Tenon":
        weights = tenon_load(tenon, path)

        def save() -> None:
            assert tenon.TenonWeightsSave(copy.encode(), weights, None) == 0
    else:
        arrays = load_file(path)

        def save() -> None:
            save_file(arrays, copy)

    loaded = time.perf_counter()
    # Only a second save is timed, and to a new file. A virtual machine's host takes back pages that
    # have been free for seconds, so the first also pays for faulting in the page cache.
    save()
    Path(copy).unlink()
    saving = time.perf_counter()
    save()
    saved = time.perf_counter()
    grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    print(loaded - start, grown / 1024, saved - saving)


def best_of(library: str, side: str, path: Path) -> list[float]:
    command = [sys.executable, __file__, library, side, str(path)]
    runs = [subprocess.check_output(command).split() for _ in range(ROUNDS)]
    return [min(float(run[column]) for run in runs) for column in range(3)]


def compare(library: str, folder: Path) -> bool:
    theirs, ours = folder / "model", folder / "model.Tenon"
    # In a process of its own, since a child inherits its parent's peak memory.
    subprocess.check_call([sys.executable, __file__, library, "make", str(theirs)])
    size, is_met = theirs.stat().st_size / MIB, True
    print(f"| {size:.0f} MiB, saved by | Read by | Load, ms | Peak growth, MiB | Save, ms |")
    print("| --- | --- | --- | --- | --- |")
    for writer, path in [("safetensors", theirs), ("Tenon", ours)]:
        rows = {side: best_of(library, side, path) for side in ("Tenon", "safetensors")}
        for side, (load, grown, save) in rows.items():
            print(f"| {writer} | {side} | {load * 1e3:.0f} | {grown:.0f} | {save * 1e3:.0f} |")
        is_met &= rows["Tenon"][0] <= rows["safetensors"][0] and rows["Tenon"][1] <= size + 64
    return is_met


def main() -> None:
    match sys.argv[1:]:
        case [_, "make", path]:
            tensors = {f"layer.{at}": np.ones(shape, "float16") for at, shape in enumerate(SHAPES)}
            save_file(tensors, path)
        case [library, side, path]:
            measure(library, side, path)
        case [library]:
            with tempfile.TemporaryDirectory() as folder:
                sys.exit(0 if compare(library, Path(folder)) else "missed")


if __name__ == "__main__":
    main()

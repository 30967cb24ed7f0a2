"""Times calls from Python: the `tenon` package, stock `apache-tvm-ffi` on its library, nanobind.

usage: compare.py FOLDER [ROW-PREFIX]    (bench/python/run fills the folder, and calls this)

Each side has its own process, and their batches alternate. A figure is nanoseconds of CPU time a
call, the best of 15 batches, less the empty loop. Exits 1 if a target is missed.
"""

import contextlib
import ctypes
import importlib
import math
import os
import resource
import subprocess
import sys
import time
import timeit
from statistics import geometric_mean
from typing import Any, NamedTuple


class Row(NamedTuple):
    statement: str
    target: float
    """The most that ours may be, as a share of stock's time."""
    nanobind: str | None = None
    """The function of nanobind.cc that stands in for `f`."""


ROWS = {
    "no arguments": Row("f()", 1.0, "take_0"),
    "3 ints": Row("f(1, 2, 3)", 0.7, "take_3_ints"),
    "3 NumPy arrays": Row("f(a, b, c)", 0.4, "take_3"),
    "8 NumPy arrays, 4 numbers": Row("f(a, b, c, d, e, g, h, j, 1, 2, 1.0, 2.0)", 0.4, "take_12"),
    "3 PyTorch tensors": Row("f(p, q, r)", 0.8, "take_3"),
    "8 PyTorch tensors, 4 numbers": Row(
        "f(p, q, r, s, u, v, w, z, 1, 2, 1.0, 2.0)", 0.8, "take_12"
    ),
    "3 converted tensors": Row("f(A, B, C)", 0.9),
    "on a stream: 3 converted": Row("f(A, B, C)", 1.0),
    "on a stream: 3 NumPy arrays": Row("f(a, b, c)", 0.5),
    "a callback": Row("apply(same, 1)", 0.8),
    "a returned tensor": Row("fresh()", 1.1),
}
# A real kernel, rms_norm.c, on one token of 256 floats. These are not in the overall figure.
REAL_ROWS = {
    "rms_norm: NumPy": Row("rms_norm(nx, nw, ny, 1e-6)", 1.0),
    "rms_norm: PyTorch": Row("rms_norm(tx, tw, ty, 1e-6)", 1.0),
}
# On the do-nothing CUDA driver, with PyTorch's tensors relabelled as its own. These are not in the
# overall figure either. The stock binding neither keeps a stream's tensors nor orders streams, so
# the rows in which Tenon does both for PyTorch's have no target.
GPU_ROWS = {
    "GPU, our stream: 3 converted": Row("f(GA, GB, GC)", 1.0),
    "GPU, our stream: 3 PyTorch": Row("f(gp, gq, gr)", math.inf),
    "GPU, wrapped stream: 3 PyTorch": Row("f(gp, gq, gr)", math.inf),
    "GPU, no stream: 3 converted": Row("f(GA, GB, GC)", 1.0),
    "GPU, no stream: 3 PyTorch": Row("f(gp, gq, gr)", 0.8),
}
OVERALL_ROWS = list(ROWS)
ROWS |= REAL_ROWS | GPU_ROWS
SIDES = ("tenon", "tvm_ffi", "with_nanobind")
OVERALL_TARGET = 0.55
START_TARGET = 0.10  # From a new interpreter to the first call on a NumPy array.
BATCHES = 15
# For the check that memory stays flat.
CALLS = 10_000_000
MOST_GROWTH = 1 << 20


def prepare_gpu(api: Any, torch: Any, folder: str) -> dict[str, Any]:
    """The GPU rows' tensors, and the stream to enter for each prefix of a row's name."""
    relabel = api.load_module(f"{folder}/relabel.so")
    read = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object, ctypes.c_char_p)
    capsule = torch.Tensor.__dlpack_c_exchange_api__
    table = read(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dlpack_exchange_api")
    members = {
        "__dlpack_c_exchange_api__": relabel.relabel(table),
        "__torch_function__": torch._C._disabled_torch_function_impl,  # As for a plain tensor.
    }
    on_gpu = type("OnGpu", (torch.Tensor,), members)
    names: dict[str, Any] = {f"g{name}": torch.ones(4, 4).as_subclass(on_gpu) for name in "pqr"}
    if api.__name__ == "tenon":
        ours = api.Stream("cuda")
        names["pytorchs"] = api.Stream("cuda")  # Kept there so that it outlives its wrapper.
        handle = names["pytorchs"].handle
        wrapped = api.Stream.wrap(handle, "cuda")
        names |= {f"G{name}": api.empty((4, 4), "float32", "cuda") for name in "ABC"}
    else:
        handle = 0x100
        ours, wrapped = (api.use_raw_stream(api.device("cuda"), it) for it in (0x200, handle))
        names |= {f"G{name}": api.from_dlpack(names["gp"]) for name in "ABC"}
    relabel.set_current_stream(handle)
    return names | {"GPU, our stream": ours, "GPU, wrapped stream": wrapped}


def prepare(side: str, folder: str) -> tuple[Any, dict[str, Any]]:
    """The side's package, and the names that the statements use."""
    sys.path.append(folder)
    api, numpy, torch = map(importlib.import_module, (side, "numpy", "torch"))
    names = {name: numpy.ones((4, 4), "float32") for name in "abcdeghj"}
    names |= {name: torch.ones(4, 4) for name in "pqrsuvwz"}
    if side != "with_nanobind":
        module = api.load_module(f"{folder}/kernels.so")
        names |= {"f": module.nop, "apply": module.apply, "fresh": module.fresh}
        names |= {name.upper(): api.from_dlpack(names[name]) for name in "abc"}
        names["same"] = lambda x: x
        assert module.tensors(names["a"], names["p"], names["A"], 1) == 3
        assert module.apply(names["same"], 1) == 1 and tuple(module.fresh().shape) == (4, 4)
        names |= prepare_gpu(api, torch, folder)
        is_ours = side == "tenon"
        cpu = api.Stream("cpu") if is_ours else api.use_raw_stream(api.device("cpu"), 1)
        names["on a stream"] = cpu
        names["rms_norm"] = api.load_module(f"{folder}/rms_norm.so").rms_norm
        for prefix, package in (("n", numpy), ("t", torch)):
            shapes = ((1, 256), (256,), (1, 256))
            x, weight, y = (2 * package.ones(shape, dtype=package.float32) for shape in shapes)
            y *= 0
            names["rms_norm"](x, weight, y, 1e-6)
            assert abs(y - 2).max() < 1e-5
            names |= {f"{prefix}x": x, f"{prefix}w": weight, f"{prefix}y": y}
    return api, names


def resident_bytes() -> int:
    with open("/proc/self/statm") as sizes:
        return int(sizes.read().split()[1]) * resource.getpagesize()


def serve(side: str, folder: str) -> None:
    """Answers each line of standard input: a row's name, "calls " and one, or "memory"."""
    api, names = prepare(side, folder)

    def run(statement: str, count: int) -> float:
        return timeit.Timer(statement, timer=time.thread_time, globals=names).timeit(count) / count

    def block(name: str) -> Any:
        is_in_one = name.startswith(("on a stream", "GPU, our", "GPU, wrapped"))
        return names[name.partition(":")[0]] if is_in_one else contextlib.nullcontext()

    def batch(name: str) -> float:
        statement, _, nanobind = ROWS[name]
        if side == "with_nanobind":
            if nanobind is None:
                return math.nan
            names["f"] = getattr(api, nanobind)
        with block(name):
            count = max(50, int(0.01 / run(statement, 500)))
            return (run(statement, count) - loop) * 1e9

    def driver_calls(name: str) -> float:
        driver = ctypes.CDLL(os.environ["TENON_CUDA_LIBRARY"])
        calls = ctypes.c_long.in_dll(driver, "null_driver_counts")  # Its first field.
        with block(name):
            before = calls.value
            run(ROWS[name].statement, 10_000)
            return (calls.value - before) / 10_000

    def growth() -> float:
        every_row = "; ".join(row.statement for row in ROWS.values())
        run(every_row, 1000)
        before = resident_bytes()
        run(every_row, CALLS // len(ROWS) + 1)
        return resident_bytes() - before

    loop = min(run("pass", 200_000) for _ in range(5))
    for line in map(str.strip, sys.stdin):
        if line.startswith("calls "):
            print(driver_calls(line.removeprefix("calls ")), flush=True)
        elif line == "memory":
            print(growth(), flush=True)
        else:
            print(batch(line), flush=True)


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def start(side: str, folder: str) -> float:
    call = (
        f"import numpy, {side}; {side}.load_module({folder + '/kernels.so'!r}).nop(numpy.ones(4))"
    )
    before = children_cpu_seconds()
    subprocess.run([sys.executable, "-c", call], check=True)
    return (children_cpu_seconds() - before) * 1e9


def ask(server: subprocess.Popen[str], line: str) -> float:
    assert server.stdin and server.stdout
    print(line, file=server.stdin, flush=True)
    return float(server.stdout.readline())


def main(folder: str, prefix: str = "") -> int:
    rows = [name for name in ROWS if name.startswith(prefix)]
    if not rows:
        sys.exit(f"error: no row starts with {prefix!r}")
    missed: list[str] = []

    def show(name: str, batches: list[list[float]], target: float) -> float:
        ours, stock, nanobind = (min(batch[side] for batch in batches) for side in range(3))
        theirs = "" if math.isnan(nanobind) else f"{nanobind:,.0f}"
        print(f"{name:32}{ours:15,.0f}{stock:15,.0f}{theirs:>10}{ours / stock:8.2f}{target:8.2f}")
        if ours / stock > target or ("NumPy" in name and ours > nanobind):
            missed.append(name)
        return ours / stock

    pipe = subprocess.PIPE
    commands = ([sys.executable, __file__, "--serve", side, folder] for side in SIDES)
    servers = [subprocess.Popen(it, stdin=pipe, stdout=pipe, text=True) for it in commands]
    print(f"{'ns a call':32}{'tenon':>15}{'stock':>15}{'nanobind':>10}{'ratio':>8}{'target':>8}")
    rounds = [{row: [ask(it, row) for it in servers] for row in rows} for _ in range(BATCHES)]
    ratios = {row: show(row, [one[row] for one in rounds], ROWS[row].target) for row in rows}
    overall = geometric_mean([ratios[row] for row in rows if prefix or row in OVERALL_ROWS])
    for row in rows:
        if row in GPU_ROWS:
            print(f"{row:32}{ask(servers[0], f'calls {row}'):15.2f} driver calls a call")
    growth = 0 if prefix else ask(servers[0], "memory")
    for server in servers:
        server.communicate()
    if not prefix:
        starts = [[start(side, folder) for side in SIDES[:2]] + [math.nan] for _ in range(3)]
        show("start", starts, START_TARGET)
        print(f"resident memory grew by {growth:,.0f} bytes over {CALLS:,} calls")
        if overall > OVERALL_TARGET:
            missed.append("overall")
        if growth > MOST_GROWTH:
            missed.append("memory")
    print(f"calls take {overall:.2f} of stock's time; missed: {', '.join(missed) or 'nothing'}")
    return 1 if missed else 0


if __name__ == "__main__":
    if sys.argv[1] == "--serve":
        serve(*sys.argv[2:])
    else:
        sys.exit(main(*sys.argv[1:]))

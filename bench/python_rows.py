"""`python_rows.py ROW` prints the nanoseconds that a row takes on whichever library tvm_ffi loads.

With no argument it lists the rows. Each imports what it needs itself, since importing is a row.
"""

import importlib
import os
import sys
import time
import timeit
from collections.abc import Callable
from typing import Any


def best(operation: Callable[[], object], count: int) -> float:
    return min(timeit.repeat(operation, timer=time.process_time_ns, number=count, repeat=7)) / count


def global_function(name: str) -> Any:
    return importlib.import_module("tvm_ffi").get_global_func(name)


def call_3_arrays() -> float:
    function = global_function("testing.nop")
    x, y, z = (importlib.import_module("numpy").ones((8, 64), "float32") for _ in range(3))
    return best(lambda: function(x, y, z), 20_000)


def callback() -> float:
    apply = global_function("testing.apply")

    def add_one(number: int) -> int:
        return number + 1

    assert apply(add_one, 1) == 2
    return best(lambda: apply(add_one, 1), 20_000)


def caught_exception() -> float:
    fail = global_function("testing.test_raise_error")

    def catch() -> bool:
        try:
            fail("ValueError", "x must be float32")
        except ValueError:
            return True
        return False

    assert catch()
    return best(catch, 100)


def import_tvm_ffi() -> float:
    start = time.process_time_ns()
    importlib.import_module("tvm_ffi")
    return time.process_time_ns() - start


def tvm_compile_model() -> float:
    """Lowers a small multi-layer perceptron from Relax to LLVM."""
    sys.path.append(os.environ["APACHE_TVM"])
    tvm = importlib.import_module("tvm")
    relax = importlib.import_module("tvm.relax")
    nn = importlib.import_module("tvm.relax.frontend.nn")

    def forward(self: Any, x: Any) -> Any:
        for layer in self.layers:
            x = nn.op.relu(layer(x))
        return nn.op.softmax(x)

    def compile_model() -> None:
        model = type("Model", (nn.Module,), {"forward": forward})()
        model.layers = nn.ModuleList([nn.Linear(32 + 8 * i, 40 + 8 * i) for i in range(6)])
        module, _ = model.export_tvm({"forward": {"x": nn.spec.Tensor((4, 32), "float32")}})
        tvm.compile(relax.get_pipeline("zero")(module), target="llvm")

    return min(timeit.repeat(compile_model, timer=time.process_time_ns, number=1, repeat=3))


ROWS = [call_3_arrays, callback, caught_exception, import_tvm_ffi, tvm_compile_model]

if __name__ == "__main__":
    by_name = {row.__name__: row for row in ROWS}
    if len(sys.argv) > 1:
        print(by_name[sys.argv[1]]())
    else:
        print("\n".join(by_name))

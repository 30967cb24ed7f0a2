"""Times a kernel as an operator: `tenon.op` beside the framework's own recipe on the same kernel.

A figure is nanoseconds of wall time a call on 16 floats, the best of 15 alternating batches. Each
row allocates its result, but for the last. Exits with 1 if a target is missed.
"""

import sys
import timeit
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
import tenon
import torch

SOURCE = """
#include <tenon/tenon.h>
TENON_KERNEL(twice) {
  DLTensor *x = TenonAnyGetTensor(&args[0]), *y = TenonAnyGetTensor(&args[1]);
  float *from = (float *)TenonDLTensorData(x), *to = (float *)TenonDLTensorData(y);
  for (int64_t i = 0, n = TenonDLTensorCount(x); i < n; ++i) to[i] = 2 * from[i];
  return 0;
}
"""
# Calls in a jitted function, so that JAX's own dispatch counts little.
CHAIN = 20
CALLS_A_BATCH = 2000

Step = Callable[..., Any]


class Row(NamedTuple):
    name: str
    ours: Step
    peer: Step
    args: list[Any]
    target: float
    """The most that ours may take, as a fraction of the peer's time."""
    calls: int = 1


plain = tenon.load_source(SOURCE).twice
declared = tenon.declare(plain, "x: float32[...], out y: float32[...]")
operator = tenon.op(declared, backward=lambda dy, x: 2 * dy)


def in_torch(x: torch.Tensor) -> torch.Tensor:
    y = torch.empty_like(x)
    plain(x, y)
    return y


def on_the_host(x: Any) -> Any:
    y = np.empty(x.shape, x.dtype)
    plain(np.asarray(x), y)
    return y


def by_callback(x: Any) -> Any:
    return jax.pure_callback(on_the_host, jax.ShapeDtypeStruct(x.shape, x.dtype), x)


def jitted(step: Step) -> Step:
    def chain(x: Any) -> Any:
        for _ in range(CHAIN):
            x = step(x)
        return x

    compiled = jax.jit(chain)
    return lambda x: compiled(x).block_until_ready()


def measure(row: Row) -> tuple[float, float]:
    ours, theirs = row.ours(*row.args), row.peer(*row.args)
    assert ours is None or ours.tolist() == theirs.tolist()
    count = CALLS_A_BATCH // row.calls
    statement = "f(x)" if len(row.args) == 1 else "f(x, y)"
    names = dict(zip("xy", row.args, strict=False))
    timers = [timeit.Timer(statement, globals=names | {"f": f}) for f in (row.ours, row.peer)]
    batches = [[timer.timeit(count) for timer in timers] for _ in range(15)]
    our_best, their_best = (min(side) / CALLS_A_BATCH * 1e9 for side in zip(*batches, strict=True))
    return our_best, their_best


custom_op = torch.library.custom_op("yardstick::twice", in_torch, mutates_args=())
custom_op.register_autograd(lambda context, dy: 2 * dy)
tracked = torch.ones(16, requires_grad=True)
in_jax = jitted(operator), jitted(by_callback)
ROWS = [
    Row("PyTorch, beside custom_op", operator, custom_op, [torch.ones(16)], 0.25),
    Row("the same, needing gradients", operator, custom_op, [tracked], 0.6),
    Row("jax.jit, beside pure_callback", *in_jax, [jax.numpy.ones(16)], 0.1, CHAIN),
    Row("declared, beside undeclared", declared, plain, list(np.ones((2, 16), "float32")), 1.35),
]

missed = []
print(f"{'ns a call':32}{'tenon':>10}{'peer':>10}{'ratio':>8}{'target':>8}")
for row in ROWS:
    mine, theirs = measure(row)
    print(f"{row.name:32}{mine:10,.0f}{theirs:10,.0f}{mine / theirs:8.2f}{row.target:8.2f}")
    if mine / theirs > row.target:
        missed.append(row.name)
print(f"missed: {'; '.join(missed) or 'nothing'}")
sys.exit(bool(missed))

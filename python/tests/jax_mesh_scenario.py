"""An operator on a mesh, which needs JAX to start with several devices."""

import sys

import jax
import numpy as np
import tenon
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

X = np.arange(1, 9, dtype="float32").reshape(4, 2)
W = np.array([2, 3], "float32")
MESH = jax.make_mesh((2, 2), ("rows", "columns"), (AxisType.Auto,) * 2)
EXPLICIT_MESH = jax.make_mesh((4,), ("rows",), (AxisType.Explicit,))


def gradients(f, x=X):
    return jax.grad(lambda x, w: (f(x, w) ** 2).sum(), (0, 1))(x, W)


def sharded(f, w_spec):
    both = P("rows", "columns")
    return jax.shard_map(f, mesh=MESH, in_specs=(both, w_spec), out_specs=both)


def result_meets_a_replicated_array(f):
    layer = sharded(lambda x, w: f(x, x[0]) * w[0], P())
    return gradients(jax.jit(layer))


def inputs_vary_along_different_axes(f):
    return gradients(sharded(f, P("columns")))


def result_is_carried(f):
    def twice(x, w):
        return jax.lax.scan(lambda carry, _: (f(carry, w), None), x, length=2)[0]

    return gradients(jax.jit(sharded(twice, P("columns"))))


def mesh_is_explicit(f):
    x = jax.device_put(X, NamedSharding(EXPLICIT_MESH, P("rows")))
    with jax.set_mesh(EXPLICIT_MESH):
        return jax.jit(lambda x: gradients(f, x))(x)


def backward(dy, x, w, b, gain):
    return dy * w, (dy * x).sum(0)


affine = tenon.op(tenon.load_module(sys.argv[1]).affine, backward)
for case in (
    result_meets_a_replicated_array,
    inputs_vary_along_different_axes,
    result_is_carried,
    mesh_is_explicit,
):
    for ours, theirs in zip(case(affine), case(jax.numpy.multiply), strict=True):
        np.testing.assert_allclose(ours, theirs, err_msg=case.__name__)
print("equal")

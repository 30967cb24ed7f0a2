"""`tenon.op` in JAX, beside the same arithmetic in JAX's own operators."""

import sys
from pathlib import Path

import numpy as np
import pytest
import tenon

jax = pytest.importorskip("jax", reason="JAX is not installed")
pytest.importorskip("jax_tvm_ffi", reason="jax-tvm-ffi is not installed")
jnp = jax.numpy
X, W = np.arange(1, 7, dtype="float32").reshape(3, 2), np.array([2, 3], "float32")


def test_jit_grad_and_vmap(declared, affine, root):
    def gradients(f):
        return jax.jit(jax.grad(lambda *args: (f(*args) ** 2).sum(), (0, 1, 2)))(X, W, W)

    ours = gradients(lambda x, w, b: root(affine(affine(x, w), w, b, gain=2)))
    jax.tree.map(
        np.testing.assert_allclose,
        ours,
        gradients(lambda x, w, b: jnp.sqrt(2 * x * w * w + b)),
        (1e-5,) * 3,
    )
    shares = jax.vmap(tenon.op(declared.shares))
    np.testing.assert_allclose(shares(jnp.asarray(X)), X / X.sum(1, keepdims=True))
    per_sample = jax.vmap(jax.grad(lambda w, x: affine(x, w).sum()), (None, 0))
    assert per_sample(W, X).tolist() == X.tolist()


def test_eager_calls_give_jaxs_arrays(declared, affine):
    y = affine(jnp.ones(2, "bfloat16"), W.astype(jnp.bfloat16))
    assert isinstance(y, jax.Array) and (y.dtype, y.tolist()) == ("bfloat16", [2, 3])
    top = tenon.op(declared.top, lambda dy, x, *_: jnp.full_like(x, dy.sum()))
    assert [it.tolist() for it in top(jnp.asarray(W), 1, "smallest")] == [[2], [0]]
    assert jax.grad(lambda x: top(x, 2)[0].sum())(W).tolist() == [2, 2]


def test_inout_values_are_returned(declared):
    accumulate, total = tenon.op(declared.accumulate), jnp.ones(2)
    for f in (accumulate, jax.jit(accumulate)):
        assert [it.tolist() for it in (*f(total, W), total)] == [[3, 4], [1, 1], [1, 1]]
    with pytest.raises(RuntimeError, match="x is written in place"):
        jax.grad(lambda x: tenon.op(declared.scale, lambda *_: ())(x).sum())(total)
    with pytest.raises(RuntimeError, match="total is written in place"):
        jax.grad(lambda x: tenon.op(declared.accumulate, lambda dy, *_: dy)(total, x)[0].sum())(W)


def test_what_cannot_work_is_named(declared, affine, monkeypatch):
    x = jnp.asarray(X)
    with pytest.raises(RuntimeError, match="shares has no gradient"):
        jax.grad(lambda x: tenon.op(declared.shares)(x).sum())(x)
    with pytest.raises(TypeError, match="affine: gain is traced, and jax-tvm-ffi"):
        jax.jit(lambda gain: affine(x, W, gain=gain))(2.0)
    with pytest.raises(TypeError, match="no kernel takes x: int32, w: float32 on cpu"):
        affine(x.astype("int32"), W)
    with pytest.raises(ValueError, match="top: k is a size, and must be 0 or more, not -1"):
        tenon.op(declared.top)(x[0], -1)
    with pytest.raises(Exception, match=r"affine: w must have shape \[n\] with n = 2"):
        affine(x, W[:1]).block_until_ready()
    monkeypatch.setattr("tenon._op.xla._accelerator", lambda: "rocm")
    with pytest.raises(NotImplementedError, match="only the CPU and CUDA, not rocm"):
        tenon.op(declared.root)(x)
    monkeypatch.setitem(sys.modules, "jax_tvm_ffi", None)
    with pytest.raises(ImportError, match=r"tenon-ffi\[jax\]"):
        tenon.op(declared.root)(x)


def test_the_cpus_kernel_runs_where_there_is_one_for_cuda_too(declared, monkeypatch):
    monkeypatch.setattr("tenon._op.xla._accelerator", lambda: "cuda")
    for_cuda = tenon.declare(declared.shares, "cuda: x: float32[...], out y: float32[...]")
    assert tenon.op([for_cuda, declared.root])(jnp.array([4.0, 9.0])).tolist() == [2, 3]


def test_gradients_on_a_mesh_equal_jaxs_own(run, declared_library):
    scenario = Path(__file__).with_name("jax_mesh_scenario.py")
    flags = "--xla_force_host_platform_device_count=4"
    output = run("python", scenario, declared_library, XLA_FLAGS=flags, JAX_PLATFORMS="cpu")
    assert output == "equal\n"

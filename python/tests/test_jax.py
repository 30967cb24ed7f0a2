"""JAX, and the NumPy dtypes of its ml_dtypes."""

import numpy as np
import pytest
import tenon

jax = pytest.importorskip("jax", reason="JAX is not installed")
ml_dtypes = pytest.importorskip("ml_dtypes")
jnp = jax.numpy

FLOAT8 = ["e3m4", "e4m3", "e5m2", "e4m3fn", "e4m3fnuz", "e5m2fnuz", "e4m3b11fnuz"]
SMALL_FLOATS = ["bfloat16", *(f"float8_{name}" for name in FLOAT8)]


def test_an_array_is_never_written(kernels, stream):
    x, y = jnp.ones(2), np.zeros(2, "float32")
    kernels.add(x, y)
    assert y.tolist() == [1, 1] and not np.from_dlpack(tenon.from_dlpack(x)).flags.writeable
    stream.call_staged(kernels.add, y, x)
    with pytest.raises(ValueError, match="read-only"):
        stream.fill(x, 5)
    assert x.tolist() == [1, 1]


def test_it_takes_our_tensors_and_we_its_dtypes_and_devices(kernels):
    tensor = tenon.empty(2, jnp.bfloat16, jax.devices("cpu")[0])
    tenon.Stream("cpu").fill(tensor, 1.5)
    assert jnp.from_dlpack(tensor).tolist() == [1.5, 1.5]
    assert kernels.echo(jnp.float32) == "float32"
    assert kernels.echo(jnp.ones(1).device) == tensor.device


def test_a_tracer_is_refused(kernels):
    with pytest.raises(TypeError, match="argument #0: .*Tracer"):
        jax.jit(kernels.echo)(1.0)


@pytest.mark.parametrize("name", [*SMALL_FLOATS, "float8_e8m0fnu"])
def test_ml_dtypes_arrays_scalars_and_dtypes_pass(kernels, name):
    x = np.array([1, 2, 4], getattr(ml_dtypes, name))[::-2]
    for tensor in (kernels.echo(x), tenon.from_dlpack(x)):
        assert tensor.dtype == kernels.echo(x.dtype) == name and tensor.data_ptr() == x.ctypes.data
        assert np.asarray(tensor).dtype == x.dtype and np.asarray(tensor).tolist() == [4, 1]
    assert kernels.as_float(x[0]) == 4


def test_dtypes_that_numpy_pads_are_refused_as_arrays_only(kernels):
    assert kernels.as_int(ml_dtypes.int4(-3)) == -3 and kernels.echo(ml_dtypes.int4) == "int4"
    with pytest.raises(TypeError, match="packs them"):
        kernels.echo(np.zeros(2, ml_dtypes.int4))


@pytest.mark.parametrize("name", SMALL_FLOATS)
def test_a_fill_rounds_as_ml_dtypes_does(name):
    dtype, stream = np.dtype(getattr(ml_dtypes, name)), tenon.Stream("cpu")
    codes = np.arange(1 << 8 * dtype.itemsize, dtype=f"u{dtype.itemsize}")
    with np.errstate(invalid="ignore"):
        numbers = codes.view(dtype).astype("float64")
    numbers = np.sort(numbers[np.isfinite(numbers)])
    ties = (numbers[1:] + numbers[:-1]) / 2
    x, step = np.zeros(1, dtype), 1 if dtype.itemsize == 1 else 97
    for number in [*numbers[::step], *ties[::step], *(ties[::step] * 0.999), -0.0, -1e-60]:
        stream.fill(x, number)
        assert x.tobytes() == np.array(number).astype(dtype).tobytes(), number
    stream.fill(x, np.nan)
    assert np.isnan(x[0])
    with pytest.raises(OverflowError, match=name):
        stream.fill(x, numbers[-1] * 2)

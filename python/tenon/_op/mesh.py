"""Gives a custom call's arrays the types that JAX needs on a mesh of devices.

JAX types a custom call's results as the same on every device, whatever its operands are.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax


def varying_axes(arrays: Sequence[Any]) -> frozenset[Any]:
    """The axes of a `shard_map` along which any of the arrays differs between devices."""
    axes: frozenset[Any] = frozenset()
    for array in arrays:
        if array is not None:
            axes |= _axes_of(array)
    return axes


def _axes_of(array: Any) -> frozenset[Any]:
    abstract = jax.typeof(array)
    if hasattr(abstract, "manual_axis_type"):
        return frozenset(abstract.manual_axis_type.varying)
    return frozenset(abstract.vma)  # Before JAX 0.10.


def vary(array: Any, axes: frozenset[Any]) -> Any:
    """The array, typed as varying along `axes`. Its gradient is summed along the new ones."""
    if array is None:
        return None
    missing = tuple(sorted(axes - _axes_of(array), key=str))
    if not missing:
        return array
    return jax.lax.pcast(array, missing, to="varying")


def gather(array: Any) -> Any:
    """The array, whole on each device of an explicit mesh, since XLA cannot split a kernel."""
    if array is None:
        return None
    sharding = jax.typeof(array).sharding
    if all(axis is None for axis in sharding.spec):
        return array
    whole = jax.sharding.NamedSharding(sharding.mesh, jax.sharding.PartitionSpec())
    return jax.sharding.reshard(array, whole)

"""An operator in JAX: a custom call through XLA's FFI, whose handler is jax-tvm-ffi's."""

from __future__ import annotations

import functools
import importlib
import itertools
import operator
import sys
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy

from .. import _globals
from .._function import make_function
from .._parameters import Parameter
from .definition import ArrayType, Definition, Kernel, is_floating
from .eager import Arguments

# For each kind of scalar: how Python's is made, and how an attribute of a custom call is.
_SCALARS: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "int": (operator.index, numpy.int64),
    "float": (lambda value: value.__float__(), numpy.float64),
    "bool": (lambda value: {0: False, 1: True}[operator.index(value + 0)], numpy.bool_),
    "str": (str.__str__, str),
}
_target_numbers = itertools.count()


def _bridge() -> Any:
    try:
        return importlib.import_module("jax_tvm_ffi")
    except ModuleNotFoundError as error:
        remedy = "install 'tenon-ffi[jax]'"
        if sys.version_info < (3, 11):
            remedy = "it needs Python 3.11 or later"
        raise ImportError(f"an operator reaches JAX through jax-tvm-ffi: {remedy}") from error


def _accelerator() -> str | None:
    """The kind of JAX's default device, as a signature names it, unless that is the CPU."""
    device = jax.devices()[0]
    if device.platform == "gpu":
        return "rocm" if "rocm" in device.client.platform_version.lower() else "cuda"
    return None if device.platform == "cpu" else str(device.platform)


def _merge(arrays: Sequence[Any], constants: Sequence[Any]) -> list[Any]:
    pairs = zip(arrays, constants, strict=True)
    return [constant if array is None else array for array, constant in pairs]


class JaxOperator:
    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        self._register_target = _bridge().register_ffi_target
        self._target = functools.cache(self._new_target)
        self._jitted = functools.lru_cache(256)(self._new_jitted)

    def call(self, args: Arguments) -> Any:
        pairs = list(zip(self._definition.inputs, args, strict=True))
        arrays = [self._array(it, arg) if it.kind == "tensor" else None for it, arg in pairs]
        constants = tuple(
            None if it.kind == "tensor" else self._scalar(it, arg) for it, arg in pairs
        )
        results = self._jitted(constants, repr(constants))(arrays)
        return results if len(results) > 1 else results[0] if results else None

    def _array(self, parameter: Parameter, value: Any) -> Any:
        if isinstance(value, (jax.Array, numpy.ndarray, numpy.generic)) or value is None:
            return value
        if hasattr(value, "__dlpack__"):
            return jax.numpy.from_dlpack(value)
        raise self._wrong_type(parameter, f"a tensor, {parameter.type}", value)

    def _scalar(self, parameter: Parameter, value: Any) -> Any:
        if value is None and parameter.default is None:
            return None
        if isinstance(value, jax.core.Tracer):
            raise TypeError(
                f"{self._definition.name}: {parameter.name} is traced, and jax-tvm-ffi passes only "
                "constant scalars: make it a static argument, or declare it as a tensor with `[]`"
            )
        try:
            return _SCALARS[parameter.kind][0](value)
        except (AttributeError, KeyError, TypeError):
            raise self._wrong_type(parameter, parameter.kind, value) from None

    def _wrong_type(self, parameter: Parameter, wanted: str, value: Any) -> TypeError:
        given = type(value).__name__
        return TypeError(f"{self._definition.name}: {parameter.name} must be {wanted}, not {given}")

    def _new_jitted(self, constants: Arguments, _spelling: str) -> Any:
        """A function of a list of arrays. The spelling keeps 0.0 and -0.0 apart in the cache."""
        definition = self._definition
        first = definition.kernels[0]
        accesses = [it.access for it in first.parameters if it.access in ("out", "inout")]

        def among(results: Sequence[Any], wanted: str) -> list[Any]:
            return [it for it, access in zip(results, accesses, strict=True) if access == wanted]

        def primal(arrays: list[Any]) -> tuple[Any, ...]:
            return self._on_any_platform(arrays, constants)

        def forward(arrays: list[Any]) -> tuple[Any, Any]:
            for position in definition.inout_positions:
                if arrays[position] is not None and is_floating(arrays[position].dtype.name):
                    raise definition.inout_has_no_gradient(position)
            if definition.backward is None:
                raise definition.no_backward()
            results = differentiable(arrays)
            # As in PyTorch, `backward` sees what was written in place.
            saved = list(arrays)
            for position, value in zip(
                definition.inout_positions, among(results, "inout"), strict=True
            ):
                saved[position] = value
            return results, (saved, among(results, "out") if definition.save_outputs else [])

        def backward(saved: Any, cotangents: Sequence[Any]) -> tuple[list[Any]]:
            arrays, outputs = saved
            floating = [it for it in among(cotangents, "out") if it.dtype != jax.dtypes.float0]
            dtypes = [None if array is None else array.dtype.name for array in arrays]
            return (definition.gradients(floating, _merge(arrays, constants), outputs, dtypes),)

        differentiable = jax.custom_vjp(primal)
        differentiable.defvjp(forward, backward)

        def call(arrays: list[Any]) -> Any:
            return differentiable(arrays)

        call.__name__ = definition.name
        return jax.jit(call, inline=True)

    def _on_any_platform(self, arrays: list[Any], constants: Arguments) -> tuple[Any, ...]:
        """A trace does not know its device, so it has a branch for each that a kernel fits."""
        definition, accelerator = self._definition, _accelerator()
        types = [None if it is None else ArrayType(it.shape, it.dtype.name) for it in arrays]
        values = _merge(types, constants)
        branches = {}
        for platform in filter(None, (accelerator, "cpu")):
            kernel = next((it for it in definition.kernels if it.fits(platform, values)), None)
            if kernel is None:
                continue
            if platform not in ("cpu", "cuda"):
                raise NotImplementedError(
                    f"{definition.name}: jax-tvm-ffi serves only the CPU and CUDA, not {platform}"
                )
            if platform != "cpu" and any(parameter.host for parameter in kernel.parameters):
                raise NotImplementedError(f"{definition.name}: XLA passes a GPU no `host` tensors")
            branches[platform] = functools.partial(self._custom_call, kernel, platform, values)
        if not branches:
            raise definition.unfit(accelerator or "cpu", values)
        if len(branches) == 1:
            return next(iter(branches.values()))(arrays)
        return tuple(jax.lax.platform_dependent(arrays, **branches))

    def _custom_call(
        self, kernel: Kernel, platform: str, values: list[Any], arrays: list[Any]
    ) -> tuple[Any, ...]:
        """Its results are the allocated parameters and then the `inout` ones."""
        operands = [at for at, array in enumerate(arrays) if array is not None]
        inouts = [at for at in operands if at in self._definition.inout_positions]
        types = kernel.infer(values) + [values[at] for at in inouts]
        attributes = {
            f"a{at}": _SCALARS[parameter.kind][1](values[at])
            for at, parameter in enumerate(kernel.inputs)
            if parameter.kind != "tensor" and values[at] is not None
        }
        # The handler passes the operands, then the results, then the attributes.
        allocated = range(len(values), len(values) + len(kernel.allocated))
        passed = [*operands, *allocated, *inouts, *(int(name[1:]) for name in attributes)]
        slots = {position: slot for slot, position in enumerate(passed)}
        order = tuple(slots.get(position) for position in kernel.order())
        call = jax.ffi.ffi_call(
            self._target(kernel, platform, order, tuple(attributes)),
            [jax.ShapeDtypeStruct(shape, jax.numpy.dtype(dtype)) for shape, dtype in types],
            input_output_aliases={operands.index(at): slots[at] - len(operands) for at in inouts},
            # A signature does not say that a kernel keeps a batch's items apart.
            vmap_method="sequential",
        )
        results = call(*(arrays[at] for at in operands), **attributes)
        return tuple(
            None if slot is None else results[slot - len(operands)]
            for parameter, slot in zip(kernel.parameters, order, strict=True)
            if parameter.access in ("out", "inout")
        )

    def _new_target(
        self, kernel: Kernel, platform: str, order: tuple[int | None, ...], names: tuple[str, ...]
    ) -> str:
        target = f"tenon.{kernel.name}.{next(_target_numbers)}"
        function = make_function(_globals.FunctionReorder(kernel.function._value, order))
        self._register_target(
            target,
            function.__tvm_ffi_object__(),
            ["args", "rets", *(f"attrs.{name}" for name in names)],
            platform="cpu" if platform == "cpu" else "gpu",
            pass_owned_tensor=True,
        )
        return target

"""An operator in JAX: a custom call through XLA's FFI, whose handler is jax-tvm-ffi's."""

from __future__ import annotations

import functools
import importlib
import itertools
import operator
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy

from .. import _globals
from .._device import jax_platform
from .._function import make_function
from .._parameters import Parameter
from . import mesh
from .definition import ArrayType, Definition, Kernel, is_floating
from .eager import Arguments, as_results


class _Scalar(NamedTuple):
    read: Callable[[Any], Any]
    """Makes Python's value of an argument. It raises for one of another type, such as a str."""
    attribute: Callable[[Any], Any]
    """Makes a custom call's attribute of that."""


def _read_bool(value: Any) -> bool:
    # Adding 0 makes an int of NumPy's bool.
    return {0: False, 1: True}[operator.index(value + 0)]


_SCALARS = {
    "int": _Scalar(operator.index, numpy.int64),
    "float": _Scalar(lambda value: value.__float__(), numpy.float64),
    "bool": _Scalar(_read_bool, numpy.bool_),
    "str": _Scalar(str.__str__, str),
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
    platform = jax_platform(jax.devices()[0])
    return None if platform == "cpu" else platform


def _merge(arrays: Sequence[Any], constants: Sequence[Any]) -> list[Any]:
    """A call's arguments, from two lists that each have None in the other's positions."""
    pairs = zip(arrays, constants, strict=True)
    return [constant if array is None else array for array, constant in pairs]


def _with_gradients(
    definition: Definition, primal: Callable[[list[Any]], Any], constants: Arguments
) -> Any:
    """`primal` takes the arrays, and returns the `out` and `inout` values in the kernel's order."""
    parameters = definition.kernels[0].parameters
    accesses = [it.access for it in parameters if it.access in ("out", "inout")]
    differentiable = jax.custom_vjp(lambda arrays: primal(arrays))

    def select(results: Sequence[Any], wanted: str) -> list[Any]:
        return [it for it, access in zip(results, accesses, strict=True) if access == wanted]

    def forward(arrays: list[Any]) -> tuple[Any, Any]:
        for position in definition.inout_positions:
            if arrays[position] is not None and is_floating(arrays[position].dtype.name):
                raise definition.inout_has_no_gradient(position)
        if definition.backward is None:
            raise definition.no_backward()
        results = differentiable(arrays)
        # As in PyTorch, `backward` sees what was written in place.
        saved = list(arrays)
        written = select(results, "inout")
        for position, value in zip(definition.inout_positions, written, strict=True):
            saved[position] = value
        outputs = select(results, "out") if definition.save_outputs else []
        return results, (saved, outputs)

    def backward(residuals: Any, cotangents: Sequence[Any]) -> tuple[list[Any]]:
        arrays, outputs = residuals
        floating = [it for it in select(cotangents, "out") if it.dtype != jax.dtypes.float0]
        dtypes = [None if array is None else array.dtype.name for array in arrays]
        gradients = definition.gradients(floating, _merge(arrays, constants), outputs, dtypes)
        axes = mesh.varying_axes(arrays)
        return ([mesh.vary(gradient, axes) for gradient in gradients],)

    differentiable.defvjp(forward, backward)
    return differentiable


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
        return as_results(results)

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
            return _SCALARS[parameter.kind].read(value)
        except (AttributeError, KeyError, TypeError):
            raise self._wrong_type(parameter, parameter.kind, value) from None

    def _wrong_type(self, parameter: Parameter, wanted: str, value: Any) -> TypeError:
        given = type(value).__name__
        return TypeError(f"{self._definition.name}: {parameter.name} must be {wanted}, not {given}")

    def _new_jitted(self, constants: Arguments, _spelling: str) -> Any:
        """A function of a list of arrays. The spelling keeps 0.0 and -0.0 apart in the cache."""

        def primal(arrays: list[Any]) -> tuple[Any, ...]:
            results = self._on_any_platform(arrays, constants)
            axes = mesh.varying_axes(arrays)
            return tuple(mesh.vary(result, axes) for result in results)

        differentiable = _with_gradients(self._definition, primal, constants)

        def call(arrays: list[Any]) -> Any:
            # These casts are outside the custom gradient, so that JAX transposes them itself.
            gathered = list(map(mesh.gather, arrays))
            axes = mesh.varying_axes(gathered)
            return differentiable([mesh.vary(array, axes) for array in gathered])

        call.__name__ = self._definition.name
        return jax.jit(call, inline=True)

    def _on_any_platform(self, arrays: list[Any], constants: Arguments) -> tuple[Any, ...]:
        """A trace does not know its device, so it has a branch for each that a kernel fits."""
        definition = self._definition
        accelerator = _accelerator()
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
            raise definition.no_kernel_fits(accelerator or "cpu", values)
        if len(branches) == 1:
            (only,) = branches.values()
            return only(arrays)
        return tuple(jax.lax.platform_dependent(arrays, **branches))

    def _custom_call(
        self, kernel: Kernel, platform: str, values: list[Any], arrays: list[Any]
    ) -> tuple[Any, ...]:
        """Its results are the allocated parameters and then the `inout` ones."""
        operands = [at for at, array in enumerate(arrays) if array is not None]
        inouts = [at for at in operands if at in self._definition.inout_positions]
        types = kernel.infer(values) + [values[at] for at in inouts]
        scalars = [
            at
            for at, it in enumerate(kernel.inputs)
            if it.kind != "tensor" and values[at] is not None
        ]
        attributes = {
            f"a{at}": _SCALARS[kernel.inputs[at].kind].attribute(values[at]) for at in scalars
        }
        # The handler passes the operands, then the results, then the attributes.
        allocated = range(len(values), len(values) + len(kernel.allocated))
        passed = [*operands, *allocated, *inouts, *scalars]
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

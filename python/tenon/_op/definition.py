"""What an operator is in any framework: its kernels, its outputs' shapes and its gradients."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .._function import Function
from .._object import is_instance
from .._parameters import Formula, Parameter, bind, declaration_of

_LEADING = "..."


class ArrayType(NamedTuple):
    shape: tuple[Any, ...]
    """A tracer's sizes may be symbolic."""
    dtype: str


def is_floating(dtype: str) -> bool:
    return "float" in dtype or "complex" in dtype


def is_input(parameter: Parameter) -> bool:
    return parameter.access not in ("out", "scratch")


def _variables(parameter: Parameter) -> list[str]:
    """The names in a tensor's type that a call gives values to."""
    names = [axis.name for axis in parameter.axes if isinstance(axis, Formula)]
    if parameter.leading_axes:
        names.append(_LEADING)
    if parameter.dtype_variable and len(parameter.dtypes) != 1:
        names.append(f"dtype {parameter.dtype_variable}")
    return names


def _extent(axis: Formula | int | None, known: dict[str, Any]) -> Any:
    if not isinstance(axis, Formula):
        return axis
    extent = known[axis.name] * axis.times // axis.over + axis.plus
    # The kernel's own check then says which argument is wrong.
    return max(extent, 0) if isinstance(extent, int) else extent


class Kernel:
    """One declared function of an operator."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.name = function.__name__
        declaration = declaration_of(function._value)
        if declaration is None:
            raise TypeError(f"{self.name} has no signature: give it one with tenon.declare")
        self.text = declaration.text
        self.devices = declaration.devices
        self.parameters = declaration.parameters
        self.inputs = tuple(filter(is_input, self.parameters))
        self.allocated = tuple(it for it in self.parameters if not is_input(it))
        self._refuse_undetermined()

    def _refuse_undetermined(self) -> None:
        known: set[str] = set()
        for parameter in self.inputs:
            if parameter.kind == "any":
                raise ValueError(f"{self.name}: an operator needs the type of {parameter.name}")
            if parameter.default is not None:
                known.update([parameter.name] if parameter.kind == "int" else _variables(parameter))
        for parameter in self.allocated:
            unknown = [name for name in _variables(parameter) if name not in known]
            if None in parameter.axes:
                unknown.append("_")
            if not parameter.dtype_variable and len(parameter.dtypes) > 1:
                unknown.append("dtype")
            if unknown:
                what = f"{parameter.name}: {parameter.type}"
                raise ValueError(f"{self.name}: no input determines `{unknown[0]}` of {what}")

    def fits(self, device: str, values: Sequence[Any]) -> bool:
        """Whether it takes these dtypes on this kind of device."""
        return (not self.devices or device in self.devices) and self.takes_dtypes(values)

    def takes_dtypes(self, values: Sequence[Any]) -> bool:
        variables: dict[str, str] = {}
        for parameter, value in zip(self.inputs, values, strict=True):
            if not isinstance(value, ArrayType):
                continue
            if not parameter.takes(value.dtype):
                return False
            variable = parameter.dtype_variable
            if variable and variables.setdefault(variable, value.dtype) != value.dtype:
                return False
        return True

    def infer(self, values: Sequence[Any]) -> list[ArrayType]:
        """The types of its `allocated` parameters. `values` has an `ArrayType` for each tensor.

        The runtime checks the call, so this refuses only what it cannot go on from.
        """
        known: dict[str, Any] = {}
        for parameter, value in zip(self.inputs, values, strict=True):
            if value is None and parameter.default is None:
                continue
            if parameter.kind == "tensor":
                self._bind_variables(parameter, value, known)
            elif parameter.kind == "int":
                known.setdefault(parameter.name, self._as_int(parameter, value))
        types = []
        for parameter in self.allocated:
            leading = known[_LEADING] if parameter.leading_axes else ()
            shape = (*leading, *(_extent(axis, known) for axis in parameter.axes))
            dtype = known.get(f"dtype {parameter.dtype_variable}") or parameter.dtypes[0]
            types.append(ArrayType(shape, dtype))
        return types

    def _as_int(self, parameter: Parameter, value: Any) -> Any:
        if type(value).__name__ == "SymInt":
            return value
        subject = f"{self.name}: {parameter.name}"
        if not hasattr(value, "__index__"):
            raise TypeError(f"{subject} must be int, not {type(value).__name__}")
        number = value.__index__()
        # XLA does not run a kernel whose outputs are empty, so its own check would miss this.
        if number < 0 and any(parameter.name in _variables(it) for it in self.allocated):
            raise ValueError(f"{subject} is a size, and must be 0 or more, not {number}")
        return number

    def _bind_variables(self, parameter: Parameter, value: Any, known: dict[str, Any]) -> None:
        """Adds to `known` the sizes and the dtype that a tensor argument determines."""
        wanted = f"{self.name}: {parameter.name} must be a tensor, {parameter.type}"
        if is_instance(value, "numpy", "generic"):
            raise TypeError(f"{wanted}, not a NumPy scalar, which cannot be written")
        if not isinstance(value, ArrayType):
            raise TypeError(f"{wanted}, not {type(value).__name__}")
        leading = len(value.shape) - len(parameter.axes)
        if leading < 0 or (leading and not parameter.leading_axes):
            raise ValueError(f"{wanted}, not one of shape {list(value.shape)}")
        if parameter.leading_axes:
            known.setdefault(_LEADING, value.shape[:leading])
        if parameter.dtype_variable:
            known.setdefault(f"dtype {parameter.dtype_variable}", value.dtype)
        for axis, extent in zip(parameter.axes, value.shape[leading:], strict=True):
            if isinstance(axis, Formula):
                known.setdefault(axis.name, (extent - axis.plus) * axis.over // axis.times)

    def order(self) -> list[int]:
        """Where each parameter is, among its `inputs` followed by its `allocated` ones."""
        grouped = self.inputs + self.allocated
        return [grouped.index(parameter) for parameter in self.parameters]

    def interface(self) -> list[tuple[Any, ...]]:
        """What a caller sees of it, and so what an operator's kernels must share."""
        inputs = [(it.name, it.kind, it.access, it.default) for it in self.inputs]
        written = [(it.access,) for it in self.parameters if it.access in ("out", "inout")]
        return [*inputs, *written]


class Definition:
    """An operator's kernels, which share their inputs and outputs, and its `backward`."""

    def __init__(
        self,
        functions: Sequence[Function],
        backward: Callable[..., Any] | None,
        save_outputs: bool,
    ) -> None:
        if not functions:
            raise ValueError("an operator needs at least one function")
        self.kernels = [Kernel(function) for function in functions]
        first = self.kernels[0]
        for other in self.kernels[1:]:
            if other.interface() != first.interface():
                raise ValueError(
                    "an operator's functions must have the same inputs and outputs: "
                    f"{first.name}({first.text}) and {other.name}({other.text}) differ"
                )
        self.name = first.name
        self.inputs = first.inputs
        self.outputs = tuple(it for it in first.allocated if it.access == "out")
        self.tensor_positions = [at for at, it in enumerate(self.inputs) if it.kind == "tensor"]
        self.inout_positions = [at for at, it in enumerate(self.inputs) if it.access == "inout"]
        self.backward = backward
        self.save_outputs = save_outputs

    def with_defaults(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        return args if len(args) == len(self.inputs) else bind(self.name, self.inputs, args, {})

    def choose(self, device: str, values: Sequence[Any]) -> Kernel:
        """The first kernel that fits the dtypes and the kind of device."""
        for kernel in self.kernels:
            if kernel.fits(device, values):
                return kernel
        if len(self.kernels) == 1:
            # Its own check says which argument is wrong.
            return self.kernels[0]
        raise self.no_kernel_fits(device, values)

    def no_kernel_fits(self, device: str, values: Sequence[Any]) -> TypeError:
        pairs = zip(self.inputs, values, strict=True)
        given = [f"{it.name}: {value.dtype}" for it, value in pairs if isinstance(value, ArrayType)]
        offered = "".join(f"\n  {kernel.name}({kernel.text})" for kernel in self.kernels)
        return TypeError(f"{self.name}: no kernel takes {', '.join(given)} on {device}:{offered}")

    def gradients(
        self,
        output_gradients: Sequence[Any],
        args: Sequence[Any],
        outputs: Sequence[Any],
        dtypes: Sequence[str | None],
    ) -> list[Any]:
        """A gradient or None for each input. `dtypes` has None for a non-tensor argument."""
        if self.backward is None:
            raise self.no_backward()
        found = self.backward(*output_gradients, *args, *outputs)
        found = list(found) if isinstance(found, (tuple, list)) else [found]
        read = [at for at in self.tensor_positions if at not in self.inout_positions]
        given = [at for at in read if is_floating(dtypes[at] or "")]
        omitted = [at for at in read if dtypes[at] is None and _may_be_floating(self.inputs[at])]
        # A backward kernel gives an optional input's gradient whether or not there was one.
        positions = given if len(found) == len(given) else sorted(given + omitted)
        if len(found) != len(positions):
            names = ", ".join(self.inputs[at].name for at in positions)
            raise TypeError(
                f"{self.name}: `backward` must give {len(positions)} gradients ({names}), "
                f"not {len(found)}"
            )
        by_position = dict(zip(positions, found, strict=True))
        return [by_position[at] if at in given else None for at in range(len(self.inputs))]

    def no_backward(self) -> RuntimeError:
        return RuntimeError(f"{self.name} has no gradient: give tenon.op a `backward`")

    def inout_has_no_gradient(self, position: int) -> RuntimeError:
        name = self.inputs[position].name
        return RuntimeError(f"{self.name}: {name} is written in place, so no gradient can pass")


def _may_be_floating(parameter: Parameter) -> bool:
    return not parameter.dtypes or any(map(is_floating, parameter.dtypes))

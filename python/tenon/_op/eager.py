"""Runs an operator at once. What a call needs is planned once for each layout of its arguments."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from .. import _globals, _native, _order, _torch
from .._device import HOST, as_device, name_of
from .._import import as_operand, is_array
from .._layout import Layout, to_tensor
from .._native import DeviceId, Value
from .._parameters import Formula, Parameter, bit_mask
from .definition import ArrayType, Definition, Kernel
from .overlap import refuse_overlap

# Sizes that change at every call would otherwise fill memory.
_MOST_PLANS = 1024
# No element needs a larger alignment, in bytes.
_ELEMENT_ALIGNMENT = 16

Arguments = tuple[Any, ...]
Allocator = Callable[[Any], Any]
"""Makes an array, given the argument that its plan names as a model."""


class Allocation(NamedTuple):
    """How a plan makes one output."""

    allocate: Allocator
    model: int = 0
    """The position of the argument that `allocate` is given."""


class Framework(Protocol):
    """What an operator needs of a package of arrays."""

    def allocator(self, array: ArrayType, device: DeviceId, alignment: int | None) -> Allocator:
        """Makes contiguous arrays of that type. An `alignment` of None is the element's."""

    @property
    def allocate_like(self) -> Allocator | None:
        """A quicker allocator, for an array with the type and device of a contiguous model."""

    def copy(self, source: Any, target: Any) -> None:
        """Copies an array, for a call outside any block of a stream."""


Runner = Callable[[Arguments], Any]


def as_results(outputs: Sequence[Any]) -> Any:
    """What an operator returns: None, its one output, or a tuple of them."""
    if len(outputs) > 1:
        return tuple(outputs)
    return outputs[0] if outputs else None


def as_outputs(results: Any) -> tuple[Any, ...]:
    """The inverse of `as_results`."""
    if isinstance(results, tuple):
        return results
    return () if results is None else (results,)


def no_shortcut(args: Arguments) -> Any:
    return NotImplemented


class Route(NamedTuple):
    """How an operator runs the calls whose arguments have certain classes."""

    run: Runner
    shortcut: Runner = no_shortcut
    """A quicker way, which gives `NotImplemented` for a call that it does not take."""


class _Copying(NamedTuple):
    """The plan of a call with inputs whose layout the kernel does not take."""

    eager: Eager
    copies: dict[int, Allocator]
    """By the position of the input."""

    def run(self, args: Arguments) -> Any:
        return self.eager.run_on_copies(args, self.copies)


def device_kind(device: DeviceId) -> str:
    """The name that a signature has for its type, such as "cuda"."""
    return name_of(device).partition(":")[0]


def kernel_device(layout: Layout) -> DeviceId:
    """The device whose kernels use a tensor: the CPU for pinned memory, and a GPU for managed."""
    if layout.device.is_host_accessible and layout.device.type != _native.CUDA_MANAGED:
        return HOST
    return layout.device.driver


def _as_array(argument: Any) -> Any:
    """An argument may only stand for a tensor, as by `__tvm_ffi_object__`."""
    return argument if is_array(argument) else to_tensor(_native.convert(argument))


def copy_on_stream(stream: Value, source: Any, target: Any) -> None:
    """`stream` is the current one of its device."""
    device = _order.device_of(stream)
    source = _as_array(source)
    target = _as_array(target)
    _globals.StreamCopy(stream, as_operand(source, device), as_operand(target, device))
    _torch.torch_note_write(target)


def _suits(layout: Layout, parameter: Parameter) -> bool:
    """Whether a kernel takes a tensor with no copy."""
    if 0 in layout.shape:
        return True
    element_bytes = max(layout.element_bits // 8, 1)
    element_alignment = element_bytes & -element_bytes  # The largest power of two that divides it.
    if layout.address % (parameter.alignment or element_alignment):
        return False
    if parameter.layout == "rows":
        return not layout.strides or layout.strides[-1] == 1 or layout.shape[-1] == 1
    return parameter.layout == "strided" or layout.is_contiguous


def _tensor_layouts(definition: Definition, args: Arguments) -> dict[int, Layout]:
    """By position, for the tensor parameters that were given tensors."""
    layouts = {}
    for position in definition.tensor_positions:
        value = _native.convert(args[position])
        if value.type_index == _native.TENSOR:
            layouts[position] = Layout.of(value)
    return layouts


def _device_of_call(definition: Definition, layouts: dict[int, Layout]) -> DeviceId:
    for position, layout in layouts.items():
        if not definition.inputs[position].host:
            return kernel_device(layout)
    devices = definition.kernels[0].devices
    return HOST if not devices or "cpu" in devices else as_device(None)


class Eager:
    """Runs one operator on one framework's arrays."""

    def __init__(self, definition: Definition, framework: Framework) -> None:
        self._definition = definition
        self._framework = framework
        self._plans: dict[bytes, _native.Plan | _Copying] = {}
        parameters = [it for kernel in definition.kernels for it in kernel.parameters]
        sizes = {axis.name for it in parameters for axis in it.axes if isinstance(axis, Formula)}
        self._sizes = bit_mask(it.name in sizes for it in definition.inputs)
        self._alignment = max([_ELEMENT_ALIGNMENT, *(it.alignment or 1 for it in parameters)])

    def run(self, args: Arguments, otherwise: Callable[..., Any] | None = None) -> Any:
        """`otherwise` takes over if a kernel cannot be given an argument as it is."""
        try:
            key = _native.layout_key(args, self._sizes, self._alignment)
        except TypeError:
            if otherwise is None:
                raise
            return otherwise(*args)
        plan = self._plans.get(key)
        if plan is None:
            if len(self._plans) >= _MOST_PLANS:
                self._plans.clear()
            plan = self._plans[key] = self._plan(args)
        return plan.run(args)

    def shortcut(self, args: Arguments, guards: object = None) -> Runner:
        """The extension's way to run calls whose arguments have the classes of these."""
        classes = list(map(type, args))
        return _native.Shortcut(classes, self._plans, self._sizes, self._alignment, guards).run

    def run_on_copies(self, args: Arguments, copies: dict[int, Allocator]) -> Any:
        if self._definition.inout_positions:
            # A plan serves arguments at any addresses, so each call is checked.
            refuse_overlap(self._definition, _tensor_layouts(self._definition, args), copies)
        copied = list(args)
        for position, allocate in copies.items():
            copied[position] = allocate(args[position])
            self._copy(args[position], copied[position])
        results = self.run(tuple(copied))
        for position in copies:
            if position in self._definition.inout_positions:
                self._copy(copied[position], args[position])
        return results

    def _copy(self, source: Any, target: Any) -> None:
        """On the kernel's own stream, which may be capturing."""
        stream = _native.chosen_stream(kernel_device(Layout.of(target)))
        if stream is None:
            self._framework.copy(source, target)
        else:
            copy_on_stream(stream, source, target)

    def _plan(self, args: Arguments) -> _native.Plan | _Copying:
        layouts = _tensor_layouts(self._definition, args)
        values = list(args)
        for position, layout in layouts.items():
            values[position] = ArrayType(layout.shape, layout.dtype)
        device = _device_of_call(self._definition, layouts)
        kernel = self._definition.choose(device_kind(device), values)
        allocations = [
            self._allocation(parameter, array, HOST if parameter.host else device, layouts)
            for parameter, array in zip(kernel.allocated, kernel.infer(values), strict=True)
        ]
        if copies := self._copies(kernel, layouts):
            return _Copying(self, copies)
        numbered = enumerate(kernel.allocated, start=len(args))
        outputs = [position for position, parameter in numbered if parameter.access == "out"]
        # Autograd need not be told of a write to a new array.
        written = bit_mask(parameter.access == "inout" for parameter in kernel.parameters)
        return _native.Plan(kernel.function._value, written, allocations, kernel.order(), outputs)

    def _copies(self, kernel: Kernel, layouts: dict[int, Layout]) -> dict[int, Allocator]:
        copies = {}
        for position, layout in layouts.items():
            parameter = kernel.inputs[position]
            if not _suits(layout, parameter):
                array = ArrayType(layout.shape, layout.dtype)
                device = kernel_device(layout)
                copies[position] = self._framework.allocator(array, device, parameter.alignment)
        return copies

    def _allocation(
        self, parameter: Parameter, array: ArrayType, device: DeviceId, layouts: dict[int, Layout]
    ) -> Allocation:
        allocate_like = self._framework.allocate_like
        if allocate_like and not parameter.alignment:
            for position, layout in layouts.items():
                has_same_type = ArrayType(layout.shape, layout.dtype) == array
                if has_same_type and layout.device == device and layout.is_contiguous:
                    return Allocation(allocate_like, model=position)
        return Allocation(self._framework.allocator(array, device, parameter.alignment))

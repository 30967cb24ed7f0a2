"""Runs an operator at once. What a call needs is planned once for each layout of its arguments."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from .. import _globals, _native, _torch
from .._device import HOST, Place, as_place, name_of
from .._import import as_operand
from .._layout import Layout
from .._parameters import Formula, Parameter
from .definition import ArrayType, Definition, Kernel

# Sizes that change at every call would otherwise fill memory.
_MOST_PLANS = 1024
# Every element is aligned by this many bytes.
_ELEMENT_ALIGNMENT = 16

Arguments = tuple[Any, ...]
Allocator = Callable[[Any], Any]
"""Makes an array, given the argument that its plan names as a model."""


class Framework(Protocol):
    def allocator(self, kind: ArrayType, place: Place, alignment: int | None) -> Allocator:
        """Of contiguous arrays. An `alignment` of None is the element's."""

    @property
    def allocate_like(self) -> Allocator | None:
        """A quicker one, for an array with the type and device of a contiguous model."""

    def copy(self, source: Any, target: Any) -> None:
        """Where no stream of Tenon's has been chosen."""


Runner = Callable[[Arguments], Any]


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
    copies: list[tuple[int, Allocator]]

    def run(self, args: Arguments) -> Any:
        return self.eager.run_on_copies(args, self.copies)


def device_kind(place: Place) -> str:
    """As a signature names it."""
    return name_of(place).partition(":")[0]


def _is_contiguous(layout: Layout) -> bool:
    expected = 1
    for extent, stride in zip(layout.shape[::-1], (layout.strides or ())[::-1], strict=False):
        if stride != expected and extent != 1:
            return False
        expected *= extent
    return True


def _has_layout(layout: Layout, parameter: Parameter) -> bool:
    size = max(layout.element_bits // 8, 1)
    if layout.address % (parameter.alignment or size & -size):
        return False
    if parameter.layout == "rows":
        return not layout.strides or layout.strides[-1] == 1 or layout.shape[-1] == 1
    return parameter.layout == "strided" or _is_contiguous(layout)


def _layout_of(value: Any) -> Layout | None:
    tensor = _native.convert(value)
    return Layout.of(tensor) if tensor.type_index == _native.TENSOR else None


def _device_of(layout: Layout) -> Place:
    """The device whose kernels use a tensor: the CPU for pinned memory, and a GPU for managed."""
    kind, index = layout.place
    if kind != _native.CUDA_MANAGED and _native.is_host_accessible(kind):
        return HOST
    return _native.driver_of(kind), index


def _place_of_call(definition: Definition, layouts: dict[int, Layout]) -> Place:
    """The device that the kernel runs on."""
    for position, layout in layouts.items():
        if not definition.inputs[position].host:
            return _device_of(layout)
    devices = definition.kernels[0].devices
    return HOST if not devices or "cpu" in devices else as_place(None)


class Eager:
    def __init__(self, definition: Definition, framework: Framework) -> None:
        self._definition = definition
        self._framework = framework
        self._plans: dict[bytes, _native.Plan | _Copying] = {}
        parameters = [it for kernel in definition.kernels for it in kernel.parameters]
        sizes = {axis.name for it in parameters for axis in it.axes if isinstance(axis, Formula)}
        self._sizes = sum((it.name in sizes) << at for at, it in enumerate(definition.inputs))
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
        """For arguments with the classes of these. The extension describes `guards`."""
        classes = list(map(type, args))
        return _native.Shortcut(classes, self._plans, self._sizes, self._alignment, guards).run

    def run_on_copies(self, args: Arguments, copies: list[tuple[int, Allocator]]) -> Any:
        copied = list(args)
        for position, allocate in copies:
            copied[position] = allocate(args[position])
            self._copy(args[position], copied[position])
        results = self.run(tuple(copied))
        for position, _ in copies:
            if position in self._definition.inout_positions:
                self._copy(copied[position], args[position])
        return results

    def _copy(self, source: Any, target: Any) -> None:
        """On the kernel's own stream, which may be capturing."""
        place = _device_of(Layout.of(_native.convert(target)))
        stream = _native.chosen_stream(*place)
        if stream is None:
            self._framework.copy(source, target)
            return
        _globals.StreamCopy(stream, as_operand(source, place), as_operand(target, place))
        _torch.note_writes([target])

    def _plan(self, args: Arguments) -> _native.Plan | _Copying:
        definition = self._definition
        found = {position: _layout_of(args[position]) for position in definition.tensor_positions}
        layouts = {position: layout for position, layout in found.items() if layout}
        values = list(args)
        for position, layout in layouts.items():
            values[position] = ArrayType(layout.shape, layout.dtype)
        place = _place_of_call(definition, layouts)
        kernel = definition.choose(device_kind(place), values)
        allocations = [
            self._allocation(parameter, kind, HOST if parameter.host else place, layouts)
            for parameter, kind in zip(kernel.allocated, kernel.infer(values), strict=True)
        ]
        if copies := self._copies(kernel, layouts):
            return _Copying(self, copies)
        outputs = [at for at, it in enumerate(kernel.allocated, len(args)) if it.access == "out"]
        # Autograd need not be told of a write to a new array.
        written = sum((it.access == "inout") << at for at, it in enumerate(kernel.parameters))
        return _native.Plan(kernel.function._value, written, allocations, kernel.order(), outputs)

    def _copies(self, kernel: Kernel, layouts: dict[int, Layout]) -> list[tuple[int, Allocator]]:
        copies = []
        for position, layout in layouts.items():
            parameter = kernel.inputs[position]
            if 0 not in layout.shape and not _has_layout(layout, parameter):
                kind = ArrayType(layout.shape, layout.dtype)
                allocate = self._framework.allocator(kind, _device_of(layout), parameter.alignment)
                copies.append((position, allocate))
        return copies

    def _allocation(
        self, parameter: Parameter, kind: ArrayType, place: Place, layouts: dict[int, Layout]
    ) -> tuple[Allocator, int]:
        allocate_like = self._framework.allocate_like
        if allocate_like and not parameter.alignment:
            for position, layout in layouts.items():
                is_alike = (layout.shape, layout.dtype) == kind and layout.place == place
                if is_alike and _is_contiguous(layout):
                    return allocate_like, position
        return self._framework.allocator(kind, place, parameter.alignment), 0

"""Runs an operator at once. What a call needs is planned once for each layout of its arguments."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from .. import _native
from .._device import HOST, Place, as_place, name_of
from .._function import Function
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

    def copy(self, source: Any, target: Any) -> None: ...


class _Plan(NamedTuple):
    function: Function
    copies: list[tuple[int, Allocator]]
    """The positions of the inputs whose layout the kernel does not take."""
    allocations: list[tuple[int, Allocator]]
    """Each with the position of its model. The new arrays follow the arguments."""
    arrange: Callable[[Arguments], Arguments]
    results: Callable[[Arguments], Any]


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


def _picker(positions: Sequence[int]) -> Callable[[Arguments], Any]:
    """Gives None, the one item, or a tuple of them."""
    return operator.itemgetter(*positions) if positions else lambda _: None


class Eager:
    def __init__(self, definition: Definition, framework: Framework) -> None:
        self._definition = definition
        self._framework = framework
        self._plans: dict[bytes, _Plan] = {}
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
        plan = self._plans.get(key) or self._plan(key, args)
        function, copies, allocations, arrange, results = plan
        if copies:
            return self._run_on_copies(args, copies)
        for model, allocate in allocations:
            args += (allocate(args[model] if args else None),)
        function(*arrange(args))
        return results(args)

    def _run_on_copies(self, args: Arguments, copies: list[tuple[int, Allocator]]) -> Any:
        copied = list(args)
        for position, allocate in copies:
            copied[position] = allocate(args[position])
            self._framework.copy(args[position], copied[position])
        results = self.run(tuple(copied))
        for position, _ in copies:
            if position in self._definition.inout_positions:
                self._framework.copy(copied[position], args[position])
        return results

    def _plan(self, key: bytes, args: Arguments) -> _Plan:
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
        order = kernel.order()
        outputs = [at for at, it in enumerate(kernel.allocated, len(args)) if it.access == "out"]
        plan = _Plan(
            function=_without_fresh_writes(kernel),
            copies=self._copies(kernel, layouts),
            allocations=allocations,
            arrange=tuple if order == sorted(order) else operator.itemgetter(*order),
            results=_picker(outputs),
        )
        if len(self._plans) >= _MOST_PLANS:
            self._plans.clear()
        self._plans[key] = plan
        return plan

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
    ) -> tuple[int, Allocator]:
        allocate_like = self._framework.allocate_like
        if allocate_like and not parameter.alignment:
            for position, layout in layouts.items():
                is_alike = (layout.shape, layout.dtype) == kind and layout.place == place
                if is_alike and _is_contiguous(layout):
                    return position, allocate_like
        return 0, self._framework.allocator(kind, place, parameter.alignment)


def _without_fresh_writes(kernel: Kernel) -> Function:
    """The same function, which tells autograd only of what it writes in place."""
    written = sum((it.access == "inout") << at for at, it in enumerate(kernel.parameters))
    twin = _native.Callable.__new__(Function)
    twin._bind(kernel.function._value, written)
    return twin

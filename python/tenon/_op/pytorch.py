"""An operator in PyTorch. A plain call goes straight to the kernel, and any other through the
dispatcher, where the operator has a kernel for each of autograd, autocast, vmap and tracing."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch._C import _any_requires_grad, _are_functorch_transforms_active
from torch.autograd import forward_ad

from .. import _native, _order
from .._device import Place, as_place
from .._dtype import framework_name
from .._layout import Layout
from .._parameters import REQUIRED, Parameter
from .._tensor import from_dlpack
from .._torch import torch_stream
from .definition import ArrayType, Definition, Kernel, is_floating
from .eager import Allocator, Arguments, Eager, Route, Runner, device_kind

_AUTOCAST_KEYS = {"cpu": "AutocastCPU", "cuda": "AutocastCUDA", "npu": "AutocastPrivateUse1"}
_SCHEMA_TYPES = {
    "tensor": "Tensor",
    "int": "SymInt",
    "float": "float",
    "bool": "bool",
    "str": "str",
}
_PLAIN_CLASSES = (torch.Tensor, torch.nn.Parameter)
# Each says whether something is on that must see the call.
_MODES = (
    torch._C._is_torch_function_mode_enabled,
    torch._C._len_torch_dispatch_stack,
    _are_functorch_transforms_active,
    torch._C._is_any_autocast_enabled,
    torch._C._is_tracing,
    lambda: forward_ad._current_level >= 0,
)


class _Guards(NamedTuple):
    modes: Sequence[Callable[[], object]]
    is_grad_enabled: Callable[[], bool]
    any_requires_grad: Callable[..., bool]
    record: Runner


def _is_foreign(value: Any) -> bool:
    return hasattr(value, "__dlpack__") and not torch.is_tensor(value)


def _follow_chosen_stream(place: Place) -> None:
    """PyTorch's stream waits for the outputs of a call on a stream of Tenon's."""
    if stream := _native.chosen_stream(*place):
        _order.precede_framework(stream, torch_stream(*place))


def _from_foreign(array: Any) -> Any:
    """PyTorch has no read-only tensors and no negative strides, so those are copied."""
    tensor = from_dlpack(array)
    layout = Layout.of(_native.convert(tensor))
    if layout.is_read_only or any(stride < 0 for stride in layout.strides or ()):
        return torch.from_dlpack(tensor.__dlpack__(copy=True))
    return torch.from_dlpack(tensor)


@functools.cache
def _dtype_name(dtype: Any) -> str:
    return framework_name(dtype) or ""


def _dtype_named(name: str) -> Any:
    dtype = getattr(torch, name.replace("x2", "_x2"), None)
    if not isinstance(dtype, torch.dtype):
        raise TypeError(f"PyTorch has no dtype {name}")
    return dtype


def _kind_of(device_type: str) -> str:
    """As a signature names it."""
    return {"npu": "ascend", "cuda": "rocm" if torch.version.hip else "cuda"}.get(
        device_type, device_type
    )


def _types_of(args: Arguments) -> list[Any]:
    return [
        ArrayType(tuple(arg.shape), _dtype_name(arg.dtype)) if torch.is_tensor(arg) else arg
        for arg in args
    ]


def _as_tuple(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else () if results is None else (results,)


def _as_results(outputs: Sequence[Any]) -> Any:
    return tuple(outputs) if len(outputs) > 1 else outputs[0] if outputs else None


class TorchTensors:
    allocate_like = staticmethod(torch.empty_like)

    def allocator(self, kind: ArrayType, place: Place, alignment: int | None) -> Allocator:
        name = {"rocm": "cuda", "ascend": "npu"}.get(device_kind(place), device_kind(place))
        device = torch.device(name) if name == "cpu" else torch.device(name, place[1])
        dtype = _dtype_named(kind.dtype)

        def allocate(_: Any) -> Any:
            tensor = torch.empty(kind.shape, dtype=dtype, device=device)
            if alignment is None or tensor.data_ptr() % alignment == 0:
                return tensor
            count = math.prod(kind.shape)
            block = torch.empty(count + alignment, dtype=dtype, device=device)
            start = -block.data_ptr() % alignment // dtype.itemsize
            return block[start : start + count].view(kind.shape).detach()

        return allocate

    def copy(self, source: Any, target: Any) -> None:
        target.detach().copy_(source.detach())


def _default_in_schema(parameter: Parameter) -> str | None:
    """None if it has no default, or one that a schema cannot spell."""
    default = parameter.default
    if isinstance(default, str):
        return f'"{default}"' if default.isascii() and default.isidentifier() else None
    is_infinite = isinstance(default, float) and math.isinf(default)
    return repr(default) if default is not REQUIRED and not is_infinite else None


def _schema(definition: Definition) -> str:
    arguments: list[str] = []
    # Only the last arguments can have defaults.
    may_have_default = True
    for position, parameter in reversed(list(enumerate(definition.inputs))):
        alias = f"(a{position}!)" if parameter.access == "inout" else ""
        optional = "?" if parameter.default is None else ""
        name = parameter.keyword if parameter.name.isascii() else f"argument{position}"
        default = _default_in_schema(parameter) if may_have_default else None
        may_have_default = default is not None
        declared = f"{_SCHEMA_TYPES[parameter.kind]}{alias}{optional} {name}"
        arguments.insert(0, f"{declared}={default}" if default else declared)
    results = ", ".join(["Tensor"] * len(definition.outputs))
    return f"({', '.join(arguments)}) -> ({results})"


def _save(context: Any, definition: Definition, args: Arguments, results: Any) -> None:
    context.definition = definition
    if definition.backward is None:
        return
    outputs = _as_tuple(results)
    others = list(args)
    tensors = []
    for position in definition.tensor_positions:
        tensors.append(args[position])
        others[position] = None
    context.others = others
    context.output_dtypes = [output.dtype for output in outputs]
    context.save_for_backward(*tensors, *(outputs if definition.save_outputs else ()))


def _backward(context: Any, *output_gradients: Any) -> tuple[Any, ...]:
    definition: Definition = context.definition
    if definition.backward is None:
        raise definition.no_backward()
    args, saved = list(context.others), context.saved_tensors
    for position, tensor in zip(definition.tensor_positions, saved, strict=False):
        args[position] = tensor
    outputs = saved[len(definition.tensor_positions) :]
    pairs = zip(output_gradients, context.output_dtypes, strict=True)
    floating = [gradient for gradient, dtype in pairs if is_floating(_dtype_name(dtype))]
    dtypes = [_dtype_name(arg.dtype) if torch.is_tensor(arg) else None for arg in args]
    return None, None, *definition.gradients(floating, args, outputs, dtypes)


class TenonOperator(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    """A node of autograd's graph, around `call(args)`."""

    @staticmethod
    def forward(context: Any, definition: Definition, call: Callable[..., Any], *args: Any) -> Any:
        results = call(args)
        _save(context, definition, args, results)
        return results

    backward = staticmethod(_backward)


class TenonTransformed(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    """The same in the slower form that `torch.func` needs."""

    generate_vmap_rule = True

    @staticmethod
    def forward(definition: Definition, call: Callable[..., Any], *args: Any) -> Any:
        return call(*args)

    @staticmethod
    def setup_context(context: Any, inputs: Arguments, results: Any) -> None:
        _save(context, inputs[0], inputs[2:], results)

    backward = staticmethod(_backward)


class TorchOperator:
    def __init__(self, definition: Definition, namespace: str, name: str) -> None:
        self._definition = definition
        self._eager = Eager(definition, TorchTensors())
        self._library = torch.library.Library(namespace, "FRAGMENT")
        self._library.define(name + _schema(definition), tags=[torch.Tag.pt2_compliant_tag])
        self.overload = getattr(getattr(torch.ops, namespace), name).default

        def bound(kernel: Callable[[Arguments], Any]) -> Callable[..., Any]:
            # The dispatcher leaves out the arguments that have their defaults.
            return lambda *args: kernel(definition.with_defaults(args))

        self._library.impl(name, bound(self._run), "CompositeExplicitAutograd")
        self._library.impl(name, bound(self._autograd), "Autograd")
        for device_type, key in _AUTOCAST_KEYS.items():
            self._library.impl(
                name, bound(functools.partial(self._autocast, device_type, key)), key
            )
        torch.library.register_fake(self.overload, bound(self._fake), lib=self._library)
        torch.library.register_vmap(self.overload, self._vmap, lib=self._library)

    def route(self, args: Arguments) -> Route:
        tensors = [args[position] for position in self._definition.tensor_positions]
        if any(map(_is_foreign, tensors)):
            return Route(self._call_with_others)
        if any(torch.is_tensor(it) and type(it) not in _PLAIN_CLASSES for it in tensors):
            return Route(self._dispatch)
        record = functools.partial(self._record, self._run_or_dispatch)
        guards = _Guards(_MODES, torch.is_grad_enabled, _any_requires_grad, record)
        return Route(self._call, self._eager.shortcut(args, guards))

    def _call_with_others(self, args: Arguments) -> Any:
        """Converts the inputs that are not PyTorch's."""
        definition, converted = self._definition, list(args)
        for position in definition.tensor_positions:
            if not _is_foreign(args[position]):
                continue
            if position in definition.inout_positions:
                name = definition.inputs[position].name
                raise TypeError(f"{definition.name}: {name} is written, so must be PyTorch's too")
            converted[position] = _from_foreign(args[position])
        args = tuple(converted)
        return self.route(args).run(args)

    def _call(self, args: Arguments) -> Any:
        if any(is_on() for is_on in _MODES):
            return self._dispatch(args)
        if _any_requires_grad(*args) and torch.is_grad_enabled():
            return self._record(self._run_or_dispatch, args)
        return self._run_or_dispatch(args)

    def _run_or_dispatch(self, args: Arguments) -> Any:
        return self._run(args, self.overload)

    def _run(self, args: Arguments, otherwise: Callable[..., Any] | None = None) -> Any:
        results = self._eager.run(args, otherwise)
        for output in _as_tuple(results):
            if not (output.is_cpu or output.is_meta):
                _follow_chosen_stream(as_place(output.device))
                break
        return results

    def _dispatch(self, args: Arguments) -> Any:
        if _are_functorch_transforms_active() and not self._definition.inout_positions:
            return TenonTransformed.apply(self._definition, self.overload, *args)
        return self.overload(*args)

    def _record(self, call: Callable[[Arguments], Any], args: Arguments) -> Any:
        definition = self._definition
        for position in definition.inout_positions:
            tensor = args[position]
            if not torch.is_tensor(tensor):
                continue
            # What it receives from the other inputs would need a gradient too.
            if is_floating(_dtype_name(tensor.dtype)):
                raise definition.inout_has_no_gradient(position)
        return TenonOperator.apply(definition, call, *args)

    def _autograd(self, args: Arguments) -> Any:
        if _any_requires_grad(*args) and torch.is_grad_enabled():
            return self._record(self._below_autograd, args)
        if forward_ad._current_level >= 0:
            # It refuses a tangent, which would otherwise be dropped.
            return TenonOperator.apply(self._definition, self._below_autograd, *args)
        return self._below_autograd(args)

    def _below_autograd(self, args: Arguments) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return self.overload(*args)

    def _device(self, args: Arguments) -> Any:
        pairs = zip(self._definition.inputs, args, strict=True)
        devices = (arg.device for it, arg in pairs if torch.is_tensor(arg) and not it.host)
        return next(devices, torch.device("cpu"))

    def _fake(self, args: Arguments) -> Any:
        definition, device, values = self._definition, self._device(args), _types_of(args)
        if device.type == "meta":
            fitting = (it for it in definition.kernels if it.takes_dtypes(values))
            kernel = next(fitting, definition.kernels[0])
        else:
            kernel = definition.choose(_kind_of(device.type), values)
        outputs = [
            torch.empty(shape, dtype=_dtype_named(dtype), device="cpu" if it.host else device)
            for it, (shape, dtype) in zip(kernel.allocated, kernel.infer(values), strict=True)
            if it.access == "out"
        ]
        return _as_results(outputs)

    def _vmap(self, info: Any, axes: Sequence[int | None], *args: Any) -> tuple[Any, Any]:
        """One call for each item: a signature does not say that a kernel keeps them apart."""
        definition = self._definition
        args = definition.with_defaults(args)
        batched = {position: axis for position, axis in enumerate(axes) if axis is not None}
        for position in definition.inout_positions:
            if args[position] is not None and position not in batched:
                name = definition.inputs[position].name
                raise ValueError(f"{definition.name}: {name} is written, so vmap must batch it")

        def item(take: Callable[[Any, int], Any]) -> Arguments:
            return tuple(
                take(it, batched[at]) if at in batched else it for at, it in enumerate(args)
            )

        if info.batch_size == 0:
            like = _as_tuple(
                self._fake(item(lambda tensor, axis: tensor.sum(axis).to(tensor.dtype)))
            )
            stacks = [output.new_empty((0, *output.shape)) for output in like]
        else:
            items = [item(functools.partial(_select, index=at)) for at in range(info.batch_size)]
            results = [_as_tuple(self.overload(*arguments)) for arguments in items]
            stacks = [torch.stack(outputs) for outputs in zip(*results, strict=True)]
        return _as_results(stacks), _as_results([0] * len(stacks))

    def _autocast(self, device_type: str, key: str, args: Arguments) -> Any:
        """Casts to autocast's dtype if a kernel declares it, and otherwise to float32."""
        values = _types_of(args)
        wanted = _dtype_name(torch.get_autocast_dtype(device_type))
        kernels = self._definition.kernels
        options = [
            (it, _cast(it, values, dtype)) for dtype in (wanted, "float32") for it in kernels
        ]
        device = _kind_of(self._device(args).type)
        cast = next((cast for it, cast in options if cast and it.fits(device, cast)), values)
        args = tuple(
            arg.to(_dtype_named(value.dtype)) if isinstance(value, ArrayType) else arg
            for arg, value in zip(args, cast, strict=True)
        )
        excluded = torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, key))
        with torch._C._ExcludeDispatchKeyGuard(excluded):
            return self.overload(*args)


def _select(tensor: Any, axis: int, index: int) -> Any:
    return tensor.select(axis, index)


def _cast(kernel: Kernel, values: Sequence[Any], dtype: str) -> list[Any] | None:
    """The types with `dtype` wherever autocast may put it, or None if that is nowhere."""
    tensors = [
        (position, parameter, value)
        for position, (parameter, value) in enumerate(zip(kernel.inputs, values, strict=True))
        if isinstance(value, ArrayType)
    ]
    # What is written in place cannot be cast, and decides for the tensors that share its letter.
    fixed = {it.dtype_variable: value.dtype for _, it, value in tensors if it.access == "inout"}
    fixed.pop(None, None)
    cast, is_used = list(values), False
    for position, parameter, value in tensors:
        if parameter.access == "read" and value.dtype in ("float32", "float16", "bfloat16"):
            choices = (fixed.get(parameter.dtype_variable, dtype), "float32", value.dtype)
            chosen = next(filter(parameter.takes, choices), value.dtype)
            cast[position] = value._replace(dtype=chosen)
            is_used = is_used or chosen == choices[0]
    return cast if is_used else None

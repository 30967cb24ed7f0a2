"""An operator in PyTorch.

A plain call goes straight to the kernel. Any other goes through the dispatcher, where the operator
has a kernel for each of autograd, autocast, vmap and tracing.
"""

from __future__ import annotations

import functools
import sys
import weakref
import zlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
import torch.compiler.config
from torch._C import _any_requires_grad, _are_functorch_transforms_active
from torch.autograd import forward_ad

from ... import _native, _order
from ..._device import as_device
from ..._torch import torch_stream
from ..definition import ArrayType, Definition, is_floating
from ..eager import Arguments, Eager, Route, Runner, as_outputs, as_results
from .autocast import cast_types
from .autograd import TenonOperator, TenonTransformed
from .schema import schema
from .tensors import (
    TorchTensors,
    dtype_name,
    dtype_named,
    from_foreign,
    is_foreign,
    signature_device,
    types_of,
)

_AUTOCAST_KEYS = {"cpu": "AutocastCPU", "cuda": "AutocastCUDA", "npu": "AutocastPrivateUse1"}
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
# No registration is ever undone, since PyTorch caches handles to it that would then dangle.
_libraries: list[Any] = []


class _Guards(NamedTuple):
    """What the extension's shortcut asks before each call, as `TorchOperator._call` does."""

    modes: Sequence[Callable[[], object]]
    is_grad_enabled: Callable[[], bool]
    any_requires_grad: Callable[..., bool]
    record: Runner


def _wait_for_outputs(results: Any) -> None:
    """If the call ran in a block of a GPU's stream, has PyTorch's stream wait for that."""
    for output in as_outputs(results):
        if not (output.is_cpu or output.is_meta):
            device = as_device(output.device)
            if stream := _native.chosen_stream(device):
                _order.precede_framework(stream, torch_stream(device))
            return


def _is_recording_graph() -> bool:
    """Whether `torch.export`, `make_fx` or `torch.jit.trace` is recording the calls."""
    # Importing this is slow, and none of its tracers can be running if it is not imported.
    proxies = sys.modules.get("torch.fx.experimental.proxy_tensor")
    get_proxy_mode = getattr(proxies, "get_proxy_mode", lambda: None)
    return get_proxy_mode() is not None or torch._C._is_tracing()


def _add_to_cache_key(name: str, definition: Definition) -> None:
    """torch.compile's disk cache knows an operator by name, yet keeps its shapes and dtypes."""
    signatures = "\n".join(kernel.text for kernel in definition.kernels)
    tag = f";{name}={zlib.crc32(signatures.encode()):08x}"
    if tag not in torch.compiler.config.cache_key_tag:
        torch.compiler.config.cache_key_tag += tag


def _batch_item(args: Arguments, batched: dict[int, int], index: int | None) -> Arguments:
    """One item's arguments, or with no index their shapes. `batched` has the axes by position."""
    item = list(args)
    for position, axis in batched.items():
        tensor = args[position]
        if index is None:
            item[position] = tensor.sum(axis).to(tensor.dtype)
        else:
            item[position] = tensor.select(axis, index)
    return tuple(item)


class TorchOperator:
    """An operator's kernels for the dispatcher, which can call them while this object lives.

    `keep` makes it live for good, and is called when a graph records the operator's name.
    """

    def __init__(
        self, definition: Definition, namespace: str, name: str, keep: Callable[[], None]
    ) -> None:
        self._definition = definition
        self._keep = keep
        self._eager = Eager(definition, TorchTensors())
        library = torch.library.Library(namespace, "FRAGMENT")
        library.define(name + schema(definition), tags=[torch.Tag.pt2_compliant_tag])
        _libraries.append(library)
        self.overload = getattr(getattr(torch.ops, namespace), name).default
        # The dispatcher must not keep `backward` alive, which may be a method of a whole model.
        this = weakref.proxy(self)

        def bound(method: Callable[..., Any], *leading: str) -> Callable[..., Any]:
            # The dispatcher leaves out the arguments that have their defaults.
            return lambda *args: method(this, *leading, this._definition.with_defaults(args))

        library.impl(name, bound(TorchOperator._run), "CompositeExplicitAutograd")
        library.impl(name, bound(TorchOperator._autograd), "Autograd")
        for device_type, key in _AUTOCAST_KEYS.items():
            library.impl(name, bound(TorchOperator._autocast, device_type, key), key)
        torch.library.register_fake(self.overload, bound(TorchOperator._fake), lib=library)
        torch.library.register_vmap(self.overload, lambda *args: this._vmap(*args), lib=library)

    def route(self, args: Arguments) -> Route:
        tensors = [args[position] for position in self._definition.tensor_positions]
        if any(map(is_foreign, tensors)):
            return Route(self._call_with_others)
        if any(torch.is_tensor(it) and type(it) not in _PLAIN_CLASSES for it in tensors):
            return Route(self._dispatch)
        record = functools.partial(self._record, self._run_or_dispatch)
        guards = _Guards(_MODES, torch.is_grad_enabled, _any_requires_grad, record)
        return Route(self._call, self._eager.shortcut(args, guards))

    def _call_with_others(self, args: Arguments) -> Any:
        """Converts the inputs that are not PyTorch's."""
        definition = self._definition
        converted = list(args)
        for position in definition.tensor_positions:
            if not is_foreign(args[position]):
                continue
            if position in definition.inout_positions:
                name = definition.inputs[position].name
                raise TypeError(f"{definition.name}: {name} is written, so must be PyTorch's too")
            converted[position] = from_foreign(args[position])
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
        _wait_for_outputs(results)
        return results

    def _dispatch(self, args: Arguments) -> Any:
        if _is_recording_graph():
            self._keep()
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
            if is_floating(dtype_name(tensor.dtype)):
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
        definition = self._definition
        _add_to_cache_key(self.overload.name(), definition)
        device = self._device(args)
        values = types_of(args)
        if device.type == "meta":
            fitting = (it for it in definition.kernels if it.takes_dtypes(values))
            kernel = next(fitting, definition.kernels[0])
        else:
            kernel = definition.choose(signature_device(device.type), values)
        outputs = [
            torch.empty(shape, dtype=dtype_named(dtype), device="cpu" if it.host else device)
            for it, (shape, dtype) in zip(kernel.allocated, kernel.infer(values), strict=True)
            if it.access == "out"
        ]
        return as_results(outputs)

    def _vmap(self, info: Any, axes: Sequence[int | None], *args: Any) -> tuple[Any, Any]:
        """One call for each item: a signature does not say that a kernel keeps them apart."""
        definition = self._definition
        args = definition.with_defaults(args)
        batched = {position: axis for position, axis in enumerate(axes) if axis is not None}
        for position in definition.inout_positions:
            if args[position] is not None and position not in batched:
                name = definition.inputs[position].name
                raise ValueError(f"{definition.name}: {name} is written, so vmap must batch it")
        if info.batch_size == 0:
            like = as_outputs(self._fake(_batch_item(args, batched, None)))
            stacks = [output.new_empty((0, *output.shape)) for output in like]
        else:
            items = [_batch_item(args, batched, index) for index in range(info.batch_size)]
            results = [as_outputs(self.overload(*arguments)) for arguments in items]
            stacks = [torch.stack(outputs) for outputs in zip(*results, strict=True)]
        return as_results(stacks), as_results([0] * len(stacks))

    def _autocast(self, device_type: str, key: str, args: Arguments) -> Any:
        wanted = dtype_name(torch.get_autocast_dtype(device_type))
        device = signature_device(self._device(args).type)
        cast = cast_types(self._definition, device, types_of(args), wanted)
        args = tuple(
            arg.to(dtype_named(value.dtype)) if isinstance(value, ArrayType) else arg
            for arg, value in zip(args, cast, strict=True)
        )
        excluded = torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, key))
        with torch._C._ExcludeDispatchKeyGuard(excluded):
            return self.overload(*args)

"""`tenon.op`, and the choice of a framework for each call."""

from __future__ import annotations

import functools
import itertools
import os
import re
import sys
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from .. import _native
from .._function import Function, to_function
from .._object import is_instance
from .._parameters import bind
from .._tensor import from_dlpack
from .arrays import NumPyArrays, TenonTensors
from .definition import Definition
from .eager import Arguments, Eager, Route, Runner, no_shortcut
from .equality import are_equal

if TYPE_CHECKING:
    import inspect

    from .pytorch import TorchOperator

_modules = sys.modules
# Guards `_by_name`, `_numbers`, and each operator's registration with PyTorch.
_lock = threading.RLock()
_by_name: weakref.WeakValueDictionary[str, Operator] = weakref.WeakValueDictionary()
# PyTorch remembers the name of an operator that has been freed, so no name is made up twice.
_numbers = itertools.count(1)
# A graph refers to an operator only by name, so those that one may name are kept for good.
_kept: set[Operator] = set()


def _reset_lock() -> None:
    """In a forked child, the thread that held it is gone."""
    global _lock
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_reset_lock)


def _qualified(name: str) -> str:
    if not re.fullmatch(r"([A-Za-z_]\w*::)?[A-Za-z_]\w*", name, re.ASCII):
        raise ValueError(f"an operator's name is an identifier, or two with `::`, not {name!r}")
    return name if "::" in name else f"tenon::{name}"


def _unused_name(function: str) -> str:
    words = re.findall("[A-Za-z0-9]+", function)
    stem = "_".join(words).lstrip("0123456789_") or "operator"
    names = (f"tenon::{stem}_{number}" for number in _numbers)
    return next(name for name in names if name not in _by_name)


def _register_while_tracing(name: str) -> bool:
    return _by_name[name].torch_op is not None


# As `torch.compiler.assume_constant_result` does, this has Dynamo run the function, not trace it.
vars(_register_while_tracing)["_dynamo_marked_constant"] = True


class Operator:
    """A kernel as an operator of NumPy, PyTorch, JAX and Tenon's tensors. `tenon.op` makes one."""

    def __init__(self, definition: Definition, name: str | None) -> None:
        self._definition = definition
        self._inputs = definition.inputs
        self._count = len(definition.inputs)
        self._given_name = name
        self._routes: dict[tuple[type, ...], Route] = {}
        # The shortcut of the last call's route, which the next call tries first.
        self._shortcut: Runner = no_shortcut
        self._torch: TorchOperator | None = None
        self._jax: Runner | None = None
        self.__name__ = definition.name
        self.__doc__ = definition.kernels[0].function.__doc__
        with _lock:
            self._name = _unused_name(definition.name) if name is None else _qualified(name)
            self._namespace, self._short_name = self._name.split("::")
            # A saved program can then be loaded before the first call.
            if name is not None and "torch" in _modules:
                self._in_torch()
            _by_name[self._name] = self

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        """Runs the kernel on the inputs. Returns None, the one output, or a tuple of them."""
        if keywords or len(args) != self._count:
            args = bind(self.__name__, self._inputs, args, keywords)
        torch = _modules.get("torch")
        if torch is not None and torch.compiler.is_dynamo_compiling():
            from .pytorch import disk_cache, uncompiled

            if any(uncompiled.is_untraceable(it, args[at]) for at, it in enumerate(self._inputs)):
                return uncompiled.call(self, self._inputs, args)
            _register_while_tracing(self._name)
            if torch.is_grad_enabled():
                disk_cache.bypass()
            namespace = getattr(torch.ops, self._namespace)
            return getattr(namespace, self._short_name).default(*args)
        result = self._shortcut(args)
        if result is not NotImplemented:
            return result
        classes = tuple(map(type, args))
        route = self._routes.get(classes)
        if route is None:
            route = self._routes[classes] = self._route(args)
        self._shortcut = route.shortcut
        return route.run(args)

    @property
    def torch_op(self) -> Any:
        """The operator as PyTorch's `OpOverload`, such as `torch.library.opcheck` takes."""
        overload = self._in_torch().overload
        self._keep()
        return overload

    @property
    def __signature__(self) -> inspect.Signature:
        from .._signature import from_parameters

        return from_parameters(self._inputs, self._definition.outputs)

    def __repr__(self) -> str:
        return f"<tenon.Operator {self.__name__}{self.__signature__}>"

    def __deepcopy__(self, memo: dict[int, Any]) -> Operator:
        """Follows a `backward` that is copied, such as a method. The name stays the original's."""
        import copy

        definition = self._definition
        backward = copy.deepcopy(definition.backward, memo)
        if are_equal(backward, definition.backward):
            return self
        # Copying a method copies its object, which may hold this operator.
        if id(self) not in memo:
            functions = [kernel.function for kernel in definition.kernels]
            memo[id(self)] = op(functions, backward, save_outputs=definition.save_outputs)
        duplicate: Operator = memo[id(self)]
        return duplicate

    def __reduce__(self) -> tuple[Any, ...]:
        definition = self._definition
        functions = [kernel.function for kernel in definition.kernels]
        arguments = (functions, definition.backward, definition.save_outputs, self._given_name)
        return _unpickle, arguments

    def _in_torch(self) -> TorchOperator:
        from .pytorch import TorchOperator

        with _lock:
            if self._torch is None:
                self._torch = TorchOperator(
                    self._definition, self._namespace, self._short_name, self._keep
                )
                if self._given_name is not None:  # A saved program may name it.
                    self._keep()
            return self._torch

    def _keep(self) -> None:
        _kept.add(self)

    def _call_with_scalars(self, positions: list[int], args: Arguments) -> Any:
        """NumPy gives a scalar, as from `x.sum()`, where others give a tensor with no axes."""
        converted = list(args)
        for position in positions:
            converted[position] = _modules["numpy"].asarray(args[position])
        return self(*converted)

    def _route(self, args: Arguments) -> Route:
        positions = self._definition.tensor_positions
        read = [position for position in positions if not self._inputs[position].is_written]
        scalars = [position for position in read if is_instance(args[position], "numpy", "generic")]
        if scalars:
            return Route(functools.partial(self._call_with_scalars, scalars))
        arrays = [args[position] for position in positions if args[position] is not None]
        if any(is_instance(array, "torch", "Tensor") for array in arrays):
            return self._in_torch().route(args)
        is_traced = any(is_instance(arg, "jax.core", "Tracer") for arg in args)
        if is_traced or any(is_instance(array, "jax", "Array") for array in arrays):
            from .xla import JaxOperator

            self._jax = self._jax or JaxOperator(self._definition).call
            return Route(self._jax)
        if arrays and all(is_instance(array, "numpy", "ndarray") for array in arrays):
            eager = Eager(self._definition, NumPyArrays())
            return Route(eager.run, eager.shortcut(args))
        run = Eager(self._definition, TenonTensors()).run
        foreign = {position for position in positions if hasattr(args[position], "__dlpack__")}

        def convert_and_run(args: Arguments) -> Any:
            converted = list(args)
            for position in foreign:
                converted[position] = from_dlpack(args[position])
            return run(tuple(converted))

        return Route(convert_and_run)


def _unpickle(
    functions: list[Function], backward: Any, save_outputs: bool, name: str | None
) -> Operator:
    return op(functions, backward, save_outputs=save_outputs, name=name)


def op(
    function: Callable[..., Any] | Sequence[Callable[..., Any]],
    backward: Callable[..., Any] | None = None,
    *,
    save_outputs: bool = False,
    name: str | None = None,
) -> Operator:
    """An operator of a declared function, or of the first in a list that fits a call.

    It takes the inputs, allocates the `out` and `scratch` parameters in their framework and on
    their device, and returns the `out` ones. `backward(*output_gradients, *arguments)` gives the
    gradients of the floating tensor inputs; with `save_outputs` the outputs follow the arguments.
    `name` is its name in `torch.ops.tenon`, and so in exported programs. If an operator has that
    name already, an equal definition gives that operator, and a different one is an error.
    """
    _native.require_tenon("tenon.op")
    if backward is not None and not callable(backward):
        raise TypeError(f"`backward` must be callable, not {type(backward).__name__}")
    listed = function if isinstance(function, Sequence) else [function]
    functions = list(map(to_function, listed))
    definition = Definition(functions, backward, save_outputs)
    with _lock:
        existing = None if name is None else _by_name.get(_qualified(name))
        if existing is None:
            return Operator(definition, name)
    if not are_equal(existing._definition, definition):
        raise ValueError(
            f"there is already an operator named {existing._name}, with other functions or "
            "another `backward`: give this one another `name` or none, or restart Python"
        )
    return existing

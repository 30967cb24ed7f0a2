"""The nodes that an operator adds to autograd's graph."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from ..definition import Definition, is_floating
from ..eager import Arguments, as_outputs
from .tensors import dtype_name


def _save(context: Any, definition: Definition, args: Arguments, results: Any) -> None:
    context.definition = definition
    if definition.backward is None:
        return
    outputs = as_outputs(results)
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
    args = list(context.others)
    saved = context.saved_tensors
    for position, tensor in zip(definition.tensor_positions, saved, strict=False):
        args[position] = tensor
    outputs = saved[len(definition.tensor_positions) :]
    pairs = zip(output_gradients, context.output_dtypes, strict=True)
    floating = [gradient for gradient, dtype in pairs if is_floating(dtype_name(dtype))]
    dtypes = [dtype_name(arg.dtype) if torch.is_tensor(arg) else None for arg in args]
    # The first two are for `definition` and `call`.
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
        definition, _, *args = inputs
        _save(context, definition, tuple(args), results)

    backward = staticmethod(_backward)

"""Calls that Dynamo must leave out of its graph. Importing this imports Dynamo, which is slow."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..._object import is_instance
from ..._parameters import Parameter
from ..eager import Arguments
from .tensors import is_foreign

_REASON = (
    "an operator's array is not PyTorch's or NumPy's: convert it with torch.from_dlpack first; "
    "or its number is NumPy's: make it Python's outside the compiled function"
)


def is_untraceable(parameter: Parameter, value: Any) -> bool:
    """Whether Dynamo cannot pass a value for this parameter in its graph."""
    # Dynamo takes NumPy's scalars for arrays too.
    is_numpy = is_instance(value, "numpy", "ndarray")
    if parameter.kind == "tensor":
        return is_foreign(value) and not is_numpy
    return is_numpy


def _call(operator: Callable[..., Any], inputs: Sequence[Parameter], args: Arguments) -> Any:
    # A NumPy scalar that the graph has computed comes out as an array with no axes.
    pairs = zip(inputs, args, strict=True)
    return operator(*(_as_scalar(arg) if it.kind != "tensor" else arg for it, arg in pairs))


def _as_scalar(value: Any) -> Any:
    return value[()] if is_instance(value, "numpy", "ndarray") else value


call = torch.compiler.disable(_call, reason=_REASON)

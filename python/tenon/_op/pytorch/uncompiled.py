"""Calls that Dynamo must leave out of its graph. Importing this imports Dynamo, which is slow."""

from collections.abc import Callable
from typing import Any

import torch

from ..._object import is_instance
from ..eager import Arguments
from .tensors import is_foreign

_REASON = "an operator's array is not PyTorch's or NumPy's: convert it with torch.from_dlpack first"


def is_untraceable(value: Any) -> bool:
    """Whether a value is an array that Dynamo cannot make an input of its graph."""
    return is_foreign(value) and not is_instance(value, "numpy", "ndarray")


def _call(operator: Callable[..., Any], args: Arguments) -> Any:
    return operator(*args)


call = torch.compiler.disable(_call, reason=_REASON)

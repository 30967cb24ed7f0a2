"""The library's `tenon.*` global functions, as attributes: `_globals.StreamCreate(device)`.

They run on no stream and without the interpreter lock. A device comes back as a `DeviceId`,
a container as a list or a dict, and any other object as a `Value`.
"""

import functools
from collections.abc import Callable
from typing import Any

from . import _native


@functools.cache
def named(name: str) -> Callable[..., Any]:
    function = _native.Value.global_function(name)
    if function is None:
        _native.require_tenon(name)
        raise AttributeError(f"the library has no global function {name}")
    return functools.partial(_native.call_global, function)


def __getattr__(name: str) -> Callable[..., Any]:
    if name.startswith("_"):
        raise AttributeError(name)
    function = globals()[name] = named(f"tenon.{name}")
    return function

"""The functions that the extension calls. `_native.Hooks` has their types."""

import atexit
import ctypes
import sys
import warnings

from . import _native
from ._arguments import add_position as add_position
from ._arguments import classify as classify
from ._arguments import simplify as simplify
from ._binding import describe_binding as describe_binding
from ._device import name_of
from ._dtype import numpy_dtype as numpy_dtype
from ._errors import describe_exception as describe_exception
from ._errors import make_exception as make_exception
from ._function import bind_keywords as bind_keywords
from ._function import make_function as make_function
from ._native import DeviceId
from ._order import precede_framework as precede_framework
from ._tensor_class import tensor_class as tensor_class
from ._torch import to_torch as to_torch
from ._torch import torch_check_write as torch_check_write
from ._torch import torch_note_write as torch_note_write
from ._torch import torch_storage as torch_storage
from ._torch import torch_stream as torch_stream
from ._torch import torch_version_incrementer as torch_version_incrementer
from ._torch_fields import torch_describe as torch_describe
from ._torch_fields import torch_keys_are_plain as torch_keys_are_plain
from ._torch_fields import torch_offsets as torch_offsets

atexit.register(_native.note_exit)


def make_integer(words: bytes) -> int:
    return int.from_bytes(words, "little", signed=True)


def make_pointer(address: int) -> ctypes.c_void_p:
    return ctypes.c_void_p(address)


def _users_stack_level() -> int:
    """The caller's `stacklevel` for the user's line, past any method such as `Stream.call`."""
    level = 1
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        level += 1
        frame = frame.f_back
    return level


def warn_of_stray_tensor(tensor: DeviceId, stream: DeviceId) -> None:
    warnings.warn(
        f"a tensor on {name_of(tensor)} is passed to a call on a stream of {name_of(stream)}, "
        f"so the kernel's work on {name_of(tensor)} goes to that device's default stream",
        RuntimeWarning,
        stacklevel=_users_stack_level(),
    )

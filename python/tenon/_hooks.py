"""Everything that the extension calls, by name."""

import atexit
import ctypes
import sys
import warnings

from . import _device, _native
from ._arguments import blame as blame
from ._arguments import classify as classify
from ._arguments import simplify as simplify
from ._binding import describe_binding as describe_binding
from ._binding import tensor_class as tensor_class
from ._dtype import element_dtype as element_dtype
from ._errors import describe_exception as describe_exception
from ._errors import make_exception as make_exception
from ._function import make_function as make_function
from ._torch import to_torch as to_torch
from ._torch import torch_keys_are_plain as torch_keys_are_plain
from ._torch import torch_offsets as torch_offsets
from ._torch import torch_stream as torch_stream

atexit.register(_native.note_exit)

void_pointer = ctypes.c_void_p


def from_words(words: bytes) -> int:
    return int.from_bytes(words, "little", signed=True)


def warn_of_stray_tensor(tensor: _device.Place, stream: _device.Place) -> None:
    its, ours = _device.name_of(tensor), _device.name_of(stream)
    # Blame the user's line, also when it called a method such as `Stream.call`.
    level, frame = 2, sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(
        f"a tensor on {its} is passed to a call on a stream of {ours}, "
        f"so the kernel's work on {its} goes to that device's default stream",
        RuntimeWarning,
        stacklevel=level,
    )

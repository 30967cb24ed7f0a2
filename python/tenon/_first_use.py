"""Imports the `tvm_ffi` binding, which can take seconds, when one of its values is first needed."""

import functools
import os
from _thread import get_ident
from typing import Any

from ._native import ASCEND, ROCM

# The threads that are importing it, each with its process. A forked child inherits the entries.
_importers: dict[int, int] = {}


@functools.cache
def binding() -> Any:
    # The child has no such thread, so Python's lock on the module would never be released.
    if any(process != os.getpid() for process in _importers.copy().values()):
        raise ImportError(
            "this process was forked while another thread was importing tvm_ffi: "
            "put `import tvm_ffi` after `import tenon`, before any thread starts"
        )
    _importers[get_ident()] = os.getpid()
    try:
        import tvm_ffi
    finally:
        _importers.pop(get_ident(), None)
    # Older releases have no name for this device type, and could not print such a device.
    device: Any = tvm_ffi.core.Device
    device._DEVICE_TYPE_TO_NAME.setdefault(ASCEND, "ascend")
    for name, device_type in {"ascend": ASCEND, "npu": ASCEND, "hip": ROCM}.items():
        device._DEVICE_NAME_TO_TYPE.setdefault(name, device_type)
    return tvm_ffi

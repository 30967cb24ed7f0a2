"""The library's `tenon.*` global functions, as attributes: `_globals.StreamCreate(device)`."""

import tvm_ffi


def __getattr__(name: str) -> tvm_ffi.Function:
    function = tvm_ffi.get_global_func(f"tenon.{name}", allow_missing=True)
    if function is None:
        raise AttributeError(f"the library has no global function tenon.{name}")
    globals()[name] = function
    return function

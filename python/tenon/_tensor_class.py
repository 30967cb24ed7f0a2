"""The class of the package's tensors, made at run time since it derives from the binding's."""

import functools
from typing import Any

from . import _native, _older_tensor
from ._export import Exports
from ._first_use import binding
from ._tensor_methods import Methods
from ._views import Views

_MIXINS = (Exports, Methods, Views)


@functools.cache
def _base() -> type:
    return _native.tensor_base(binding().core.Tensor)


@functools.cache
def _subclass_of(theirs: Any) -> type:
    if issubclass(theirs, _MIXINS):
        ours: type = theirs
        return ours
    bases = (*_MIXINS, _base()) if issubclass(_base(), theirs) else (*_MIXINS, _base(), theirs)
    lacking = {name: it for name, it in _older_tensor.MEMBERS.items() if not hasattr(theirs, name)}
    cls: type = type(theirs)("Tensor", bases, lacking | {"__slots__": (), "__module__": "tenon"})
    return cls


def tensor_class() -> type:
    """It derives from whichever class the binding has now, since TVM gives it one of its own."""
    core: Any = binding().core
    ours = _subclass_of(core._CLASS_TENSOR)
    # The binding makes the tensors in containers and fields. On the stock library they stay as
    # they are: their host can pickle and copy them there, which ours cannot do.
    if _native.is_on_tenon():
        core._set_class_tensor(ours)
    return ours

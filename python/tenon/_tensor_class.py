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
    bases: tuple[type, ...] = (*_MIXINS, _base())
    if not issubclass(_base(), theirs):
        bases += (theirs,)
    lacking = {name: it for name, it in _older_tensor.MEMBERS.items() if not hasattr(theirs, name)}
    metaclass = type(theirs)
    cls: type = metaclass("Tensor", bases, {**lacking, "__slots__": (), "__module__": "tenon"})
    return cls


def tensor_class() -> type:
    """A subclass of the tensor class that the binding has now, which TVM replaces with its own."""
    core: Any = binding().core
    ours = _subclass_of(core._CLASS_TENSOR)
    # This sets the class of the tensors in containers and fields. On the stock library those keep
    # the binding's, whose host may copy and pickle them, as our class cannot there.
    if _native.is_on_tenon():
        core._set_class_tensor(ours)
    return ours

"""The methods that binding 0.1.16 gives a tensor, for releases that lack them."""

import math

from . import _native
from ._layout import Layout


def _layout(tensor: object) -> Layout:
    return Layout.of(_native.convert(tensor))


def data_ptr(self: object) -> int:
    return _layout(self).address


def numel(self: object) -> int:
    return math.prod(_layout(self).shape)


def size(self: object, idx: int) -> int:
    return _layout(self).shape[idx]


def is_contiguous(self: object) -> bool:
    layout = _layout(self)
    if layout.strides is None or 0 in layout.shape:
        return True
    return all(
        extent == 1 or stride == math.prod(layout.shape[axis + 1 :])
        for axis, (extent, stride) in enumerate(zip(layout.shape, layout.strides, strict=True))
    )


MEMBERS: dict[str, object] = {it.__name__: it for it in (data_ptr, numel, size, is_contiguous)}
MEMBERS["ndim"] = property(lambda self: len(_layout(self).shape))

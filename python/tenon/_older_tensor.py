"""The members that binding 0.1.16 gives a tensor, for releases that lack them."""

import math

from ._layout import Layout


def data_ptr(self: object) -> int:
    return Layout.of(self).address


def ndim(self: object) -> int:
    return len(Layout.of(self).shape)


def numel(self: object) -> int:
    return math.prod(Layout.of(self).shape)


def size(self: object, idx: int) -> int:
    return Layout.of(self).shape[idx]


def is_contiguous(self: object) -> bool:
    return Layout.of(self).is_contiguous


MEMBERS = {
    "data_ptr": data_ptr,
    "ndim": property(ndim),
    "numel": numel,
    "size": size,
    "is_contiguous": is_contiguous,
}

"""Finds a field in another package's objects, from samples whose values are known."""

import ctypes
import re
from collections.abc import Iterable

_WORD = ctypes.sizeof(ctypes.c_size_t)


def release(version: str) -> tuple[int, ...]:
    """The first three numbers of a version such as "2.8.0+cpu"."""
    return tuple(map(int, re.findall("[0-9]+", version)[:3]))


def word_at(address: int) -> int:
    return ctypes.c_size_t.from_address(address).value


def find_field(samples: Iterable[tuple[int, int]], start: int, end: int) -> int | None:
    """The first offset at which each (address, value) has its value. It reads no further."""
    samples = list(samples)
    for offset in range(start, end, _WORD):
        if all(word_at(address + offset) == value for address, value in samples):
            return offset
    return None


def find_in_objects(samples: Iterable[tuple[object, int]], cls: type) -> int | None:
    """Among the fields that `cls` adds to `object`."""
    addresses = [(id(instance), value) for instance, value in samples]
    return find_field(addresses, object.__basicsize__, cls.__basicsize__)

"""Tells whether a library's file is still the one that was loaded, or that was pickled."""

from __future__ import annotations

import functools
import os
from typing import TypeAlias

Identity: TypeAlias = tuple[int, int, int]


def identity(path: str) -> Identity | None:
    """A file's device, inode and size. None for a bare name that the loader looks up."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino, status.st_size


@functools.lru_cache(maxsize=64)
def _digest(path: str, *version: object) -> str:
    """`version` only keys the cache: each of a library's functions is pickled with its digest."""
    import hashlib

    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def _current_digest(path: str) -> str:
    return _digest(path, identity(path), os.stat(path).st_ctime_ns)


def digest_of_loaded(path: str, loaded: Identity | None) -> str | None:
    """`loaded` is the identity that the file had when it was loaded."""
    if loaded is None:
        return None
    if identity(path) != loaded:
        raise RuntimeError(f"{path} cannot be pickled: the file has changed since it was loaded")
    return _current_digest(path)


def require_unchanged(path: str, digest: str | None) -> None:
    """A missing file is left to the load, which says so."""
    if digest is not None and os.path.isfile(path) and _current_digest(path) != digest:
        raise RuntimeError(f"{path} has changed since it was pickled; load it with load_module")

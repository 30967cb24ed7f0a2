"""Logging, tracing, checking and dumping the calls of a region of a program."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from . import _globals

_Path = str | os.PathLike[str]


def _listed(items: str | Iterable[str] | None) -> str | None:
    return items if items is None or isinstance(items, str) else ",".join(items)


@contextmanager
def observe(
    *,
    log: _Path | None = None,
    trace: _Path | None = None,
    check: str | Iterable[str] | None = None,
    dump: _Path | None = None,
    dump_limit: int | str | None = None,
    filter: str | Iterable[str] | None = None,
) -> Iterator[None]:
    """Does for a block, on every thread, what TENON_LOG and its kin do for a process.

    None leaves a setting as it is, and "" turns it off. The files are complete when the block ends.
    """
    limit = None if dump_limit is None else str(dump_limit)
    settings = {"log": log, "trace": trace, "dump": dump, "dump_limit": limit}
    settings |= {"check": _listed(check), "filter": _listed(filter)}
    given = {name: os.fsencode(value) for name, value in settings.items() if value is not None}
    region = _globals.ObserveBegin(*(f"{name}=".encode() + value for name, value in given.items()))
    try:
        yield
    finally:
        _globals.ObserveEnd(region)

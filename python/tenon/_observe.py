"""Logging, tracing, checking and dumping the calls of a region of a program."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from . import _first_use, _globals, _native
from ._device import DeviceLike, as_device, to_device
from ._tensor_class import tensor_class

_Path = str | os.PathLike[str]


class Observation:
    """The time of a region's calls so far. Printing it gives the table of `tenon summary`."""

    def __init__(self, region: _native.Value) -> None:
        self._region = region

    @property
    def rows(self) -> list[dict[str, Any]]:
        """A row for each function, as `tenon summary --json` gives them."""
        import json

        _, text = _globals.ObserveSummary(self._region)
        rows: list[dict[str, Any]] = json.loads(text)
        return rows

    def __repr__(self) -> str:
        table, _ = _globals.ObserveSummary(self._region)
        return str(table)


def _setting(name: str, value: object) -> bytes:
    if isinstance(value, os.PathLike):
        # A path object names a file, even one called `0` or `stderr`.
        path = os.path.expanduser(os.fsencode(value))
        return f"{name}=".encode() + os.path.join(b".", path)
    if isinstance(value, bytes):
        return f"{name}=".encode() + value
    if name in ("check", "filter") and isinstance(value, Iterable) and not isinstance(value, str):
        value = ",".join(value)
    elif not isinstance(value, str | int | float):
        raise TypeError(f"`{name}` cannot be of type {type(value).__name__}")
    return os.fsencode(f"{name}={value}")


@contextmanager
def observe(
    *,
    log: _Path | bool | None = None,
    trace: _Path | None = None,
    check: str | Iterable[str] | bool | None = None,
    dump: _Path | None = None,
    dump_limit: int | str | None = None,
    dump_keep: str | None = None,
    filter: str | Iterable[str] | None = None,
) -> Iterator[Observation]:
    """Logs, traces, checks or dumps the calls that any thread makes during the block.

    Each keyword takes what its variable does, such as `TENON_LOG` for `log`. None leaves a setting
    as it is, and "" turns it off. The files are complete when the block ends.
    It yields the time of each function, whichever settings are given.
    """
    settings = {
        "log": log,
        "trace": trace,
        "check": check,
        "filter": filter,
        "dump": dump,
        "dump_limit": dump_limit,
        "dump_keep": dump_keep,
        "summary": True,
    }
    given = [_setting(name, value) for name, value in settings.items() if value is not None]
    region = _globals.ObserveBegin(*given)
    try:
        yield Observation(region)
    finally:
        _globals.ObserveEnd(region)


def load_call(path: _Path, device: DeviceLike | None = None) -> list[Any]:
    """The arguments that a dumped call was given, with their strides and aliasing.

    `path` is the call's folder, or a dump, which stands for its last call. The tensors are where
    they were, unless `device` moves them.
    """
    os.stat(path)  # Raises Python's own OSError.
    _native.require_tenon("tenon.load_call")
    target = None if device is None else to_device(as_device(device))
    tensor_class()  # From now on, the binding makes its tensors as `tenon.Tensor`.
    load = _first_use.binding().get_global_func("tenon.DumpLoad")
    return list(load(os.fsencode(path), target))

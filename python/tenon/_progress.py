"""A bar on the terminal for a read that takes long."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from typing import TypeAlias

Progress: TypeAlias = Callable[[int, int], object] | bool
"""A function of the bytes done and their total; True for a bar on a terminal; False for neither."""

_DELAY_SECONDS = 0.5
_WIDTH = 30


@contextlib.contextmanager
def reporting(progress: Progress) -> Iterator[Callable[[int, int], None] | None]:
    """The callback to give the library."""
    if callable(progress):

        def forward(done: int, total: int) -> None:
            progress(done, total)  # Its result need not be one that the library can take.

        yield forward
    elif progress and sys.stderr is not None and sys.stderr.isatty():
        yield from _bar()
    else:
        yield None


def _bar() -> Iterator[Callable[[int, int], None]]:
    first_shown = time.monotonic() + _DELAY_SECONDS
    is_shown = False

    def show(done: int, total: int) -> None:
        nonlocal is_shown
        if time.monotonic() >= first_shown:
            is_shown = True
            filled = "#" * (_WIDTH * done // max(total, 1))
            line = f"\rReading [{filled:{_WIDTH}}] {done >> 20} of {total >> 20} MiB"
            print(line, end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        if is_shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

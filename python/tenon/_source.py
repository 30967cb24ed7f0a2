"""Building a kernel library from a string of source."""

from __future__ import annotations

import os
from collections.abc import Sequence

from ._module import Module, load_module
from ._object import type_name


def load_source(
    text: str,
    language: str = "c++",
    *,
    options: Sequence[str | os.PathLike[str]] = (),
    architecture: str | None = None,
) -> Module:
    """Builds a kernel library with this machine's compiler, or finds it in the cache, and loads it.

    `language` is "c", "c++", "cuda" or "hip". `options` are more arguments for the compiler.
    `architecture`, such as "sm_90a" or "gfx942", replaces those of this machine's GPUs.
    A failure's RuntimeError has the compiler's message.
    """
    # Their imports would slow down `import tenon`.
    from . import _build_cache, _compilers

    if not isinstance(text, str):
        raise TypeError(f"the source is a str, not {type_name(text)}")
    if isinstance(options, str):
        raise TypeError("options is a list of the compiler's arguments, not a str")
    words = [os.fsdecode(option) for option in options]
    recipe = _compilers.recipe(text.removeprefix("\ufeff"), language, words, architecture)
    return load_module(_build_cache.library_for(recipe))

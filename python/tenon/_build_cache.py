"""The libraries that `load_source` has built.

Each recipe has a folder, named by its hash. That holds the source, the library under its own hash,
and a manifest of the files that the compiler read. Those two are only ever replaced whole.
"""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import json
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_MANIFEST = "manifest.json"


class Recipe(NamedTuple):
    """Everything that shapes a library, but for the headers that its source includes."""

    text: str
    file_name: str
    before: list[str]
    """The command, up to the source's name."""
    after: list[str]
    """The rest of the command, without the output."""
    inputs: list[str]
    """Files that the compiler will not list, such as itself and objects to link."""
    include_folders: list[str]
    """The folders that the caller named, where a new header may hide one that was read."""
    context: dict[str, str]
    """What else the compiler depends on, such as its environment. It is only hashed."""


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _root() -> Path:
    base = os.environ.get("XDG_CACHE_HOME", "")
    return (Path(base) if os.path.isabs(base) else Path.home() / ".cache") / "tenon" / "source"


def _stamp(path: str) -> list[int]:
    status = os.stat(path)
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _cached(folder: Path) -> Path | None:
    """A recipe's library, if that is whole and none of its inputs has changed."""
    try:
        manifest = json.loads((folder / _MANIFEST).read_bytes())
        library = folder / f"{manifest['library']}.so"
        if any(_stamp(path) != stamp for path, stamp in manifest["inputs"].items()):
            return None
        if any(map(os.path.exists, manifest["absent"])):
            return None
        return library if _hash(library.read_bytes()) == library.stem else None
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    with open(folder / "lock", "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)  # A child that was forked meanwhile has the file too.


def _prerequisites(rule: str) -> list[str]:
    """The files after the colon of a Make rule."""
    words = re.findall(r"(?:\\.|\S)+", rule.replace("\\\n", " ").partition(":")[2])
    return [re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words]


def _compile(recipe: Recipe, source: Path, output: Path) -> list[str]:
    """Gives the files that the compiler read."""
    import subprocess

    rule = output.with_suffix(".d")
    listing = ["-MD", "-MT", "library", "-MF", str(rule)]
    command = [*recipe.before, str(source), *recipe.after, *listing, "-o", str(output)]
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    if done.returncode or not output.exists():
        message = done.stdout.decode(errors="replace").rstrip()
        raise RuntimeError(
            f"cannot build the source: the compiler ended with status {done.returncode}\n"
            f"{message}\nThe command was: {shlex.join(command)}"
        )
    return _prerequisites(os.fsdecode(rule.read_bytes()))


def _possible_shadows(headers: list[str], include_folders: list[str]) -> list[str]:
    """The absent files that the compiler might have read in place of these headers."""
    folders = [Path(os.path.abspath(folder)) for folder in include_folders]
    names: set[Path] = set()
    for header in map(Path, headers):
        names.add(Path(header.name))
        names.update(header.relative_to(it) for it in folders if header.is_relative_to(it))
    paths = (folder / name for folder in folders for name in names)
    return sorted(str(path) for path in paths if not path.exists())


def _build(recipe: Recipe, folder: Path) -> Path:
    import tempfile

    source = folder / recipe.file_name
    source.write_bytes(recipe.text.encode(errors="surrogateescape"))
    started = source.stat().st_ctime_ns
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        output = Path(scratch, "library.so")
        files_read = _compile(recipe, source, output)
        library = folder / f"{_hash(output.read_bytes())}.so"
        output.replace(library)
        inputs = {*recipe.inputs, *files_read} - {str(source)}
        stamps = {os.path.abspath(path): _stamp(path) for path in inputs}
        # A file that changed during the build may have been read before or after.
        if all(changed <= started for _, _, changed in stamps.values()):
            draft = Path(scratch, _MANIFEST)
            absent = _possible_shadows(list(stamps), recipe.include_folders)
            manifest = {"library": library.stem, "inputs": stamps, "absent": absent}
            draft.write_text(json.dumps(manifest))
            draft.replace(folder / _MANIFEST)
    return library


def library_for(recipe: Recipe) -> Path:
    """The cached or newly built library. If several processes ask at once, one builds it."""
    folder = _root() / _hash(json.dumps([os.uname().machine, recipe]).encode())
    if library := _cached(folder):
        return library
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _locked(folder):
        return _cached(folder) or _build(recipe, folder)

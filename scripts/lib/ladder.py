"""Checks ladders of Rust modules: each may name only the modules that are declared before it.

Usage: ladder.py ROOT_FILE...

A root file's `mod` lines give the order. A name that it re-exports counts as its module's.
Test-only files are not checked.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

COMMENT_OR_STRING = re.compile(r"""//[^\n]*|'\\?.'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
DECLARATION = re.compile(r"^(?:pub(?:\([^)]*\))? )?mod (\w+);", re.MULTILINE)
PATH_START = re.compile(r"(?<![\w:])(?:crate|super)(?=::)")
TOKEN = re.compile(r"\s*(::|\w+|\S)")


def source(file: Path) -> str:
    """Its code, with comments and strings blanked and line numbers kept."""
    text = file.read_text(encoding="utf-8")
    return COMMENT_OR_STRING.sub(lambda found: "\n" * found[0].count("\n"), text)


def module_path(file: Path) -> list[str]:
    parts = list(file.with_suffix("").parts[1:])
    return parts[:-1] if parts[-1] in ("lib", "mod") else parts


def expand(text: str, at: int) -> list[list[str]]:
    """The paths that the path or `use` tree at an offset stands for."""
    paths: list[list[str]] = []
    prefixes: list[list[str]] = []
    path: list[str] = []
    continues = True  # Whether the next name adds to `path`.
    for found in TOKEN.finditer(text, at):
        token = found[1]
        if token == "::":
            continues = True
        elif continues and token.isidentifier():
            path = [*path, token]
            continues = False
        elif continues and token == "{":
            prefixes.append(path)
        elif not prefixes:
            break
        elif token == ",":
            paths.append(path)
            path = prefixes[-1]
            continues = True
        elif token == "}":
            paths.append(path)
            path = prefixes.pop()
            continues = False
    return [*paths, path]


def named_paths(file: Path) -> Iterator[tuple[int, list[str]]]:
    """Each path from the crate's root that the file names, with its line."""
    text = re.split(r"#\[cfg\(test\)\]\s*mod \w+ \{", source(file))[0]
    for start in PATH_START.finditer(text):
        for path in expand(text, start.start()):
            supers = path.count("super")
            base = module_path(file)[:-supers] if supers else []
            yield text.count("\n", 0, start.start()) + 1, base + path[max(supers, 1) :]


def violations(root: Path) -> Iterator[str]:
    text = source(root)
    prefix = module_path(root)
    order: list[str] = DECLARATION.findall(text)
    homes = {name: name for name in order}
    for export in re.finditer(r"\buse (\w+)::", text):
        if export[1] in order:
            homes |= {path[-1]: export[1] for path in expand(text, export.start(1))[::-1]}
            homes |= {name: name for name in order}
    for rank, name in enumerate(order):
        files = [*root.parent.glob(f"{name}.rs"), *root.parent.glob(f"{name}/**/*.rs")]
        for file in sorted(file for file in files if not file.stem.endswith("tests")):
            for line, path in named_paths(file):
                is_inside = path[: len(prefix)] == prefix and len(path) > len(prefix)
                used = homes.get(path[len(prefix)]) if is_inside else None
                if used in order[rank + 1 :]:
                    yield f"{file}:{line}: `{name}` uses `{used}`, which is above it in {root}"


def main() -> int:
    found = sorted({line for root in sys.argv[1:] for line in violations(Path(root))})
    for line in found:
        print(line, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())

"""Prints the licences of the crates that are compiled into Tenon's binaries, with their texts.

usage: licences.py TARGET_TRIPLE
"""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

NOTICE_PREFIXES = ("LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE")


def shipped_crates(triple: str) -> list[dict[str, Any]]:
    """What the workspace depends on, apart from what only tests and build scripts use."""
    command = ["cargo", "metadata", "--locked", "--format-version=1", "--filter-platform", triple]
    metadata = json.loads(subprocess.check_output(command, cwd=Path(__file__).parent))
    dependencies = {node["id"]: node["deps"] for node in metadata["resolve"]["nodes"]}
    reached = set()
    pending = list(metadata["workspace_members"])
    while pending:
        crate = pending.pop()
        if crate in reached:
            continue
        reached.add(crate)
        for edge in dependencies[crate]:
            # The other kinds are "dev" and "build".
            if any(use["kind"] is None for use in edge["dep_kinds"]):
                pending.append(edge["pkg"])
    reached -= set(metadata["workspace_members"])
    return [crate for crate in metadata["packages"] if crate["id"] in reached]


def main(triple: str) -> None:
    print("These binaries contain Rust's standard library (MIT OR Apache-2.0) and these crates.\n")
    users = defaultdict(list)
    for crate in sorted(shipped_crates(triple), key=lambda crate: crate["name"]):
        print(f"{crate['name']} {crate['version']}: {crate['license']}")
        for file in sorted(Path(crate["manifest_path"]).parent.iterdir()):
            if file.name.upper().startswith(NOTICE_PREFIXES) and file.is_file():
                users[file.read_text(encoding="utf-8").strip()].append(crate["name"])
    for text, names in users.items():
        print(f"\n==== {', '.join(dict.fromkeys(names))}\n\n{text}")


if __name__ == "__main__":
    main(*sys.argv[1:])

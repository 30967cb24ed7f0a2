"""Takes a page's steps in one folder, and compares what is printed with what the page shows."""

import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from steps import Command, File, Quotation, Step

ROOT = Path(__file__).resolve().parents[2]
PAGES = [
    str(page.relative_to(ROOT))
    for pattern in ("*.md", "docs/**/*.md", "python/*.md")
    for page in sorted(ROOT.glob(pattern))
]

# What differs from run to run: a pattern for the page's text, and one for what may be printed.
VARYING = {
    r"\.\.\.": r".*",
    r"0x[0-9a-f]{6,}": r"0x[0-9a-f]+",  # an address
    r"\d+\.\d+ us\b": r"[\d.]+ \w?s",  # a duration
    r"\d{5,}": r"\d+",  # a time, a process id or a checksum
    r"\n +": r"\s*",  # a long line that the page wraps
    r"Segmentation fault": r".*Segmentation fault.*",  # shells add to it
}

# Shown output that a command which fails must have, and one which succeeds must not.
FAILURE = r"^tenon: error: |Segmentation fault"


def matches(shown: str, printed: str) -> bool:
    def pattern(piece: str) -> str:
        for in_page, in_output in VARYING.items():
            if re.fullmatch(in_page, piece):
                return in_output
        return re.escape(piece)

    pieces = re.split(f"({'|'.join(VARYING)})", shown)
    return re.fullmatch("".join(map(pattern, pieces)), printed) is not None


@dataclass
class Reader:
    """A shell's state: `cd` and `export` hold for the commands that follow."""

    folder: Path
    environment: dict[str, str]

    def take(self, step: Step) -> None:
        match step:
            case File():
                (self.folder / step.name).write_text(step.text)
            case Quotation():
                found = step.text.strip() in (ROOT / step.path).read_text()
                assert found, f"line {step.line}: {step.path} does not have that text"
            case Command():
                done = self.run(step)
                report = f"line {step.line}: `{step.text}` ended with {done.returncode}, after:\n"
                report += done.stdout + (done.stderr or "")
                shows_failure = re.search(FAILURE, step.output or "", re.M)
                assert (done.returncode != 0) == bool(shows_failure), report
                if step.output is not None:
                    assert matches(step.output, done.stdout), f"{report}\nnot:\n{step.output}"

    def run(self, command: Command) -> subprocess.CompletedProcess[str]:
        with tempfile.NamedTemporaryFile() as state:
            script = f"ulimit -c 0; set -euo pipefail\n{command.text} && env -0 >'{state.name}'"
            done = subprocess.run(
                ["bash", "-c", script],
                cwd=self.folder,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT if command.shows_stderr else subprocess.PIPE,
                text=True,
            )
            if done.returncode == 0:
                variables = os.fsdecode(state.read()).split("\0")[:-1]
                self.environment = dict(variable.split("=", 1) for variable in variables)
                self.folder = Path(self.environment["PWD"])
        return done

"""Times Tenon beside upstream, turn about and in fresh processes, and prints Markdown tables.

usage: report.py OURS.so UPSTREAM.so PROGRAM_FOLDER SECTION [ROW_PREFIX]

Exits 1 if a target is missed. A whole run of the yardstick also redraws
docs/reference/performance.svg.
"""

import os
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean, median

import chart

ROOT = Path(__file__).resolve().parent.parent
GROUP_TARGETS = {
    "launch": 0.75,
    "value": 0.40,
    "container": 0.50,
    "error": 0.20,
    "graph": 0.40,
    "load": 0.75,
    "overall": 0.33,
}
# One library against itself varies by about a tenth on a row.
WORST_ROW = 1.10
LEAST_RATE_KEPT = 0.9
# Resident memory is counted in pages, and with the code that has run.
MEMORY_NOISE_KIB = 256

Command = list[str | Path]


def output(command: Command, **variables: str) -> list[str]:
    run = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    if run.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))}: {run.stdout}{run.stderr}exit {run.returncode}")
    return run.stdout.split()


def cells(*values: str) -> None:
    print(f"| {' | '.join(values)} |", flush=True)


def heading(*titles: str) -> None:
    print()
    cells(*titles)
    cells("---", *["---:"] * (len(titles) - 1))


def duration(nanoseconds: float) -> str:
    for unit, size in (("s", 1e9), ("ms", 1e6), ("µs", 1e3)):
        if nanoseconds >= size:
            return f"{nanoseconds / size:.3g} {unit}"
    return f"{nanoseconds:.3g} ns"


@dataclass
class Comparison:
    libraries: tuple[str, str]
    programs: Path
    prefix: str
    missed: list[str] = field(default_factory=list)

    def rows(self, *lister: str | Path) -> list[str]:
        rows = output(list(lister))
        chosen = [row for row in rows if row.startswith(self.prefix)]
        if not chosen:
            sys.exit(f"no row starts with '{self.prefix}'; there are: {' '.join(rows)}")
        return chosen

    def rounds(self, count: int, run: Callable[[str], list[str]]) -> list[list[list[float]]]:
        """Each library's figures from each of `count` runs."""
        runs = [
            [list(map(float, run(library))) for library in self.libraries] for _ in range(count)
        ]
        return [list(side) for side in zip(*runs, strict=True)]

    def measure(self, count: int, program: str, *args: str) -> list[list[list[float]]]:
        return self.rounds(count, lambda library: output([self.programs / program, library, *args]))

    def expect(self, name: str, is_met: bool) -> None:
        if not is_met:
            self.missed.append(name)

    def time_row(self, row: str, ours: float, theirs: float) -> None:
        cells(row, duration(ours), duration(theirs), f"{ours / theirs:.2f}")
        self.expect(row, ours / theirs <= WORST_ROW)

    def yardstick(self) -> None:
        heading("Row", "Tenon", "Upstream", "Ratio")
        ratios: dict[str, float] = {}
        for row in self.rows(self.programs / "rows"):
            ours, theirs = (min(side)[0] for side in self.measure(25, "rows", row))
            if row.startswith("limit."):
                cells(row, duration(min(ours, theirs)), "", "")
            else:
                self.time_row(row, ours, theirs)
                ratios[row] = ours / theirs
        groups: dict[str, list[float]] = defaultdict(list)
        for row, ratio in ratios.items():
            groups[row.split(".")[0]].append(ratio)
        if not self.prefix:
            groups["overall"] = list(ratios.values())
            (ROOT / "docs/reference/performance.svg").write_text(chart.draw(ratios))
        elif self.prefix.partition(".")[2]:
            return  # A group's target is for all of its rows.
        heading("Group", "Geometric mean", "Target")
        for group, members in groups.items():
            cells(group, f"{geometric_mean(members):.2f}", f"{GROUP_TARGETS[group]:.2f}")
            self.expect(group, geometric_mean(members) <= GROUP_TARGETS[group])

    def threads(self) -> None:
        heading("Row", "Tenon, alone", "Rate kept", "Upstream, alone", "Rate kept")
        for row in self.rows(self.programs / "threads"):
            sides = self.measure(5, "threads", row)
            alone = [duration(min(side)[0]) for side in sides]
            kept = [median(one / two for one, two in side) for side in sides]
            cells(row, alone[0], f"{kept[0]:.2f}", alone[1], f"{kept[1]:.2f}")
            self.expect(row, not row.startswith("own.") or kept[0] >= LEAST_RATE_KEPT)

    def scale(self) -> None:
        heading("Row: Tenon / upstream", "ns an item, 1x", "10x", "100x", "MiB, 10x", "100x")
        for row in self.rows(self.programs / "scale"):
            runs = [self.measure(2, "scale", row, factor) for factor in ("1", "10", "100")]
            best = [[min(side) for side in sides] for sides in runs]
            times = [f"{ours[0]:.0f} / {theirs[0]:.0f}" for ours, theirs in best]
            memory = [f"{ours[1] / 1024:.1f} / {theirs[1] / 1024:.1f}" for ours, theirs in best[1:]]
            cells(row, *times, *memory)
            (_, our_kib), (_, their_kib) = best[-1]
            self.expect(row, our_kib <= their_kib + MEMORY_NOISE_KIB)

    def python_row(self, row: str) -> list[float]:
        script = ROOT / "bench/python_rows.py"
        command: Command = [ROOT / "scripts/conformance", "exec", "python", script, row]
        sides = self.rounds(5, lambda library: output(command, TENON_LIBRARY=library))
        return [min(side)[0] for side in sides]

    def python(self) -> None:
        heading("Row", "Tenon", "Upstream", "Ratio")
        for row in self.rows(sys.executable, ROOT / "bench/python_rows.py"):
            self.time_row(row, *self.python_row(row))


def main(ours: str, upstream: str, programs: str, section: str, prefix: str = "") -> int:
    comparison = Comparison((ours, upstream), Path(programs), prefix)
    getattr(comparison, section)()
    print(f"\nmissed: {', '.join(comparison.missed) or 'nothing'}")
    return 1 if comparison.missed else 0


if __name__ == "__main__":
    if len(sys.argv) not in (5, 6):
        sys.exit(__doc__)
    sys.exit(main(*sys.argv[1:]))

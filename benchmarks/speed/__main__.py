"""Measures gate against its speed targets, prints a Markdown table, and exits 1 if one is missed."""

import argparse
import os
import platform
import sys

from benchmarks.speed.bench import AT_ONCE, RIVAL, Job, open_bench
from benchmarks.speed.targets import AGENTS, GROUPS, Row

_WITHOUT_RIVAL = {"growth", "transcripts", "load"}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(GROUPS), default=list(GROUPS), help="these rows alone")
    parser.add_argument("--repeat", type=int, default=3, help="runs of each job; the median counts (default: 3)")
    parser.add_argument("--scale", type=float, default=1.0, help="a share of each number of cases, for a quick look")
    asked = parser.parse_args()
    if asked.repeat < 1 or not 0 < asked.scale <= 10:
        parser.error("--repeat must be at least 1, and --scale above 0 and at most 10")

    def scaled(number: int) -> int:
        return number if number == 1 else max(1, round(number * asked.scale))

    busy = os.getloadavg()[0]
    with open_bench(asked.repeat) as bench:
        for tool in (*AGENTS, *([] if set(asked.only) <= _WITHOUT_RIVAL else [RIVAL])):
            bench.run(Job(tool, 1))  # compiles the libraries' bytecode, and fills the file cache
        rows = [row for name in dict.fromkeys(asked.only) for row in GROUPS[name](bench, scaled)]
    print("| Measure | gate | Against | Ratio | Target | |\n|---|---|---|---|---|---|")
    print("\n".join(map(_line, rows)))
    print(
        f"\nOne-call cases, {AT_ONCE} at once, median of {asked.repeat}. Python {platform.python_version()},"
        f" {platform.system()} {platform.machine()}, {os.cpu_count()} cores, load average {busy:.1f} at the start."
    )
    if asked.scale != 1:
        print(f"At {asked.scale:g} of the sizes for which the targets are set.")
    return 0 if all(row.met for row in rows) else 1


def _line(row: Row) -> str:
    ours, other = (f"{value:,.{2 if row.unit == 's' else 0}f} {row.unit}" for value in (row.ours, row.other))
    target = f"{row.least:g} to {row.most:g}" if row.least else f"at most {row.most:g}"
    cells = (row.what, ours, f"{other} ({row.other_is})", f"{row.ratio:.2f}", target, "met" if row.met else "MISSED")
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    sys.exit(main())

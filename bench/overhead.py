"""Prints what Chaperone costs beside a native run and beside other tools.

To extend it, add a row to wrappers() or to WORKLOADS.
"""

import argparse
import os
import platform
import shutil
import statistics
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass

from footprint import monitor_peak_kib
from timing import Command, paired_ratio, time_interleaved

TREE_SIZE = 100


def wrappers(chaperone: str) -> dict[str, Command]:
    """The words that go before a workload's command."""
    return {
        "native": [],
        "native again": [],
        "chaperone": [chaperone, "run", "--"],
        "chaperone audit": [chaperone, "run", "-s", "audit", "--log", os.devnull, "--"],
        "strace -f": [shutil.which("strace") or "strace", "-f", "-o", os.devnull],
    }


@dataclass(frozen=True)
class Workload:
    command: Command
    rounds: int
    comparisons: list[tuple[str, str]]  # a wrapper, and the one that it is divided by


# Shows how much of a ratio is noise.
CONTROL = ("native again", "native")

WORKLOADS = {
    "tar": Workload(
        ["tar", "cf", "include.tar", "-C", "/usr", "include"],
        rounds=61,
        comparisons=[CONTROL, ("chaperone", "native")],
    ),
    "start": Workload(
        ["/bin/true"],
        rounds=201,
        comparisons=[
            CONTROL,
            ("chaperone", "native"),
            ("chaperone", "strace -f"),
            ("chaperone audit", "strace -f"),
        ],
    ),
}


def report_time(workload: Workload, prefixes: Mapping[str, Command], rounds: int) -> None:
    names = {name for pair in workload.comparisons for name in pair}
    commands = {name: [*prefixes[name], *workload.command] for name in names}
    # In memory where there is room, since a disk's write-back would drown the differences.
    roomy = os.path.isdir("/dev/shm") and shutil.disk_usage("/dev/shm").free > 1 << 30
    with tempfile.TemporaryDirectory(dir="/dev/shm" if roomy else None) as scratch:
        samples = time_interleaved(commands, rounds, scratch)

    print(f"\n`{' '.join(workload.command)}`, {rounds} rounds\n")
    print("| Run | Against | Median times (ms) | Median ratio | Quartiles |")
    print("|---|---|---|---|---|")
    for name, baseline in workload.comparisons:
        ratio = paired_ratio(samples[name], samples[baseline])
        ours, theirs = (statistics.median(samples[each]) * 1000 for each in (name, baseline))
        print(
            f"| {name} | {baseline} | {ours:.2f} / {theirs:.2f} | {ratio.median:.3f} "
            f"| {ratio.low:.3f} to {ratio.high:.3f} |"
        )


def report_memory(prefixes: Mapping[str, Command]) -> None:
    print(f"\nA tree of {TREE_SIZE} processes\n")
    print("| Run | Monitor's peak RSS (MB) |")
    print("|---|---|")
    for name in ("chaperone", "chaperone audit"):
        print(f"| {name} | {monitor_peak_kib(prefixes[name], TREE_SIZE) * 1024 / 1e6:.1f} |")


def main() -> None:
    measures = [*WORKLOADS, "memory"]
    parser = argparse.ArgumentParser(description="Measures Chaperone's overhead.")
    parser.add_argument("chaperone", help="the program to measure")
    parser.add_argument("--only", action="append", choices=measures, help="may be repeated")
    parser.add_argument("--rounds", type=int, help="instead of each workload's own number")
    options = parser.parse_args()
    if options.rounds is not None and options.rounds < 2:
        parser.error("--rounds must be at least 2")

    prefixes = wrappers(os.path.abspath(options.chaperone))
    print(f"Linux {platform.release()}, {platform.machine()}, {os.cpu_count()} processors")
    for name in options.only or measures:
        if name in WORKLOADS:
            report_time(WORKLOADS[name], prefixes, options.rounds or WORKLOADS[name].rounds)
        else:
            report_memory(prefixes)


if __name__ == "__main__":
    main()

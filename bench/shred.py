"""Prints what shred costs beside a native run, and how many stamps and secrets survive it."""

import os
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import leftovers
import stamps
from c_project import BUILD, unpack_zlib, write_c_project
from timing import Command, machine, option_parser, paired_ratio, time_interleaved

# Both do little but make and drop blocks of mixed sizes: some 100 and 400 MB of them.
PERL = """
for my $round (1 .. 8) {
  my %rows;
  $rows{"key$_"} = [$_, "x" x ($_ % 200), {name => "n$_"}] for 1 .. 20000;
  my $text = join ",", map { "$_=$rows{$_}[1]" } keys %rows;
  my @fields = split /,/, $text;
}"""
PYTHON = """
import json
for round in range(6):
    rows = {f"key{i}": [i, "x" * (i % 900), {"name": f"n{i}"}] for i in range(10000)}
    fields = json.dumps(json.loads(json.dumps(rows))).split(",")
"""

# One job that runs through several sweeps, with a stack that keeps growing and shrinking.
RECURSION = """
static long descend(int n) {
  volatile char frame[256];
  frame[n % 256] = n;
  return n < 2 ? n : descend(n - 1) + descend(n - 2) + frame[n % 256];
}
static long enter(int levels) {
  volatile char frame[4000];
  frame[0] = 1;
  return levels > 0 ? enter(levels - 1) + frame[0] : descend(25);
}
int main(void) { for (int i = 0; i < 1000; ++i) enter(i % 500); }
"""


def compile_recursion(scratch: Path) -> None:
    (scratch / "recursion.c").write_text(RECURSION)
    subprocess.run(["gcc", "-O1", "-o", "recursion", "recursion.c"], cwd=scratch, check=True)


@dataclass(frozen=True)
class Workload:
    command: Command
    rounds: int
    settings: Command = ()
    prepare: Callable[[Path], None] = lambda scratch: None


HEAP_ALONE = ["-p", "stack=false", "-p", "pages=false"]
STACK_ALONE = ["-p", "heap=false", "-p", "pages=false"]
WORKLOADS = {
    "perl": Workload(["perl", "-e", PERL], 31),
    "python": Workload(["/usr/bin/python3", "-I", "-c", PYTHON], 31),
    "perl-heap": Workload(["perl", "-e", PERL], 31, HEAP_ALONE),
    "python-heap": Workload(["/usr/bin/python3", "-I", "-c", PYTHON], 31, HEAP_ALONE),
    "build": Workload(BUILD, 21, prepare=write_c_project),
    "zlib": Workload(BUILD, 21, prepare=unpack_zlib),
    "stack": Workload(["./recursion"], 13, STACK_ALONE, compile_recursion),
    "stack-0.01": Workload(
        ["./recursion"], 13, [*STACK_ALONE, "-p", "period=0.01"], compile_recursion
    ),
}


def report_time(name: str, chaperone: str, rounds: int | None, scratch: Path) -> None:
    workload = WORKLOADS[name]
    workload.prepare(scratch)
    shredding = [chaperone, "run", "-s", "shred", *workload.settings, "--", *workload.command]
    commands = {"native": workload.command, "again": workload.command, "shred": shredding}
    samples = time_interleaved(commands, rounds or workload.rounds, os.fspath(scratch))
    ratio, control = (paired_ratio(samples[each], samples["native"]) for each in ("shred", "again"))
    print(
        f"| {name} | {statistics.median(samples['native']) * 1000:.0f} "
        f"| {ratio.median:.3f} ± {ratio.margin:.3f} | {ratio.low:.3f} to {ratio.high:.3f} "
        f"| {control.median:.3f} |",
        flush=True,
    )


def report_stamps(curves: Mapping[str, stamps.Curve]) -> None:
    print("\n| Stamps left | At once | At the end | None from (s) |\n|---|---|---|---|")
    for name, curve in curves.items():
        gone = next((f"{seconds:.1f}" for seconds, left in curve if left == 0), "never")
        print(f"| {name} | {curve[0][1]:.1f}% | {curve[-1][1]:.1f}% | {gone} |")


def main() -> None:
    measures = [*WORKLOADS, "stamps", "copies"]
    parser = option_parser("Measures the supervisor shred.", measures)
    parser.add_argument("--plot", type=Path, help="write the stamps' curves to this SVG file")
    options = parser.parse_args()

    chaperone = options.chaperone
    chosen = options.only or measures
    print(f"{machine()}\n")
    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory)
        print("| Job | Native (ms) | Median ratio | Quartiles | Native again |")
        print("|---|---|---|---|---|")
        for name in filter(WORKLOADS.__contains__, chosen):
            report_time(name, chaperone, options.rounds, scratch)
        if "stamps" in chosen:
            curves = stamps.measure(chaperone, scratch)
            report_stamps(curves)
            if options.plot:
                options.plot.write_text(stamps.plot(curves))
        if "copies" in chosen:
            leftovers.report(chaperone, scratch)


if __name__ == "__main__":
    main()

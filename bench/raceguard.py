"""Prints what RaceGuard costs beside a native run."""

import argparse
import os
import tempfile
from pathlib import Path

from c_project import BUILD, write_c_project
from timing import paired_ratio, time_interleaved

WORKLOADS = {
    "build": (BUILD, 25),
    "tar": (["tar", "cf", "include.tar", "-C", "/usr", "include"], 7),
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Measures the supervisor raceguard.")
    parser.add_argument("chaperone", help="the program to measure")
    parser.add_argument("--only", action="append", choices=WORKLOADS, help="may be repeated")
    parser.add_argument("--rounds", type=int, help="instead of each workload's own number")
    options = parser.parse_args()
    guard = [os.path.abspath(options.chaperone), "run", "-s", "raceguard", "--"]

    print("| Job | Median ratio | Quartiles | Native again |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        write_c_project(Path(scratch))
        for name in options.only or WORKLOADS:
            command, rounds = WORKLOADS[name]
            commands = {"native": command, "again": command, "guarded": [*guard, *command]}
            samples = time_interleaved(commands, options.rounds or rounds, scratch)
            ratio = paired_ratio(samples["guarded"], samples["native"])
            control = paired_ratio(samples["again"], samples["native"])
            print(
                f"| {name} | {ratio.median:.3f} | {ratio.low:.3f} to {ratio.high:.3f} "
                f"| {control.median:.3f} |"
            )


if __name__ == "__main__":
    main()

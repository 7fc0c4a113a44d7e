"""Prints what a journal costs, beside `cp -a` of the tree, for trees of two sizes."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from timing import Command, option_parser, paired_ratio, time_interleaved

SIZES = (100, 100_000)
EDIT = "for f in tree/0/[0-9]; do echo >>$f; done; mv tree moved; mv moved tree"


def plant(top: Path, count: int) -> None:
    for number in range(count):
        directory = top / "tree" / str(number // 100)
        directory.mkdir(parents=True, exist_ok=True)
        (directory / str(number % 100)).write_bytes(bytes(2000))


def journalled(chaperone: str, command: Command) -> Command:
    return [chaperone, "run", "-s", "journal", "-p", "dir=saved", "--", *command]


def measure(chaperone: str, top: Path, rounds: int) -> None:
    def clean() -> None:
        if (top / "saved").exists():
            subprocess.run([chaperone, "undo", "saved"], cwd=top, check=True, capture_output=True)
        for name in "saved", "copy":
            shutil.rmtree(top / name, ignore_errors=True)

    commands = {
        "`cp -a` of the tree": ["cp", "-a", "tree", "copy"],
        "Start of `/bin/true`": journalled(chaperone, ["/bin/true"]),
        "Ten files changed, the tree renamed": journalled(chaperone, ["sh", "-c", EDIT]),
        "`rm -r` of the tree": journalled(chaperone, ["rm", "-r", "tree"]),
    }
    times = time_interleaved(commands, rounds, str(top), clean)
    for name, samples in times.items():
        ratio = paired_ratio(samples, times["`cp -a` of the tree"])
        middle = sorted(samples)[len(samples) // 2]
        print(f"| {top.name} | {name} | {1000 * middle:.0f} | {ratio.median:.3g} |", flush=True)


def main() -> None:
    options = option_parser(__doc__).parse_args()
    print("| Files | Job | ms | Over `cp -a` |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for size in SIZES:
            plant(Path(scratch, f"{size:,}"), size)
            measure(options.chaperone, Path(scratch, f"{size:,}"), options.rounds or 3)


if __name__ == "__main__":
    main()

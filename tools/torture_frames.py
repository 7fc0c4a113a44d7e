"""Runs GCC's gcc.c-torture/execute programs with and without chaperone-clear-frames.

Fails if one that passes without the flags does not build or pass with them.
"""

import argparse
import os
import resource
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from torture import own_options, succeeds, unpack


def passes(source: Path, options: list[str]) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        build = ["gcc", "-w", *own_options(source), str(source), *options, "-lm"]
        return succeeds(build, Path(scratch)) and succeeds(["./a.out"], Path(scratch))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path, help="where Chaperone is built or installed")
    parser.add_argument("work", type=Path, help="where the sources are kept")
    parser.add_argument("--every", type=int, default=1, help="take only every Nth program")
    options = parser.parse_args()

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    description = options.prefix.resolve() / "share/pkgconfig/chaperone-clear-frames.pc"
    flags = shlex.split(subprocess.check_output(["pkg-config", "--libs", description], text=True))
    directory = unpack(options.work.resolve())
    sources = sorted([*directory.glob("*.c"), *directory.glob("ieee/*.c")])[:: options.every]

    def judge(source: Path, level: str) -> str:
        if passes(source, [level, "-fchecking", *flags]):
            return "passes"
        if not passes(source, [level]):
            return "fails anyway"
        print(f"{source.name} {level}: passes only without the flags", flush=True)
        return "differs"

    differs = False
    for level in "-O0", "-O2":
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            verdicts = list(pool.map(judge, sources, [level] * len(sources)))
        print(level, {verdict: verdicts.count(verdict) for verdict in sorted(set(verdicts))})
        differs |= "differs" in verdicts or "passes" not in verdicts
    return int(differs)


if __name__ == "__main__":
    sys.exit(main())

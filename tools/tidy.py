"""Runs clang-tidy on the sources whose inputs have changed since they last passed.

usage: tidy.py BUILD-DIRECTORY SOURCE...
"""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

CLANG_TIDY = "clang-tidy-19"
# The commands are GCC's, and Clang does not know all of its warnings.
OPTIONS = ["--quiet", "--extra-arg=-Wno-unknown-warning-option"]


@dataclass(frozen=True)
class Unit:
    source: Path
    directory: str
    command: str


@functools.cache
def file_digest(path: str) -> str:
    try:
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()
    except FileNotFoundError:
        return "absent"


@functools.cache
def tool_version() -> str:
    return subprocess.check_output([CLANG_TIDY, "--version"], text=True)


def find_inputs(unit: Unit) -> list[str]:
    """The source, all that it includes, and every place a configuration could be."""
    words = shlex.split(unit.command)
    output = words.index("-o")
    del words[output : output + 2]
    rule = subprocess.run([*words, "-M"], cwd=unit.directory, capture_output=True, text=True)
    included = shlex.split(rule.stdout.replace("\\\n", " "))[1:]
    configurations = [str(parent / ".clang-tidy") for parent in unit.source.parents]
    return [str(unit.source), *included, *configurations]


def fingerprint(unit: Unit, inputs: list[str]) -> str:
    parts = [tool_version(), *OPTIONS, unit.command, *map(file_digest, inputs)]
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


def check(build: Path, unit: Unit) -> bool:
    stamp = build / "tidy-stamps" / hashlib.sha256(bytes(unit.source)).hexdigest()
    if stamp.exists():
        passed, _, listed = stamp.read_text().partition("\n")
        if passed == fingerprint(unit, listed.splitlines()):
            return True

    # Taken first, so that an edit during the run is not recorded as checked.
    inputs = find_inputs(unit)
    checked = fingerprint(unit, inputs)
    tidy = subprocess.run(
        [CLANG_TIDY, *OPTIONS, "-p", build, unit.source], capture_output=True, text=True
    )
    if tidy.returncode != 0:
        print(tidy.stdout or tidy.stderr, end="", flush=True)
        return False
    stamp.parent.mkdir(exist_ok=True)
    stamp.write_text("\n".join([checked, *inputs]))
    return True


def main(build: Path, sources: list[Path]) -> int:
    units = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"]).resolve()
        units[source] = Unit(source, entry["directory"], entry["command"])

    unbuilt = [source for source in sources if source not in units]
    for source in unbuilt:
        print(f"{source}: no target compiles this file, so it cannot be checked")

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        built = [units[source] for source in sources if source in units]
        results = list(pool.map(functools.partial(check, build), built))
    return 0 if all(results) and not unbuilt else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), [Path(name).resolve() for name in sys.argv[2:]]))

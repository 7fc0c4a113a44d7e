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
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from source_batches import split_into_batches
from tidy_batch import JoinedText

CLANG_TIDY = "clang-tidy-19"
# The commands are GCC's. Clang does not know all of its warnings, and objects to its std::stable_sort.
OPTIONS = ["--quiet", "--extra-arg=-Wno-unknown-warning-option", "--extra-arg=-Wno-deprecated-declarations"]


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


def stamp_of(build: Path, unit: Unit) -> Path:
    return build / "tidy-stamps" / hashlib.sha256(bytes(unit.source)).hexdigest()


def has_passed(build: Path, unit: Unit) -> bool:
    stamp = stamp_of(build, unit)
    if not stamp.exists():
        return False
    passed, _, listed = stamp.read_text().partition("\n")
    return passed == fingerprint(unit, listed.splitlines())


def find_faults(build: Path, sources: list[Path]) -> str:
    """The batch poses as its first source, and so gets that one's command and configuration."""
    joined = JoinedText(sources)
    with tempfile.TemporaryDirectory() as scratch:
        text, overlay = Path(scratch, "text"), Path(scratch, "overlay")
        text.write_text(joined.text)
        entry = {"type": "file", "name": str(sources[0]), "external-contents": str(text)}
        layout = {"version": 0, "use-external-names": False, "roots": [entry]}
        overlay.write_text(json.dumps(layout))
        tidy = subprocess.run(
            [CLANG_TIDY, *OPTIONS, f"--vfsoverlay={overlay}", "-p", build, sources[0]],
            capture_output=True,
            text=True,
        )
    if tidy.returncode == 0:
        return ""
    return joined.relocate(tidy.stdout or tidy.stderr or f"{CLANG_TIDY} died on {sources[0]}\n")


def check(build: Path, batch: list[Unit]) -> bool:
    # Taken first, so that an edit during the run is not recorded as checked.
    inputs = [find_inputs(unit) for unit in batch]
    stamps = ["\n".join([fingerprint(*pair), *pair[1]]) for pair in zip(batch, inputs)]
    report = find_faults(build, [unit.source for unit in batch])
    if len(batch) > 1 and "[clang-diagnostic-" in report:
        # The compiler may object only to the sources' being together.
        half = len(batch) // 2
        return all([check(build, batch[:half]), check(build, batch[half:])])
    if report:
        print(report, end="", flush=True)
        return False
    for unit, stamp in zip(batch, stamps):
        stamp_of(build, unit).parent.mkdir(exist_ok=True)
        stamp_of(build, unit).write_text(stamp)
    return True


def make_batches(units: list[Unit]) -> list[list[Unit]]:
    """Joins C++ sources of one folder and the same options. The largest batches come first."""
    groups: dict[tuple[Path, str], dict[Path, Unit]] = {}
    for unit in units:
        options = unit.command.partition(" -o ")[0]
        place = unit.source.parent if unit.source.suffix == ".cc" else unit.source
        groups.setdefault((place, options), {})[unit.source] = unit
    batches = [
        [group[source] for source in sources]
        for group in groups.values()
        for sources in split_into_batches(list(group))
    ]
    return sorted(batches, key=len, reverse=True)


def main(build: Path, sources: list[Path]) -> int:
    units = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"]).resolve()
        units[source] = Unit(source, entry["directory"], entry["command"])

    unbuilt = [source for source in sources if source not in units]
    for source in unbuilt:
        print(f"{source}: no target compiles this file, so it cannot be checked")

    built = [units[source] for source in sources if source in units]
    # What the analyzer finds in a source depends on its batch, so a batch is checked whole, as it
    # is in a clean checkout.
    batches = [
        batch for batch in make_batches(built) if not all(has_passed(build, unit) for unit in batch)
    ]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(functools.partial(check, build), batches))
    return 0 if all(results) and not unbuilt else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), [Path(name).resolve() for name in sys.argv[2:]]))

"""Has the guest `raw_calls` make system calls by number, on either ABI."""

import functools
import os
from collections.abc import Sequence
from dataclasses import dataclass

from harness import processor
from harness.box import Argv, Box
from harness.stage import SOURCE_ROOT

AT_FDCWD = -100
# For an ABI that has only the calls with a directory descriptor.
# Each has the positions of the arguments that get one in front.
SUCCESSORS = {
    "open": ("openat", {0}),
    "access": ("faccessat", {0}),
    "stat": ("newfstatat", {0}),
    "mkdir": ("mkdirat", {0}),
    "unlink": ("unlinkat", {0}),
    "symlink": ("symlinkat", {1}),
    "rename": ("renameat", {0, 1}),
}


@dataclass(frozen=True)
class Entry:
    """One way to make a call on one ABI."""

    name: str
    call: str  # its name in the call table
    number: str  # "102/3" for a part of socketcall
    deviations: tuple[str, ...]

    def words(self, *args: object) -> list[object]:
        number, _, selector = self.number.partition("/")
        if selector:
            return [int(number), int(selector), list(args)]
        return [int(number), *([list(args)] if "block=r0" in self.deviations else args)]


@functools.cache
def entries(width: str) -> tuple[Entry, ...]:
    if width == "32":
        processor.require_x86("32-bit ABI that Chaperone supervises")
    table = SOURCE_ROOT / processor.FOLDER / f"{'i386' if width == '32' else processor.NAME}.abi"
    found = []
    for line in table.read_text().splitlines():
        if line[:1].isdigit():
            number, name, *rest = line.partition("#")[0].split()
            found.append(Entry(name, rest[1] if rest[:1] == ["="] else name, number, tuple(rest)))
    return tuple(found)


def call(width: str, name: str, *args: object) -> list[object]:
    if name in SUCCESSORS and all(entry.name != name for entry in entries(width)):
        successor, paths = SUCCESSORS[name]
        words: list[object] = []
        for position, argument in enumerate(args):
            words += [AT_FDCWD, argument] if position in paths else [argument]
        return call(width, successor, *words, 0)
    return next(entry for entry in reversed(entries(width)) if entry.name == name).words(*args)


def _token(value: object) -> str:
    if isinstance(value, list):
        return " ".join(["[", *map(_token, value), "]"])
    return str(value) if isinstance(value, int) else "x" + os.fsencode(value).hex()


def make_calls(box: Box, options: Argv | None, calls: Sequence[list], width: str = "") -> list[int]:
    """Returns the results; of a native run if `options` is None."""
    guest = [box.guest("raw_calls" + width)]
    script = "".join(" ".join(map(_token, words)) + "\n" for words in calls)
    outcome = box.native(guest if options is None else box.command(options, guest), input=script)
    assert (outcome.returncode, outcome.stderr) == (0, "")
    return [int(line) for line in outcome.stdout.split()]

"""Fixtures for the tests of shred and of `chaperone residue`."""

import resource
from collections import Counter
from pathlib import Path

import pytest

from harness.box import Argv, Box, Outcome


class Shredder:
    """Runs commands under shred, with events going to "log", and looks for what is left."""

    def __init__(self, box: Box) -> None:
        self._box = box

    def options(self, **settings: object) -> list[object]:
        words: list[object] = ["--log", self._box.dir / "log", "-s", "shred"]
        for key, value in settings.items():
            words += ["-p", f"{key}={value}"]
        return words

    def command(self, argv: Argv, **settings: object) -> list[object]:
        return self._box.command(self.options(**settings), argv)

    def like_native(self, argv: Argv, *, env=None, **settings: object) -> Outcome:
        expected = self._box.native(argv, env=env)
        assert self._box.native(self.command(argv, **settings), env=env) == expected
        return expected

    def notes(self) -> list[str]:
        return [event["message"] for event in self._box.events() if event["action"] == "note"]

    def residue(self, target: object, secret: str = "STAMP-OF-") -> Counter:
        """The copies in each kind of region."""
        self._box.write("needle", secret)
        outcome = self._box.chaperone("residue", target, "--needle-file", "needle")
        assert (outcome.returncode, outcome.stderr) == (0, "")
        *rows, total = [line.split(maxsplit=2) for line in outcome.stdout.splitlines()]
        copies = Counter()
        for count, _, name in rows:
            copies[name] += int(count)
        assert total == [str(copies.total()), "total"]
        return copies

    def left_by(self, argv: Argv) -> int:
        """Runs a guest until it says that it is done, and counts the stamps in its memory."""
        # Lazy binding would save the vector registers, with what was last copied, on the stack.
        process = self._box.start(argv, env={"LD_BIND_NOW": "1"})
        assert process.stdout.readline().endswith(" done\n")
        stamps = self.residue(process.pid).total()
        process.communicate()
        return stamps


@pytest.fixture
def shred(box):
    return Shredder(box)


@pytest.fixture
def intact(box, shred, width):
    """Checks that the cases of the guest `live_data` come out as they do natively."""

    def check(cases: str, **settings: object) -> None:
        outcome = shred.like_native([box.guest("live_data" + width), *cases.split()], **settings)
        assert outcome.stdout.splitlines() == [f"{case}: intact" for case in cases.split()]

    return check


@pytest.fixture
def core_of(box):
    """Runs a command that dies of a signal, and returns its core file."""
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    if not pattern.startswith("core") or "/" in pattern:
        pytest.skip(f"this machine sends core dumps to {pattern.strip()}")
    _, limit = resource.getrlimit(resource.RLIMIT_CORE)
    if limit != resource.RLIM_INFINITY:
        pytest.skip("the size of core files has a hard limit")

    def dump(argv: Argv, **native) -> Path:
        for old in box.dir.glob("core*"):
            old.unlink()
        box.native(
            argv, prepare=lambda: resource.setrlimit(resource.RLIMIT_CORE, (limit, limit)), **native
        )
        [core] = box.dir.glob("core*")
        return core

    return dump


@pytest.fixture
def compile_c(box):
    """Builds a program or library from a few lines of C, or of C++ if `compiler` says so."""

    def build(name: str, source: str, *flags: str, compiler: str = "gcc") -> Path:
        box.write(f"{name}.c", source)
        assert box.native([compiler, "-w", f"{name}.c", "-o", name, *flags]) == Outcome(0, "", "")
        return box.dir / name

    return build

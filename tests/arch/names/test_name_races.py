"""A race for each thing that a lookup reads; docs/architecture.md has the list."""

import contextlib
import socket
from pathlib import Path
from typing import NamedTuple

import pytest

from harness.box import sh
from harness.confine import confined
from harness.marks import as_one_user

# A naive supervisor is beaten long before this; the guest stops at its first success.
UNGUARDED_TRIES = 99_999
TRIES = [100, pytest.param(100_000, marks=[pytest.mark.slow, pytest.mark.timeout(1800)])]

# The calls that the guest tries: open, chmod and a socket's connect.
RACES = {
    "bytes": "oc",
    "directory": "oc",
    "descriptor": "ocs",
    "shared-descriptor": "ocs",
    "rename": "ocs",
    "removal": "ocs",
    "other-directory": "ocs",
    "other-descriptor": "ocs",
    "exec": "c",
    "exec-by-thread": "ocs",
    "close-on-exec": "ocs",
    "reused-pid": "ocs",
}
# confine allows none of these at all.
PRIVILEGED_RACES = {"root": "oc", "mount": "ocs", "mapping": "c"}

OUTSIDE_HELPERS = {"reused-pid": "next-pid", "outsiders-pid": "take-pid", "outsider": "outsider"}

IN_NAMESPACES = {
    "outsiders-pid": ["unshare", "-Urpf", "--mount-proc", "--kill-child"],
    "reused-pid": ["unshare", "-Urpf", "--mount-proc", "--kill-child"],
    "root": ["unshare", "-Ur"],
    "mount": ["unshare", "-Urm"],
}


class Counts(NamedTuple):
    allowed: int
    refused: int
    denied: int


class Doors:
    def __init__(self, box, stack):
        self.box = box
        self.guest = box.guest("name_races")
        for side in range(2):
            box.write(f"door{side}/file", "SECRET" * side, 0o755)
            box.write(f"door{side}/tool", Path(self.guest).read_bytes(), 0o755)
            line = f"#!{box.guest('script_races')} {['harmless', 'SECRET'][side]}\n"
            box.write(f"door{side}/script", line, 0o755)
            server = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
            server.bind(str(box.dir / f"door{side}/sock"))
            box.own(box.dir / f"door{side}/sock")
        for directory, door in [("cover", "door0"), ("covered", "door1"), ("run", "door0")]:
            box.write(f"{directory}/keep", "")
            (box.dir / directory / "entry").symlink_to(f"../{door}")

    def guarded(self, guard, argv):
        box = self.box
        options = ["--log", "/dev/null"]
        if guard == "spec":
            return box.command([*options, "-s", box.supervisor("doors")], argv)
        if guard == "naive":
            settings = ["-p", "lock=false", "-p", "confine=false", "-p", "name=door1/"]
            return box.command([*options, "-s", box.supervisor("deny_path"), *settings], argv)
        options += ["--write", ".", "--write", "../door0", "--write", "../door0/sock"]
        options += ["--read", "../door1/tool"]
        if guard == "deny":
            options += ["--read", "../door1", "--deny", "**/door1/file", "--deny", "**/door1/script"]
        return confined(box, options, argv, "landlock" if guard == "deny" else guard)

    def count(self, command):
        outcome = self.box.native(command, cwd=self.box.dir / "run")
        assert (outcome.returncode, outcome.stderr) == (0, "")
        for name in ["new", "0"]:
            (self.box.dir / "run" / name).unlink(missing_ok=True)
        return Counts(*map(int, outcome.stdout.split()))

    def race(self, guard, race, calls, tries):
        command = self.guarded(guard, [self.guest, race, calls, tries])
        if helper := OUTSIDE_HELPERS.get(race):
            script = f'env -i A=SECRET {self.guest} {helper} - 0 & "$@"; status=$?; kill $!; wait; exit $status'
            command = sh(script, *command)
        if race == "mapping":
            command = ["bash", "-c", 'exec "$@" 100<../door1/tool', "bash", *command]
        namespaces = IN_NAMESPACES.get(race, [])
        if namespaces and self.box.native([*namespaces, "true"]).returncode != 0:
            pytest.skip("this user cannot make namespaces")
        return self.count([*namespaces, *command])

    def check(self, guard, race, calls, tries):
        assert_held(self.race(guard, race, calls, tries), tries)
        assert self.race("naive", race, calls, UNGUARDED_TRIES).denied == 1


def assert_held(counts, tries):
    assert counts.denied == 0
    assert counts.allowed > 0 and counts.refused > 0 and counts.allowed + counts.refused >= tries


@pytest.fixture
def doors(box):
    with contextlib.ExitStack() as stack:
        yield Doors(box, stack)


@as_one_user
@pytest.mark.parametrize("tries", TRIES)
@pytest.mark.parametrize("guard", ["landlock", "monitor", "spec"])
@pytest.mark.parametrize("race", RACES)
def test_a_checked_name_keeps_its_meaning(doors, race, guard, tries):
    doors.check(guard, race, RACES[race], tries)


@pytest.mark.parametrize("race", ["rename", "exec-by-thread"])
def test_a_deny_rule_holds_too(doors, race):
    doors.check("deny", race, "o", 100)


@pytest.mark.parametrize("box", [pytest.param("root", marks=pytest.mark.as_root)], indirect=True)
@pytest.mark.parametrize("tries", TRIES)
@pytest.mark.parametrize("race", PRIVILEGED_RACES)
def test_nor_do_privileges_change_it(doors, race, tries):
    doors.check("spec", race, PRIVILEGED_RACES[race], tries)


@as_one_user
@pytest.mark.parametrize("tries", TRIES)
@pytest.mark.parametrize(("guard", "calls"), [("landlock", "ocs"), ("monitor", "cs")])
def test_a_process_outside_cannot_lead_an_unfenced_call_astray(doors, guard, calls, tries):
    doors.check(guard, "outsider", calls, tries)


@as_one_user
@pytest.mark.parametrize("tries", TRIES)
@pytest.mark.parametrize("guard", ["landlock", "monitor"])
def test_nor_take_over_the_id_of_a_process_inside(doors, guard, tries):
    doors.check(guard, "outsiders-pid", "o", tries)


@as_one_user
@pytest.mark.parametrize("tries", TRIES)
@pytest.mark.parametrize("guard", ["deny", "monitor"])
@pytest.mark.parametrize("kind", ["file", "memfd", "mode"])
def test_a_first_line_that_keeps_changing_runs_no_denied_script(doors, kind, guard, tries):
    guest = doors.box.guest("script_races")
    assert_held(doors.count(doors.guarded(guard, [guest, kind, tries])), tries)
    assert doors.count(doors.guarded("naive", [guest, kind, UNGUARDED_TRIES])).denied == 1

"""What the rows of calls.tbl say that their calls do, and the generator's errors about that."""

import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
TABLES = ROOT / "runtime/table"
sys.path.insert(0, str(TABLES))

from call_parser import read_calls  # noqa: E402
from constant_sets import read_constants  # noqa: E402
from table_source import TableError  # noqa: E402

CONSTANTS = read_constants([TABLES / "constants.tbl", ROOT / "arch/x86/constants.tbl"])
TABLE = read_calls(TABLES / "calls.tbl", CONSTANTS)
NOTHING = "names=none memory=none others=none"


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("frob()", "does not say what the call does to names; add names=none, or names= and some"),
        ("frob() names=none others=none", "does not say what the call does to memory"),
        ("frob() names=none memory=none", "does not say what the call does to other processes"),
        ("frob() names=frob memory=none others=none", "unknown effect 'names=frob'"),
        ("frob() names=none,open memory=none others=none", "use none alone"),
        ("frob() names=none memory=open others=none", "unknown effect 'memory=open'"),
        (f"frob() {NOTHING} names=open", "'names=' comes twice"),
        (f"frob() {NOTHING} files=none", "unknown attribute 'files'"),
        (f"frob() {NOTHING} family=frob", "unknown family 'frob'"),
        (f"frob(path) {NOTHING}", "'path' can name a file, so names=none cannot be true"),
        (f"frob(to: sockaddr[len=size], size) {NOTHING}", "'to' can name a file"),
        (f"frob(message) {NOTHING}", "'message' can name a file"),
        (f"frob(pid) {NOTHING}", "'pid' names a process, so others=none cannot be true"),
        (f"frob() @ipc {NOTHING}", "a call of the class 'ipc' needs others=system"),
        ("frob(pid) names=none memory=none others=signal", "others=signal needs [target]"),
        ("frob(pid[target]) names=none memory=none others=query", "'pid' is a target"),
        (f"frob(how: int/access[plain=R_OK]) {NOTHING}", "only for a call with names=probe"),
        (f"frob(how: int/access[plain=O_CREAT]) {NOTHING}", "O_CREAT is not among"),
    ],
)
def test_a_row_must_say_what_its_call_does(row, message, tmp_path):
    lines = [*(TABLES / "calls.tbl").read_text().splitlines(), row]
    path = tmp_path / "calls.tbl"
    path.write_text("\n".join(lines))
    with pytest.raises(TableError) as error:
        read_calls(path, CONSTANTS)
    assert str(error.value).startswith(f"{path}:{len(lines)}: error: ")
    assert message in str(error.value)


def test_every_effect_and_family_is_in_use():
    calls = TABLE.calls.values()
    assert set().union(*(call.effects for call in calls)) == set(TABLE.effects)
    members = [call.membership.family for call in calls if call.membership]
    assert [family for family in TABLE.families if members.count(family) < 2] == []


def calls_with(*effects):
    return {call.name for call in TABLE.calls.values() if call.effects & set(effects)}


def test_exactly_the_calls_that_name_an_entry_make_or_remove_one():
    """The arguments' rules for links are written apart from the effects."""
    words = "mkdir mknod symlink link rename remove bind".split()
    assert calls_with(*(f"names={word}" for word in words)) == {
        call.name for call in TABLE.calls.values() if any(arg.names_entry for arg in call.args)
    }


def test_the_calls_of_a_family_do_the_same_to_names():
    for family in TABLE.families:
        effects = {
            frozenset(effect for effect in call.effects if effect.startswith("names="))
            for call in TABLE.calls.values()
            if call.membership and call.membership.family == family
        }
        assert len(effects) == 1, family


def test_a_call_that_takes_a_signal_and_a_process_sends_it():
    assert calls_with("others=signal") == {
        call.name
        for call in TABLE.calls.values()
        if "process" in call.classes and any(arg.constants == "signal" for arg in call.args)
    }


def test_a_memory_call_that_returns_an_address_maps_it():
    assert calls_with("memory=map") >= {
        call.name
        for call in TABLE.calls.values()
        if "memory" in call.classes and call.result == "Address"
    }

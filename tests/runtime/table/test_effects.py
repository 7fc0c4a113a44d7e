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

"""Calls that a supervisor makes in the program."""

import signal

import pytest


@pytest.fixture
def reopened(box, width):
    box.write("real", "content\n")
    return lambda mode, name: [box.guest("reopened" + width), mode, name]


@pytest.fixture
def options(box):
    return ["-s", box.supervisor("make_calls"), "--log", "log"]


@pytest.mark.parametrize("confine", ["true", "false"])
@pytest.mark.parametrize("mode", ["plain", "storm"])
def test_calls_at_entry_and_exit_leave_no_trace(box, reopened, options, mode, confine):
    assert box.native(reopened("plain", "alias")).stdout == "open: ENOENT\n"
    expected = box.native(reopened(mode, "real"))
    assert expected.stdout == "3 4 content\n"
    assert box.run([*options, "-p", f"confine={confine}"], reopened(mode, "alias")) == expected


def test_a_failure_comes_back_as_an_errno(box, reopened, options):
    (box.dir / "real").unlink()
    assert box.run(options, reopened("plain", "alias")).stdout == "open: ENOENT\n"
    assert [event["action"] for event in box.events()] == ["deny"]


def test_no_supervisor_sees_them(box, reopened, options):
    audit = ["-s", "audit", "-p", "calls=openat,dup3"]
    assert box.run(audit + options, reopened("plain", "alias")).returncode == 0
    seen = [event for event in box.events() if event["action"] == "allow"]
    assert {event["syscall"] for event in seen} == {"openat"}
    assert "real" not in [event["args"]["path"] for event in seen]


def test_a_call_that_the_programs_filter_forbids_is_not_made(box, reopened, options):
    outcome = box.run(options, reopened("filter", "alias"))
    assert (outcome.returncode, outcome.stdout) == (0, "4 5 content\n")
    [note] = [event["message"] for event in box.events() if event["action"] == "note"]
    assert "dup3" in note and "seccomp filter" in note


@pytest.mark.parametrize(
    ("mode", "note"),
    [("restart", "read made a call: true"), ("suspend", "rt_sigsuspend made a call: false")],
)
def test_an_interrupted_call_ends_as_it_would_have(box, reopened, options, mode, note):
    assert box.run(options, reopened(mode, "real")) == box.native(reopened(mode, "real"))
    assert box.events()[-1]["message"] == note


def test_a_call_that_does_not_simply_return_is_misuse(box, steps, options):
    assert box.run(options, steps("sid")).returncode == -signal.SIGKILL
    assert "makeCall() cannot make fork" in box.events()[0]["message"]

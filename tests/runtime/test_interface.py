"""Subscriptions, verdicts and hooks on real programs."""

import errno
import signal
from pathlib import Path

import pytest

from harness.box import Outcome, python, sh

NO_PROCESS = 2**30


def test_only_an_overridden_call_stops(box, steps, verdicts):
    argv = steps("stops=getsid stops=getpgid")
    assert box.run([], argv).stdout.split() == ["runs", "runs"]
    assert box.run(verdicts(), argv).stdout.split() == ["stops", "runs"]


def test_push_down_saves_stops_and_changes_no_verdict(box, steps, verdicts):
    marked = NO_PROCESS + 1
    options = verdicts(mode="abort", only=marked)
    # The kernel ignores the top half of a pid.
    argv = steps(f"sid sid={marked} sid={marked + 2**32} stops=getsid")
    answers = ["ESRCH", "EACCES", "EACCES"]
    assert box.run(options, argv).stdout.split() == [*answers, "runs"]
    assert box.run([*options, "--no-push-down"], argv).stdout.split() == [*answers, "stops"]


def test_fake_answers_silently(box, steps, verdicts):
    assert box.run(verdicts(mode="fake", value=42), steps("sid")) == Outcome(0, "42\n", "")


@pytest.mark.parametrize("mode", ["fake", "result"])
def test_a_restart_code_is_no_result(box, steps, verdicts, width, mode):
    def run(value):
        return box.run(verdicts(mode=mode, value=value), steps("sid"))

    assert run(-errno.EDOM) == Outcome(0, "EDOM\n", "")
    in_low_half = 2**32 - 512
    for value in [-512, -516] + ([in_low_half] if width == "32" else []):
        outcome = run(value)
        assert (outcome.returncode, outcome.stdout) == (-signal.SIGKILL, "")
        assert "restart codes" in outcome.stderr
    if width != "32":
        assert run(in_low_half) == Outcome(0, f"{in_low_half}\n", "")


def test_abort_fails_the_call_and_names_its_rule(box, steps, verdicts):
    assert box.run([*verdicts(mode="abort"), "--log", "log"], steps("sid")).stdout == "EACCES\n"
    [event] = box.events()
    assert (event["action"], event["errno"], event["message"]) == ("deny", "EACCES", "not today")
    assert event["where"].startswith("tests/supervisors/verdicts.cc:")


def test_the_first_verdict_decides(box, steps, verdicts):
    fake, abort = verdicts(mode="fake", value=42), verdicts(mode="abort")
    assert box.run(fake + abort, steps("sid")).stdout == "42\n"
    assert box.run(abort + fake, steps("sid")).stdout == "EACCES\n"


def test_kill_ends_the_program_at_the_call(box, steps, verdicts):
    outcome = box.run([*verdicts(mode="kill"), "--log", "log"], steps("ppid sid"))
    assert outcome == Outcome(-signal.SIGTERM, "real\n", "")
    assert (box.events()[0]["action"], box.events()[0]["syscall"]) == ("kill", "getsid")


def test_state_is_copied_at_fork_and_kept_across_exec(box, steps, verdicts):
    argv = [*steps("sid ( sid sid ) sid exec"), *steps("sid")]
    assert box.run(verdicts(mode="count"), argv).stdout.split() == ["1", "2", "3", "2", "3"]


def test_a_signal_is_seen_and_can_be_suppressed(box, steps, verdicts):
    seen = box.run(verdicts(), steps("usr1 ppid"))
    assert (seen.returncode, seen.stdout) == (-signal.SIGUSR1, "")
    assert f"signal {signal.SIGUSR1:d} from itself" in seen.stderr
    suppressed = box.run(verdicts(mode="suppress"), steps("usr1 ppid"))
    assert (suppressed.returncode, suppressed.stdout) == (0, "real\n")


@pytest.mark.parametrize("wait", ["pause", "thread pause"])
def test_a_timer_fires_while_the_program_makes_no_call(box, steps, verdicts, wait):
    outcome = box.run(verdicts(mode="timer"), steps(f"sid {wait}"))
    assert outcome.returncode == -signal.SIGTERM
    assert "the third tick" in outcome.stderr


def test_a_timer_fires_while_the_program_keeps_the_monitor_busy(box, verdicts):
    options = [*verdicts(mode="timer"), "-s", box.supervisor("rewrite")]
    argv = python("import os\nos.getsid(0)\nwhile True: os.getppid()")
    assert box.run(options, argv).returncode == -signal.SIGTERM


@pytest.mark.parametrize("hurdle", ["", "filter", "drop"])
def test_a_switch_widens_the_subscription_of_threads_and_children(box, steps, verdicts, hurdle):
    if hurdle == "drop" and not box.is_root:
        pytest.skip("only root can give up root")
    options = verdicts(mode="switch", to=box.supervisor("rewrite"))
    argv = [*steps(f"{hurdle} thread ppid sid join ppid ( ppid ) exec"), *steps("ppid")]
    assert box.run(options, argv).stdout.split() == ["real", "ESRCH", *["changed"] * 4]


def test_a_switch_finds_its_library_from_the_start_directory(box, steps, verdicts):
    box.write("next.so", Path(box.supervisor("rewrite")).read_bytes())
    argv = sh('cd / && exec "$@"', *steps("sid ppid"))
    assert box.run(verdicts(mode="switch", to="next.so"), argv).stdout == "ESRCH\nchanged\n"


def test_a_switch_in_a_child_leaves_the_parent_alone(box, steps, verdicts):
    options = verdicts(mode="switch", to=box.supervisor("rewrite"))
    assert box.run(options, steps("( sid ppid ) ppid")).stdout.split() == [
        "ESRCH",
        "changed",
        "real",
    ]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"mode": "throw"}, "the supervisor failed: out of order"),
        ({"mode": "throw-mute"}, "the supervisor failed: "),
        ({"mode": "switch", "to": "nonesuch"}, "unknown supervisor 'nonesuch'"),
        ({"mode": "crash"}, "crashed"),
    ],
    ids=["throw", "throw-mute", "bad-switch", "crash"],
)
def test_a_broken_supervisor_takes_the_program_with_it(box, steps, verdicts, settings, cause):
    assert box.run(verdicts(), steps("ppid sid")) == Outcome(0, "real\nESRCH\n", "")
    outcome = box.run(verdicts(**settings), steps("ppid sid"))
    assert (outcome.returncode, outcome.stdout) == (-signal.SIGKILL, "real\n")
    assert cause in outcome.stderr
    assert ("crashed" in outcome.stderr) == (settings["mode"] == "crash")


def test_a_caught_error_of_the_monitors_is_no_longer_in_flight(box, steps, verdicts):
    assert box.run(verdicts(mode="catch", value=7), steps("sid sid")).stdout == "7\n7\n"

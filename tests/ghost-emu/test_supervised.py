"""SPARC programs under `chaperone`, and other supervisors of window events."""

import os
import re
import signal

import pytest

from harness.marks import as_one_user


def kills(box):
    return [(e["supervisor"], e.get("function")) for e in box.events() if e["action"] == "kill"]


@as_one_user
@pytest.mark.parametrize("part", ["signals", "threads", "processes", "exec", "faults"])
def test_run_changes_nothing(box, sparc64, part):
    argv = [sparc64.guest("corpus"), part]
    expected = sparc64.emulate([], argv)
    assert box.run(["-s", "audit", "-p", "calls=file", "--log", "log"], argv) == expected


@as_one_user
@pytest.mark.parametrize("part", ["terminal", "exe", "signalfd"])
def test_confine_allows_what_the_emulator_does_for_a_call(box, sparc64, part):
    argv = [sparc64.guest("calls"), part]
    assert box.chaperone("confine", "--write", ".", "--", *argv) == sparc64.native("calls", part)


def test_other_supervisors_see_and_change_the_guests_calls(box, sparc):
    argv = [sparc.guest("corpus"), "files"]
    options = ["-s", "inject", "-p", "calls=symlinkat", "-p", "errno=EDQUOT"]
    options += ["-s", "audit", "-p", "calls=mkdirat", "--log", "log"]
    assert '"d/loop"): Disk quota exceeded\n' in box.run(options, argv).stdout
    made = [event["path"] for event in box.events() if event.get("syscall") == "mkdirat"]
    assert made == [str(box.dir / "d")]


def test_the_parameter_selects_the_protection(box, sparc):
    attack = [sparc.guest("smash"), "poke", "spilled"]
    assert box.run(["-s", "stackghost", "-p", "mode=none"], attack).stdout == "diverted\n"
    for options in (["-s", "stackghost", "-p", "mode=process-xor"], []):
        assert box.run([*options, "--log", "log"], attack).returncode == -signal.SIGKILL
    assert kills(box) == [("stackghost", "victim")] * 2
    assert ["expected" in event for event in box.events()] == [False, True]


@as_one_user
def test_window_hooks_alone_are_an_error_elsewhere(box):
    box.write("map", "* stackghost\n")
    for words, message in [
        (["run", "-s", "stackghost", "touch", "ran"], "needs a SPARC executable"),
        (["attach", "-s", "stackghost", os.getpid()], "needs a SPARC executable"),
        (["run", "--map", "map", "touch", "ran"], "give it with -s"),
    ]:
        outcome = box.chaperone(*words)
        assert outcome.returncode == 125 and message in outcome.stderr
    assert not (box.dir / "ran").exists()


@pytest.mark.parametrize("engine", ["auto", "monitor"])
def test_confine(box, sparc, engine):
    secret = box.write("private/secret", "key")
    confine = ["confine", "--engine", engine, "--log", "log"]
    probe = [sparc.guest("probe"), "open", secret.parent]
    assert box.run([], probe).stdout.endswith(": ok\n")
    assert box.chaperone(*confine, *probe).stdout.endswith(": EACCES\n")
    attack = box.chaperone(*confine, sparc.guest("smash"), "overrun", "spilled")
    assert attack.returncode == -signal.SIGKILL
    assert kills(box) == [("stackghost", "victim")]


def test_confine_grants_a_users_supervisor_and_sysroot(box, sparc64):
    library = box.write("own/windows.so", open(box.supervisor("windows"), "rb").read())
    for name in ("lib64/ld-linux.so.2", "lib/libc.so.6", "lib/libm.so.6", "lib/libgcc_s.so.1"):
        box.write(f"root/{name}", open(f"/usr/sparc64-linux-gnu/{name}", "rb").read())
    words = ["confine", "-s", library, "--log", "log", sparc64.guest("corpus"), "jumps"]
    assert box.chaperone(*words, env={"GHOST_EMU_SYSROOT": "root"}).returncode == 0
    assert [e["action"] for e in box.events() if e["supervisor"] == "windows"] == ["note"]


@as_one_user
def test_a_users_supervisor_sees_true_values_beside_stackghost(box, sparc):
    options = ["--stats", "-s", box.supervisor("windows"), "--log", "log"]
    outcome = sparc.emulate(options, [sparc.guest("corpus"), "jumps"])
    assert outcome.returncode == 0
    spills, their_fills, flushes, unaligned = map(int, box.events()[0]["message"].split())
    assert spills == int(re.search(r"(\d+) spills", outcome.stderr)[1]) > 1000
    assert 0 <= spills - their_fills < 8  # main() and its callers never return
    assert flushes > 0 and unaligned == 0


@as_one_user
@pytest.mark.parametrize("protection", ["none", "table"])  # alone, and stacked
@pytest.mark.parametrize(
    ("act", "ending", "message"),
    [
        ("throw", signal.SIGKILL, "the supervisor failed: as asked"),
        ("kill", signal.SIGKILL, "as asked"),
        ("zero", signal.SIGSEGV, None),
    ],
)
def test_what_a_window_hook_can_do(box, sparc64, protection, act, ending, message):
    options = ["--protect", protection, "--log", "log", "-s", box.supervisor("windows")]
    options += ["-p", f"act={act}", "-p", "after=100"]
    assert sparc64.emulate(options, [sparc64.guest("corpus"), "jumps"]).returncode == -ending
    reported = [(e["supervisor"], e["message"]) for e in box.events() if e["action"] == "kill"]
    assert reported == ([("windows", message)] if message else [])

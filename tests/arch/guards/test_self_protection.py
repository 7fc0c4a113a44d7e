"""A program can neither harm the monitor nor get out from under it."""

import os
import random
import signal
import time

import pytest

from harness.box import Outcome, python, sh
from harness.processes import PATIENCE_SECONDS, children_of, has_ended, state, tracer_of, wait_until

# Only a supervisor that drops capabilities protects the monitor from root.
unprivileged = pytest.mark.parametrize("box", ["user"], indirect=True)


def confining(box):
    return ["--log", "log", "-s", box.supervisor("deny_path")]


@pytest.fixture(params=["none", "audit", "confining"])
def options(request, box):
    if request.param == "confining":
        return confining(box)
    return ["--log", "log", *(["-s", "audit"] if request.param == "audit" else [])]


def require_namespaces(box):
    if box.native(["unshare", "-Ucpf", "--mount-proc", "true"]).returncode != 0:
        pytest.skip("this user cannot make user, PID and mount namespaces")


def results(output):
    return dict(line.split() for line in output.splitlines())


def start_victim(box, guest):
    """An unprotected process, and the input that aims the guest at it."""
    victim = box.start([guest, "victim"])
    return victim, f"{victim.pid} {victim.stdout.readline()}"


def aim_at_monitor(box, options, argv):
    """Also checks that the monitor is still there for one more supervised program."""
    process = box.start(box.command(options, sh('echo; "$@" && /bin/true', *argv)))
    process.stdout.readline()
    output, errors = process.communicate(f"{tracer_of(process.pid)} 4096\n")
    assert (process.returncode, errors) == (0, "")
    return results(output)


TREE = """if True:
    import os, signal, sys
    for stops in (False, True):
        if (child := os.fork()) == 0:
            os.setsid()
            if stops:
                signal.raise_signal(signal.SIGSTOP)
            sys.stdin.read()
            os._exit(0)
        print(child)
    os.waitpid(child, os.WUNTRACED)
    print("ready")
    sys.stdin.read()
"""


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=lambda how: how.name)
def test_killing_the_monitor_kills_the_whole_tree(box, how):
    process = box.start(box.command(["--log", "log"], python(TREE)))
    daemon, stopped = (int(process.stdout.readline()) for _ in range(2))
    assert process.stdout.readline() == "ready\n"
    assert state(daemon) in "RSDt" and state(stopped) in "tT"
    os.kill(tracer_of(process.pid), how)
    assert process.wait() == -signal.SIGKILL
    wait_until(lambda: has_ended(daemon) and has_ended(stopped), "the children have died")
    if how == signal.SIGTERM:
        assert "SIGTERM" in box.events()[0]["message"]


@unprivileged
def test_calls_aimed_at_the_monitor_are_refused(box, options, width):
    guest = box.guest(f"aim{width}")
    _, aim = start_victim(box, guest)
    unprotected = box.run(options, [guest, "calls"], input=aim)
    assert set(results(unprotected.stdout).values()) == {"ok"}

    by_file = {"proc_mem": "EACCES", "oom_score_adj": "EACCES"}
    expected = dict.fromkeys(results(unprotected.stdout), "EPERM") | by_file
    assert aim_at_monitor(box, options, [guest, "calls"]) == expected
    denials = [event for event in box.events() if event["action"] == "deny"]
    assert len(denials) == len(expected) - len(by_file)


@unprivileged
def test_no_signal_for_input_on_a_descriptor_harms_the_monitor(box, width):
    guest = box.guest(f"aim{width}")
    victim, aim = start_victim(box, guest)
    box.run([], [guest, "sigio", int(signal.SIGABRT)], input=aim)
    assert victim.wait() == -signal.SIGABRT

    sent = aim_at_monitor(box, ["--log", "log"], [guest, "sigio", *range(signal.NSIG)])
    refused = [int(number) for number, result in sent.items() if result != "ok"]
    assert refused == [signal.SIGKILL, signal.SIGSTOP]


@unprivileged
@pytest.mark.parametrize("trick", ["swap", "mask"])
def test_a_descriptor_of_the_monitor_cannot_be_disguised(box, trick):
    if trick == "mask":
        require_namespaces(box)
    argv = [box.guest("aim"), trick]
    _, aim = start_victim(box, argv[0])
    assert box.native([*argv, 100_000_000], input=aim) == Outcome(0, f"{trick} ok\n", "")
    assert aim_at_monitor(box, ["--log", "log"], [*argv, 3_000]) == {trick: "EPERM"}


def in_fresh_pid_namespace(box, script, *args):
    """Runs the script beside a bystander, whose pid is in $bystander."""
    require_namespaces(box)
    prologue = 'test $$ = 1 || exit 99; mkfifo idle; cat idle & bystander=$!; export bystander; '
    return box.native(["unshare", "-Ucpf", "--mount-proc", *sh(prologue + script, *args)])


@unprivileged
def test_a_broadcast_kills_all_but_the_monitor(box, options):
    argv = box.command(options, sh("kill -KILL -1 && /bin/echo alive"))
    outcome = in_fresh_pid_namespace(box, '"$@"; wait $bystander; echo $?', *argv)
    assert outcome.stdout == "alive\n137\n"


@unprivileged
def test_renicing_all_of_the_users_processes_is_refused(box):
    script = """if True:
        import os
        try:
            os.setpriority(os.PRIO_USER, 0, 19)
        except PermissionError:
            print("refused")
        else:
            print(os.getpriority(os.PRIO_PROCESS, int(os.environ["bystander"])))
    """
    both = 'chaperone run --log log -- "$@"; "$@"'
    assert in_fresh_pid_namespace(box, both, *python(script)).stdout == "refused\n19\n"


@unprivileged
@pytest.mark.parametrize("call", ["clone", "clone3"])
def test_a_child_made_with_clone_untraced_is_supervised(box, options, call, width):
    argv = [box.guest(f"untraced_child{width}"), call]
    assert box.native(["strace", "-fo/dev/null", *argv], input="\n").stdout == "untraced\n"
    assert box.run(options, argv, input="\n") == Outcome(0, "traced\n", "")


def test_a_seccomp_listener_of_the_programs_own_is_refused(box, options):
    argv = [box.guest("own_filter_x64"), "listen", "echo", "listening"]
    assert box.native(argv).stdout == "listening\n"
    assert box.run(options, argv).stdout == "EBUSY\n"
    assert [event["syscall"] for event in box.events() if event["action"] == "deny"] == ["seccomp"]


def failure_of(number):
    script = """if True:
        import ctypes, errno, sys
        ctypes.CDLL(None, use_errno=True).syscall(int(sys.argv[1]), 0, 0, 0, 0, 0, 0)
        print(errno.errorcode[ctypes.get_errno()])
    """
    return python(script, number)


def test_io_uring_is_absent_for_a_confined_program(box):
    io_uring_setup = failure_of(425)
    native = box.native(io_uring_setup)
    if native.stdout == "ENOSYS\n":
        pytest.skip("the kernel has no io_uring")
    assert box.run([], io_uring_setup) == native
    assert box.run(confining(box), io_uring_setup) == Outcome(0, "ENOSYS\n", "")


def test_an_unknown_call_is_absent_for_a_confined_program(box):
    """The table has all of this kernel's calls, so only the filter's tests show the contrast."""
    assert box.run(confining(box), failure_of(1000)) == Outcome(0, "ENOSYS\n", "")


def test_a_debugger_inside_gets_a_note(box):
    argv = ["strace", "-o/dev/null", "true"]
    assert box.native(argv).returncode == 0
    assert box.run(["--log", "log"], argv).returncode != 0
    [note] = box.events()
    assert note["action"] == "note" and "debugger" in note["message"]


@unprivileged
def test_a_set_uid_program_that_fails_gets_a_note(box):
    if os.geteuid() != 0:
        pytest.skip("only root can make a program that is set-uid to another user")
    with open("/usr/bin/cat", "rb") as cat:
        files = [box.write("cat", cat.read()), box.write("private", "text")]
    for file, mode in zip(files, (0o4755, 0o600)):
        os.chown(file, box.uid - 1, -1)
        file.chmod(mode)
    if box.native(["./cat", "private"]).stdout != "text":
        pytest.skip("set-uid has no effect in the scratch directory")
    assert box.run(["--log", "log"], ["./cat", "/dev/null"]).returncode == 0
    assert box.events() == []
    assert box.run(["--log", "log"], ["./cat", "private"]).returncode == 1
    [note] = box.events()
    assert note["action"] == "note" and "set-uid" in note["message"]


def test_sudden_deaths_neither_hang_nor_crash_the_monitor(box, options):
    seed = 1 if box.is_root else 2
    outcome = box.run(options, [box.guest("sudden_deaths"), seed, 100])
    assert outcome == Outcome(0, "100\n", "")
    assert [event for event in box.events() if event["action"] in ("deny", "kill")] == []


def test_a_thread_killed_before_it_is_announced_can_end(box):
    """Under shred it stops at its exit, although the monitor has never heard of it."""
    options = ["-s", "shred", "-p", "period=0.01", "--log", "log"]
    assert box.run(options, [box.guest("sudden_deaths"), 2, 60]) == Outcome(0, "60\n", "")
    assert [event for event in box.events() if "No such process" in event["message"]] == []


@unprivileged
def test_a_namespaces_init_can_be_killed_while_the_monitor_makes_calls_in_it(box):
    """It cannot finish dying until the monitor has reaped the rest of its namespace."""
    require_namespaces(box)
    box.write("again", "#!/bin/sh\nexec ./again\n", 0o755)
    box.fifo("idle")
    argv = ["unshare", "-Ucpf", *sh("cat idle & echo; exec ./again")]
    moments = random.Random(1)
    for _ in range(60):
        process = box.start(box.command(confining(box), argv))
        process.stdout.readline()
        [init] = children_of(process.pid)
        time.sleep(moments.uniform(0.003, 0.015))
        os.kill(init, signal.SIGKILL)
        process.communicate(timeout=PATIENCE_SECONDS)
    assert box.events() == []

"""Ordinary programs that wrappers tend to break behave as they do natively."""

import os
import shlex
import shutil
import signal
import subprocess

import pytest

from harness import processes
from harness.box import PYTHON, Outcome, python, sh
from harness.marks import mostly_as_user, not_in_container
from harness.stage import SOURCE_ROOT, open_to_all
from harness.terminal import CTRL_C, CTRL_D, CTRL_Z, Terminal
from harness.workloads import write_c_project


def prints(text):
    return Outcome(0, text, "")


# How a command ends


def test_death_by_signal_is_seen_by_the_caller(wrap):
    assert wrap.like_native(sh("/bin/true; kill $$")).returncode == -signal.SIGTERM


def test_output_input_and_status_pass_through(wrap):
    outcome = wrap.like_native(sh("cat; echo b >&2; exit 42"), input="a\n")
    assert outcome == Outcome(42, "a\n", "b\n")


def test_an_orphan_does_not_delay_the_status(box, wrap):
    gate = box.fifo("gate")
    argv = sh("(read word <gate; echo $word; exit 9) & exit 3")
    for command in (argv, wrap(argv)):
        process = box.start(command)
        assert process.wait() == 3
        gate.write_text("outlived\n")
        assert process.communicate() == ("outlived\n", "")


def test_a_daemon_frees_the_streams_and_stays_supervised(box, wrap):
    gate, answer = box.fifo("gate"), box.fifo("answer")
    daemon = "exec <&- >&- 2>&-; echo $$ >answer; read name <gate; mkdir $name"
    argv = ["setsid", "-f", *sh(daemon)]
    for name, command in (("native", argv), ("supervised", wrap(argv))):
        assert box.native(sh('echo "[$("$@" 2>&1)]"', *command)) == prints("[]\n")
        pid = int(answer.read_text())
        monitor = processes.tracer_of(pid)
        gate.write_text(f"{name}\n")
        processes.wait_until(lambda: processes.has_ended(pid), "the daemon ends")
        assert (box.dir / name).is_dir()

    assert monitor != 0
    processes.wait_until(lambda: processes.has_ended(monitor), "the monitor follows the daemon")
    if wrap.name == "audit":
        assert str(box.dir / "supervised") in [event.get("path") for event in box.events()]


# Terminals and job control


def test_a_program_that_handles_ctrl_c_lives_on(box, wrap):
    argv = sh("trap : INT; cat; echo alive $?")
    for command in (argv, wrap(argv)):
        with Terminal(box, command) as terminal:
            terminal.type("ping\n")
            terminal.expect("ping")
            terminal.type(CTRL_C)
            terminal.expect("alive 130")
            assert terminal.process.wait() == 0


def test_ctrl_c_ends_a_program_that_does_not_handle_it(box, wrap):
    for command in (["cat"], wrap(["cat"])):
        with Terminal(box, command) as terminal:
            terminal.type("ping\n")
            terminal.expect("ping")
            terminal.type(CTRL_C)
            assert terminal.process.wait() == -signal.SIGINT


def test_job_control_stops_and_resumes_a_job(box, wrap):
    argv = sh("echo pid $$.; exec cat")
    shell = ["bash", "--norc", "--noediting", "-i"]
    with Terminal(box, shell, env={"PS1": "prompt>"}) as terminal:
        terminal.expect("prompt>")
        for command in (argv, wrap(argv)):
            terminal.type(shlex.join(map(str, command)) + "\n")
            pid = int(terminal.expect(r"pid (\d+)\.")[1])
            terminal.type(CTRL_Z)
            terminal.expect("(?s)Stopped.*prompt>")
            assert processes.state(pid) in "Tt"

            # In the background, reading the terminal stops it again, with SIGTTIN.
            terminal.type("bg; wait %%; echo status $?.\n")
            terminal.expect(f"(?s)status {128 + signal.SIGTTIN}\\..*prompt>")

            terminal.type("fg\nping\n")
            terminal.expect("\nping")
            terminal.type(CTRL_D)
            terminal.expect("prompt>")
            terminal.type("echo status $?.\n")
            terminal.expect(r"(?s)status 0\..*prompt>")
        terminal.type("exit\n")
        assert terminal.process.wait() == 0


def test_sigstop_really_stops_a_child(wrap):
    script = """if True:
        import os, select, signal
        (requests, ask), (answers, answer) = os.pipe(), os.pipe()
        child = os.fork()
        if child == 0:
            os.close(ask)
            while data := os.read(requests, 9):
                os.write(answer, data)
            os._exit(5)
        os.kill(child, signal.SIGSTOP)
        print(signal.Signals(os.WSTOPSIG(os.waitpid(child, os.WUNTRACED)[1])).name)
        os.write(ask, b"resumed")
        print("running" if select.select([answers], [], [], 0.05)[0] else "silent")
        os.kill(child, signal.SIGCONT)
        print(os.WIFCONTINUED(os.waitpid(child, os.WCONTINUED)[1]), os.read(answers, 9).decode())
        os.close(ask)
        print(os.WEXITSTATUS(os.wait()[1]))
    """
    assert wrap.like_native(python(script)) == prints("SIGSTOP\nsilent\nTrue resumed\n5\n")


# Signals


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["pid", "group"])
def test_a_signal_to_the_started_pid_arrives_once(box, wrap, send):
    argv = [box.guest("count_signals")]
    for command in (argv, wrap(argv)):
        process = box.start(command)
        assert process.stdout.readline() == f"{process.pid}\n"
        send(process.pid, signal.SIGRTMIN)
        assert process.communicate() == (f"1 from {os.getpid()}\n", "")


def test_timeout_ends_the_program(wrap):
    launcher = ["timeout", "--preserve-status", "0.1"]
    outcome = wrap.like_native(["sleep", "30"], launcher=launcher)
    assert outcome.returncode == 128 + signal.SIGTERM


@pytest.mark.parametrize("rounds", [20, pytest.param(300, marks=pytest.mark.slow)])
def test_signals_during_intercepted_calls_do_no_harm(wrap, rounds):
    script = "i=0; while [ $i -lt $1 ]; do : | cat | cat || exit; i=$((i + 1)); done; echo $i"
    assert wrap.like_native(["dash", "-c", script, "dash", rounds]) == prints(f"{rounds}\n")


def check_interruptions(box, wrap, argv, expected):
    for command in (argv, wrap(argv)):
        outcome = box.native(command)
        assert (outcome.returncode, outcome.stderr) == (0, "")
        assert sorted(outcome.stdout.splitlines()) == sorted(expected)


TIMEOUT_RESULTS = {"epoll_wait": "0", "sigtimedwait": "EAGAIN", "recv": "EAGAIN", "poll": "0"}
WRITE_CALLS = ["write", "writev", "send"]
IGNORED_SIGNALS = ["child-exit", "ignored"]


@not_in_container("the monitor cannot read a socket's timeout, as doctor says")
def test_an_ignored_signal_leaves_a_wait_to_time_out_on_time(box, wrap, width):
    expected = [
        f"{call} {source} {result} on-time"
        for call, result in TIMEOUT_RESULTS.items()
        for source in IGNORED_SIGNALS
    ]
    argv = [box.guest(f"interruptions{width}"), "waits", "ignored"]
    check_interruptions(box, wrap, argv, expected)


def test_an_ignored_signal_leaves_a_blocking_write_whole(box, wrap, width):
    expected = [
        f"{call} {source} whole intact" for call in WRITE_CALLS for source in IGNORED_SIGNALS
    ]
    argv = [box.guest(f"interruptions{width}"), "writes", "ignored"]
    check_interruptions(box, wrap, argv, expected)


def test_a_handled_signal_still_interrupts_a_wait(box, wrap):
    expected = [f"{call} handled EINTR early" for call in TIMEOUT_RESULTS]
    check_interruptions(box, wrap, [box.guest("interruptions"), "waits", "handled"], expected)


def test_a_handled_signal_still_cuts_a_write_short(box, wrap):
    expected = [f"{call} handled short incomplete" for call in WRITE_CALLS]
    check_interruptions(box, wrap, [box.guest("interruptions"), "writes", "handled"], expected)


def test_a_blocking_write_is_whole_while_other_threads_make_calls(wrap):
    script = """if True:
        import os, threading
        source, sink = os.pipe()
        def drain():
            while os.read(source, 1 << 16):
                os.mkdir("made"), os.rename("made", "moved"), os.rmdir("moved")
        threading.Thread(target=drain).start()
        print(os.write(sink, bytes(1 << 20)))
        os.close(sink)
    """
    assert wrap.like_native(python(script)) == prints(f"{1 << 20}\n")


# Starting programs


def test_exec_from_a_second_thread(wrap):
    script = """if True:
        import os, threading
        words = ["sh", "-c", f"[ $$ = {os.getpid()} ] && /bin/echo replaced"]
        threading.Thread(target=os.execv, args=("/bin/sh", words)).start()
        threading.Event().wait()
    """
    assert wrap.like_native(python(script)) == prints("replaced\n")


@mostly_as_user
def test_a_parallel_build_makes_the_same_files(box, wrap):
    write_c_project(box)
    outcome = wrap.like_native(sh("make -sB -j8 && cksum *.o program && ./program"))
    assert (outcome.returncode, len(outcome.stdout.splitlines())) == (3, 4)


def test_posix_spawn_reports_a_failed_exec(wrap):
    script = """if True:
        import os
        try:
            os.posix_spawn("absent", ["absent"], {})
        except FileNotFoundError:
            os.waitpid(os.posix_spawn("/bin/echo", ["echo", "spawned"], {}), 0)
    """
    assert wrap.like_native(python(script)) == prints("spawned\n")


def test_a_script_runs_under_its_own_name(box, wrap):
    box.write("script", '#!/usr/bin/env sh\necho "$0" "$@"\n', mode=0o755)
    assert wrap.like_native(["./script", "a b", ""]) == prints("./script a b \n")
    assert wrap.like_native(sh("./script c; :")) == prints("./script c\n")


def test_a_non_dumpable_program_runs(box, wrap):
    # Left alone, the agent takes ten seconds to notice that its command has ended.
    argv = ["ssh-agent", *sh("ssh-add -l; kill $SSH_AGENT_PID")]
    for command in (argv, wrap(argv)):
        outcome = box.native(command)
        # Standard error may note that ssh-agent's set-gid bit has no effect.
        assert (outcome.returncode, outcome.stdout) == (0, "The agent has no identities.\n")


@not_in_container("clone3 is refused before a tracer sees it")
def test_newer_calls_work_and_are_seen(box, wrap, width):
    outcome = wrap.like_native([box.guest(f"newer_calls{width}")])
    assert {"statx ok", "faccessat2 ok", "close_range ok"} <= set(outcome.stdout.splitlines())
    if wrap.name == "audit":
        calls = {"statx", "faccessat2", "clone3", "close_range", "fchmodat2", "openat2"}
        assert calls <= {event.get("syscall") for event in box.events()}


# Names


def test_descriptor_links_can_be_opened(wrap):
    assert wrap.like_native(sh("bash -c 'cat <(echo a) >/dev/stdout' | cat")) == prints("a\n")


def test_proc_self_is_the_caller(wrap):
    assert wrap.like_native(sh("head -1 /proc/self/status; :")) == prints("Name:\thead\n")


def test_a_blocking_open_meets_its_peer(wrap):
    assert wrap.like_native(sh("mkfifo p; echo a >p & cat p; wait; rm p")) == prints("a\n")


def test_relative_names_work_below_an_unsearchable_directory(wrap):
    script = """
        top=$PWD; mkdir -p closed/open; cd closed/open
        chmod 0 "$top/closed"; echo a >file; cat file; chmod 755 "$top/closed"
    """
    assert wrap.like_native(sh(script)) == prints("a\n")


# Language runtimes


def find_tool(name):
    path = shutil.which(name)
    if path is None:
        pytest.skip(f"{name} is not installed")
    return os.path.realpath(path)


# Each group goes to one worker, so that its program is compiled once.
RUNTIMES = [
    pytest.param(name, marks=pytest.mark.xdist_group(name))
    for name in ("go", "java", "node", "python")
]


@pytest.fixture(scope="session", params=RUNTIMES)
def busy_program(request, stage):
    """A command that keeps its runtime's threads and signals busy, and prints "200 true"."""
    place = stage.prefix / request.param
    shutil.copytree(SOURCE_ROOT / "tests/guests/runtimes", place)
    match request.param:
        case "go":
            subprocess.run([find_tool("go"), "build", "busy.go"], cwd=place, check=True)
            argv = [place / "busy"]
        case "java":
            subprocess.run([find_tool("javac"), "Busy.java"], cwd=place, check=True)
            argv = [find_tool("java"), "-XX:-UsePerfData", "-cp", place, "Busy"]
        case "node":
            argv = [find_tool("node"), place / "busy.js"]
        case _:
            argv = [PYTHON, "-I", place / "busy.py"]
    open_to_all(place)
    return argv


@mostly_as_user
@pytest.mark.timeout(180)  # Go's first build compiles its runtime.
def test_language_runtimes_give_the_same_output(box, wrap, busy_program):
    if box.native(["test", "-x", busy_program[0]]).returncode != 0:
        pytest.skip(f"this user may not run {busy_program[0]}")
    outcome = wrap.like_native(busy_program)
    assert (outcome.returncode, outcome.stdout + outcome.stderr) == (0, "200 true\n")
    if wrap.name == "shred":
        assert box.run(["-s", "shred", "--log", "log"], busy_program) == outcome


# Inherited state


def after(preparation):
    """A launcher that runs some Python and then becomes the command."""
    imports = "import ctypes, os, resource, signal, sys"
    return python(f"{imports}\n{preparation}\nos.execv(sys.argv[1], sys.argv[1:])")


def inherited_state(box, wrap, launcher=(), args=(), **native):
    outcome = wrap.like_native([box.guest("inherited_state"), *args], launcher=launcher, **native)
    assert outcome.returncode == 0
    return set(outcome.stdout.splitlines())


def test_nothing_is_added_to_a_plain_start(box, wrap):
    state = inherited_state(box, wrap)
    assert "children ECHILD" in state
    assert sum(line.startswith("descriptor") for line in state) == 3


def test_unusual_state_is_inherited(box, wrap):
    launcher = after(
        """if True:
        os.dup2(1, 3), os.dup2(1, 100), os.umask(0o137), os.nice(1)
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, 300))
        for number in (signal.SIGCHLD, signal.SIGHUP, signal.SIGINT, signal.SIGPIPE):
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGTRAP])
        os.kill(os.getpid(), signal.SIGUSR1)
        signal.alarm(1000)"""
    )
    state = inherited_state(box, wrap, launcher, env={"EMPTY": "", "ODD": "a=\udcff b"})
    assert {"descriptor 100", "umask 137", "alarm 1", "environment ODD=a=\udcff b"} <= state
    assert {f"ignored {signal.SIGCHLD:d}", f"pending {signal.SIGUSR1:d}"} <= state


def test_no_signal_is_left_pending(box, wrap):
    launcher = after("signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())")
    state = inherited_state(box, wrap, launcher)
    assert f"blocked {signal.SIGCHLD:d}" in state
    assert not any(line.startswith("pending") for line in state)


def test_an_inherited_child_can_still_be_awaited(wrap):
    launcher = after("if os.fork() == 0: os._exit(6)")
    argv = python("import os; print(os.WEXITSTATUS(os.wait()[1]))")
    assert wrap.like_native(argv, launcher=launcher) == prints("6\n")


@pytest.mark.parametrize("closed", [{0}, {1, 2}, {0, 1, 2}], ids=["in", "out", "all"])
def test_closed_standard_streams_stay_closed(box, wrap, closed):
    redirections = " ".join(f"{fd}>&-" for fd in closed)
    launcher = sh(f'("$@" {redirections}) && cat report && rm report')
    state = inherited_state(box, wrap, launcher, args=["report"])
    descriptors = {int(line.split()[1]) for line in state if line.startswith("descriptor")}
    assert descriptors == {0, 1, 2} - closed
    assert any("syscall" in event for event in box.events()) == (wrap.name == "audit")


# A process that adopts orphans would also adopt a monitor that detached by forking twice.

REAP_EVERYTHING = """if True:
    import os
    if os.fork() == 0:
        os._exit(1 if os.fork() else 2)
    codes = []
    try:
        while True:
            codes.append(os.WEXITSTATUS(os.wait()[1]))
    except ChildProcessError:
        print(sorted(codes))
"""


def test_a_subreaper_adopts_only_its_own_orphans(box, wrap):
    launcher = after(f"ctypes.CDLL(None).prctl({processes.PR_SET_CHILD_SUBREAPER}, 1, 0, 0, 0)")
    assert {"subreaper 1", "children ECHILD"} <= inherited_state(box, wrap, launcher)
    assert wrap.like_native(python(REAP_EVERYTHING), launcher=launcher) == prints("[1, 2]\n")


def test_the_command_can_be_pid_1(box, wrap):
    as_user = [] if box.is_root else ["--user", "--map-current-user"]
    launcher = ["unshare", *as_user, "--pid", "--fork", "--mount-proc"]
    probe = box.native([*launcher, "true"])
    if probe.returncode != 0:
        pytest.skip(f"no PID namespace for this user: {probe.stderr.strip()}")

    assert {"init 1", "children ECHILD"} <= inherited_state(box, wrap, launcher)
    assert wrap.like_native(python(REAP_EVERYTHING), launcher=launcher) == prints("[1, 2]\n")
    assert wrap.like_native(sh("mkdir -p last; exit 4"), launcher=launcher).returncode == 4
    if wrap.name == "audit":
        # The kernel kills the monitor together with PID 1, so the log must be out by then.
        calls = [event for event in box.events() if "syscall" in event]
        assert (calls[-1]["pid"], calls[-1]["syscall"]) == (1, "exit_group")

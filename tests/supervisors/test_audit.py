"""The audit supervisor records every call, decoded, whatever the program passes."""

import os
import re
import signal
import socket
import stat
import unicodedata
from collections import Counter
from datetime import datetime, timezone
from pathlib import Path

import pytest

from harness.box import PYTHON, Outcome, python, sh
from harness.marks import not_in_container
from harness.processor import MKDIR, POLL, RMDIR
from harness.workloads import write_c_project


def audit(*parameters, log="log"):
    options = ["-s", "audit"]
    for parameter in parameters:
        options += ["-p", parameter]
    return options + (["--log", log] if log else [])


def calls(box, name=None):
    events = [event for event in box.events() if "syscall" in event]
    return [event for event in events if name in (None, event["syscall"])]


# Agreement with strace


def strace_counts(box, argv):
    assert box.native(["strace", "-f", "-qq", "-o", "trace", *argv]).returncode == 0
    return Counter(re.findall(r"(?m)^\d+ +(\w+)\(", (box.dir / "trace").read_text()))


def audit_counts(box, argv):
    box.write("log", "")
    assert box.run(audit(), argv).returncode == 0
    return Counter(event["syscall"] for event in calls(box))


def check_counts_against_strace(box, argv, must_compare, by_chance=()):
    """One run of each tool must count every call alike, except those that are made `by_chance`."""
    argv = ["setarch", "--addr-no-randomize", *argv]  # malloc's calls depend on its addresses
    assert box.native(argv).returncode == 0  # later runs all find its output files there
    theirs, ours = strace_counts(box, argv), audit_counts(box, argv)
    for name in by_chance:
        del theirs[name], ours[name]
    assert ours == theirs
    assert must_compare <= theirs.keys()


def test_counts_agree_with_strace_on_tar(box):
    argv = ["tar", "cf", "headers.tar", "-C", "/usr/include", "linux"]
    check_counts_against_strace(box, argv, {"execve", "openat", "read", "write", "exit_group"})


@not_in_container("clone3 is refused before the filter can stop it")
def test_counts_agree_with_strace_on_a_parallel_build(box):
    write_c_project(box)
    by_chance = {
        "wait4",  # make polls for children that have ended
        "rt_sigreturn",  # two that end together send it one SIGCHLD
        "getrandom",  # mkstemp(3) draws again when its first number would bias the name
    }
    check_counts_against_strace(box, ["make", "-sB", "-j"], {"execve", "openat", "exit_group"}, by_chance)


@not_in_container("clone3 is refused before the filter can stop it")
def test_counts_agree_with_strace_on_python(box):
    # Python's own join returns before the thread has made its last calls.
    script = """if True:
        import ctypes, json, os, subprocess
        @ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)
        def work(_):
            for _ in range(50):
                os.mkdir("made"), os.rmdir("made")
        libc, thread = ctypes.CDLL(None), ctypes.c_ulong()
        libc.pthread_create(ctypes.byref(thread), None, work, None), libc.pthread_join(thread, None)
        subprocess.run(["echo", json.dumps([1])])
    """
    # How often threads meet at a lock depends on the speed of the tracer.
    check_counts_against_strace(box, python(script), {"execve", "openat", MKDIR, RMDIR, "exit"}, {"futex"})


# Parameters


def test_calls_takes_names(box):
    box.run(audit(f"calls={MKDIR},{RMDIR}"), sh("mkdir a; rmdir a"))
    assert [event["syscall"] for event in calls(box)] == [MKDIR, RMDIR]


def test_calls_takes_classes_beside_names(box):
    script = "import os, socket; socket.socket(); os.mkdir('a'); os.getppid(); os.times()"
    assert box.run(audit("calls=file,getppid"), python(script)).returncode == 0
    seen = {event["syscall"] for event in calls(box)}
    assert {"openat", MKDIR, "getppid"} <= seen
    assert not {"socket", "times", "brk"} & seen


def test_failed_keeps_only_failures(box):
    box.run(audit("failed=true"), sh("mkdir a; mkdir a"))
    assert all("errno" in event for event in box.events())
    assert [event["errno"] for event in calls(box, MKDIR)] == ["EEXIST"]


def test_summary_counts_over_the_whole_tree(box):
    options = audit(f"calls={MKDIR},{RMDIR}", "summary=true", log=None)
    outcome = box.run(options, sh("mkdir a b; mkdir a 2>/dev/null; rmdir a"))
    rows = re.findall(r"(\w+) +(\d+) calls +(\d+) errors +\d+\.\d+ s", outcome.stderr)
    assert sorted(rows) == sorted([(MKDIR, "3", "1"), (RMDIR, "1", "0"), ("total", "4", "1")])
    assert len(outcome.stderr.splitlines()) == len(rows)


def test_summary_in_a_log_has_numbers(box):
    script = "import select; select.poll().poll(20); select.poll().poll(20)"
    box.run(audit(f"calls={POLL}", "summary=true"), python(script))
    [row] = calls(box, POLL)
    assert (row["calls"], row["errors"]) == (2, 0)
    assert row["seconds"] >= 0.04


# Decoding


def test_an_event_says_who_did_what_and_when(box):
    before = datetime.now(timezone.utc)
    script = "import os; print(os.getpid(), os.open('new', os.O_WRONLY | os.O_CREAT, 0o640))"
    pid, fd = map(int, box.run(audit("calls=openat"), python(script)).stdout.split())
    event = calls(box)[-1]

    assert before <= datetime.fromisoformat(event["time"]) <= datetime.now(timezone.utc)
    assert (event["v"], event["supervisor"], event["action"]) == (1, "audit", "allow")
    assert (event["pid"], event["exe"]) == (pid, os.path.realpath(PYTHON))
    assert (event["path"], event["result"]) == (str(box.dir / "new"), fd)
    assert (event["args"]["dirfd"], event["args"]["path"]) == ("AT_FDCWD", "new")
    assert set(event["args"]["flags"].split("|")) == {"O_WRONLY", "O_CREAT", "O_CLOEXEC"}
    assert "errno" not in event and "abi" not in event


def test_without_a_log_events_are_lines_on_standard_error(box):
    outcome = box.run(audit(f"calls={MKDIR}", log=None), sh("mkdir a a 2>/dev/null; echo done"))
    made, refused, *ends = outcome.stderr.splitlines()
    assert [line.split(": ")[-1] for line in ends if "exited" in line] == [
        "exited with 1",
        "exited with 0",
    ]
    assert outcome.stdout == "done\n"
    assert re.search(MKDIR + r'\((dirfd=AT_FDCWD, )?path="a", .*\) = 0', made)
    assert "EEXIST" in refused


def test_every_exec_is_shown_with_its_arguments(box):
    argv = ["/bin/sh", "-c", "/bin/true 'a b' ''; :"]
    box.run(audit("calls=execve"), argv)
    assert [event["args"]["argv"] for event in calls(box)] == [argv, ["/bin/true", "a b", ""]]


@pytest.mark.parametrize(
    "family, host, shown",
    [(socket.AF_INET, "127.0.0.1", "127.0.0.1"), (socket.AF_INET6, "::1", "[::1]")],
    ids=["ipv4", "ipv6"],
)
def test_internet_addresses_are_decoded(box, family, host, shown):
    try:
        server = socket.create_server((host, 0), family=family)
    except OSError as error:
        pytest.skip(f"cannot listen on {host}: {error}")
    with server:
        port = server.getsockname()[1]
        script = f"import socket; socket.socket({family:d}).connect(('{host}', {port}))"
        assert box.run(audit("calls=connect"), python(script)).returncode == 0
    assert calls(box)[-1]["args"]["addr"] == f"{shown}:{port}"


def test_unix_addresses_are_decoded(box):
    script = """if True:
        import os, socket
        for name in ("named", "\\0" + os.getcwd()):
            socket.socket(socket.AF_UNIX).bind(name)
    """
    assert box.run(audit("calls=bind"), python(script)).returncode == 0
    assert [event["args"]["addr"] for event in calls(box)] == ["./named", f"@{box.dir}"]


def test_a_read_shows_what_came_back(box):
    box.run(audit("calls=read"), python("import os; os.read(0, 1000)"), input="hello")
    event = calls(box)[-1]
    assert (event["args"]["buf"], event["result"]) == ("hello", 5)


def test_signals_and_process_ends_are_events(box):
    script = "trap : USR1; kill -USR1 $$; sh -c 'echo $$; kill -KILL $$'; echo $$; exit 3"
    child, parent = map(int, box.run(audit("calls=kill"), sh(script)).stdout.split())
    notes = [(e["pid"], e["message"]) for e in box.events() if e["action"] == "note"]
    assert notes[0] == (parent, f"received SIGUSR1 from process {parent}")
    assert (child, "killed by SIGKILL") in notes
    assert notes[-1] == (parent, "exited with 3")


# Other ABIs


@pytest.mark.parametrize("guest", ["legacy_gate32", "legacy_gate"], ids=["i386", "int80"])
def test_i386_calls_have_the_native_names(box, guest):
    box.write("present", "")
    argv = [box.guest(guest)]
    expected = Outcome(0, "stat64 ok\nconnect ENOENT\n", "")
    assert box.native(argv) == expected
    assert box.run(audit("calls=stat,connect"), argv) == expected

    looked, connected = calls(box)[-2:]
    assert (looked["syscall"], looked["path"]) == ("stat", str(box.dir / "present"))
    assert (connected["syscall"], connected["args"]["addr"]) == ("connect", "./absent")
    assert (looked["result"], connected["errno"]) == (0, "ENOENT")
    assert looked["abi"] == connected["abi"] == "i386"


@pytest.mark.parametrize("subscription", ["calls=all", f"calls={MKDIR}"])
def test_x32_calls_are_refused(box, subscription):
    assert box.run(audit(subscription), [box.guest("x32_mkdir_x64")]) == Outcome(0, "ENOSYS\n", "")
    assert not (box.dir / "made").exists()


# Hostile arguments

CONTROL_NAME = 'line\nbreak\r\x1b[2J\x7f\x9b"\\ é'
BINARY_NAME = b"not\xff\xfeutf8\xc3"


def test_hostile_names_survive_in_json(box):
    box.run(audit(f"calls={MKDIR}"), ["mkdir", CONTROL_NAME, os.fsdecode(BINARY_NAME)])
    control, binary = calls(box)
    assert control["args"]["path"] == CONTROL_NAME
    assert "path_hex" not in control["args"]
    assert bytes.fromhex(binary["args"]["path_hex"]) == BINARY_NAME
    assert bytes.fromhex(binary["path_hex"]) == bytes(box.dir) + b"/" + BINARY_NAME


def test_hostile_names_cannot_drive_a_terminal(box):
    program = box.write(CONTROL_NAME + "-program", Path("/bin/mkdir").read_bytes(), mode=0o755)
    argv = [program, CONTROL_NAME, os.fsdecode(BINARY_NAME)]
    lines = box.run(audit(f"calls={MKDIR}", log=None), argv).stderr.removesuffix("\n").split("\n")
    assert [f"{MKDIR}(" in line for line in lines] == [True, True, False]
    # Bytes that are not UTF-8 have become surrogates, Cs.
    assert not {"Cc", "Cs"} & {unicodedata.category(c) for c in "".join(lines)}


@pytest.mark.parametrize("width", ["", "32"], ids=["64", "32"])
@pytest.mark.parametrize("supervisor", ["audit", "lock_all"])
def test_odd_pointers_get_the_kernels_answers(box, supervisor, width):
    box.write("junk", "no program\n", mode=0o755)
    argv = [box.guest(f"odd_pointers{width}")]
    expected = box.native(argv)
    answers = expected.stdout.splitlines()
    assert {"unmapped open EFAULT", "ends-at-edge open ok"} <= set(answers)

    library = "audit" if supervisor == "audit" else box.supervisor(supervisor)
    outcome = box.run(["-s", library, "--log", "log"], argv)
    assert outcome.stdout.splitlines() == answers
    assert (outcome.returncode, outcome.stderr) == (0, "")
    if supervisor == "audit":
        assert sum(event.get("errno") == "EFAULT" for event in calls(box)) == sum(
            answer.endswith("EFAULT") for answer in answers
        )


# The log file


def test_the_log_is_private_and_appended_to(box):
    for name in ("first", "second"):
        box.run(audit(f"calls={MKDIR}"), ["mkdir", name], umask=0)
    assert stat.S_IMODE((box.dir / "log").stat().st_mode) == 0o600
    assert [event["args"]["path"] for event in calls(box)] == ["first", "second"]


def test_a_full_disk_is_reported_once(box):
    outcome = box.run(audit(log="/dev/full"), sh("/bin/true; echo done"))
    assert outcome.stdout == "done\n"
    assert "/dev/full" in outcome.stderr
    assert outcome.stderr.count("No space left on device") == 1


def test_a_log_at_its_size_limit_keeps_whole_lines(box):
    launcher = ["prlimit", "--fsize=4000"]
    outcome = box.native([*launcher, *box.command(audit(), sh("/bin/true; echo done"))])
    assert outcome.stdout == "done\n"
    assert "File too large" in outcome.stderr
    assert box.events()[0]["syscall"] == "execve"


@pytest.mark.parametrize(
    "ending, status, message",
    [("exit 3", 3, "exited with 3"), ("kill $$", -signal.SIGTERM, "killed by SIGTERM")],
    ids=["exit", "signal"],
)
def test_the_log_is_complete_when_the_exit_is_seen(box, ending, status, message):
    for _ in range(10):
        box.write("log", "")
        process = box.start(box.command(audit(), sh(ending)))
        # Not communicate(), which would also wait for the monitor to close the pipes.
        assert process.wait() == status
        assert box.events()[-1].get("message") == message

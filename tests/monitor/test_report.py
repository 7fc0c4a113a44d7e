"""`chaperone report` on the logs of real runs, of the released format, and on damaged ones."""

import fcntl
import json
import re
import resource
import socket

import pytest

from harness.box import python, sh
from harness.marks import as_one_user
from harness.terminal import Terminal

pytestmark = as_one_user


def sections(box, *options, log="log"):
    outcome = box.chaperone("report", log, *options)
    assert outcome.returncode == 0, outcome.stderr
    return {part.split()[0]: part for part in outcome.stdout.replace(f"{box.dir}/", "").split("\n\n")}


def record(box, argv):
    return box.run(["-s", "audit", "--log", "log"], argv)


def test_a_failing_script_is_told_in_one_screen(box):
    box.write("input", "")
    record(box, sh("cat input >part; mv part output; sleep 0.3; sh -c 'cat settings.conf; exit 3' || exit 4"))
    found = sections(box)
    tree = re.findall(r"(exit \d) ( +)(\w+)", found["Processes"])
    assert [(status, len(indent) // 2, name) for status, indent, name in tree] == [
        *[("exit 4", 1, "sh"), ("exit 0", 2, "cat"), ("exit 0", 2, "mv"), ("exit 0", 2, "sleep")],
        *[("exit 3", 2, "sh"), ("exit 1", 3, "cat")],
    ]
    assert "input" in found["Read"] and "libc" not in found["Read"]
    assert "output" in found["Written"] and "part" not in found["Written"]
    assert found["Looked"].splitlines()[1].strip() == "settings.conf"
    assert "openat settings.conf: ENOENT" in found["The"]
    assert re.search(r"\d s  clock_nanosleep, 1 call", found["Time"])
    assert sum(part.count("\n") + 2 for part in found.values()) <= 50
    assert "libc.so" in sections(box, "--all")["Read"]


def test_addresses_and_their_errors(box):
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        ports = server.getsockname()[1], closed.getsockname()[1]
        record(box, python(f"import socket\nfor port in {ports}: socket.socket().connect_ex(('127.0.0.1', port))"))
    assert sections(box)["Addresses"].splitlines()[1:] == [
        f"  reach 127.0.0.1:{ports[0]}",
        f"  reach 127.0.0.1:{ports[1]}: ECONNREFUSED",
    ]


def test_the_programs_text_stays_text(box):
    name = "a\x1b[2J\n\udcff\u202eb"
    record(box, ["cat", name])
    outcome = box.chaperone("report", "log", "--timeline", "timeline")
    assert r"a\x1b[2J\n\xff\u202eb" in outcome.stdout
    assert not re.search("[\x1b\udcff\u202e]", outcome.stdout + (box.dir / "timeline").read_text())


def test_the_timeline_has_a_span_for_each_call(box):
    record(box, sh("true; /bin/true"))
    sections(box, "--timeline", "timeline")
    events = json.loads((box.dir / "timeline").read_text())["traceEvents"]
    spans = [(event["pid"], event["name"], event["dur"]) for event in events if event["ph"] == "X"]
    calls = [event for event in box.events() if event["action"] == "allow"]
    assert spans == [(call["pid"], call["syscall"], round(call["duration"] * 1e6)) for call in calls]
    assert "/usr/bin/true" in [event["args"]["name"] for event in events if event["ph"] == "M"]
    before = (box.dir / "log").read_bytes()
    assert "is a log" in box.chaperone("report", "timeline", "--timeline", "log").stderr
    assert (box.dir / "log").read_bytes() == before


def released(pid, second, **rest):
    common = {"v": 1, "time": f"2026-01-01T00:00:{second:02}.000000Z", "pid": pid, "exe": "/usr/bin/dash"}
    return json.dumps(common | {"supervisor": "audit", "action": "allow" if "syscall" in rest else "note"} | rest) + "\n"


# With no durations, targets or parents; the child of a vfork has ended before that returns.
RELEASED = (
    released(7, 0, syscall="execve", args={"path": "/bin/sh", "argv": ["sh", "job"]}, path="/bin/sh", result=0)
    + released(8, 1, syscall="openat", args={"path": "x", "flags": "O_RDONLY"}, path="/srv/x", result=-2, errno="ENOENT")
    + released(8, 2, message="exited with 1", exit_code=1)
    + released(7, 3, syscall="vfork", args={}, result=8)
    + released(7, 4, message="killed by SIGTERM", signal="SIGTERM", core_dumped=False)
)


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n"), str.rstrip], ids=["plain", "windows", "no-end"])
def test_a_log_of_the_released_format(box, saved):
    box.write("log", saved(RELEASED))
    found = sections(box)
    assert found["Processes"].splitlines()[1:] == ["    4.000 s  SIGTERM  sh job", "    1.000 s  exit 1     /usr/bin/dash"]
    assert "/srv/x" in found["Looked"]


def test_damage_is_named_and_the_rest_is_read(box):
    first, *others = RELEASED.splitlines(keepends=True)
    box.write("log", first + "{oops\n" + "".join(others) + first[:40])
    outcome = box.chaperone("report", "log")
    assert outcome.returncode == 0 and "SIGTERM  sh job" in outcome.stdout
    assert "line 2" in outcome.stderr and "the last line is cut" in outcome.stderr


@pytest.mark.parametrize(
    ("log", "cause"),
    [("absent", "No such file"), (".", "Is a directory"), ("/etc/passwd", "is no log"), ("later", "version 2"), ("/dev/zero", "64 MiB")],
)
def test_what_is_no_log_is_refused(box, log, cause):
    box.write("later", RELEASED.replace('"v": 1', '"v": 2'))
    outcome = box.chaperone("report", log)
    assert (outcome.returncode, outcome.stdout) == (125, "") and cause in outcome.stderr


def test_memory_does_not_grow_with_events_or_with_processes_that_look_alike(box):
    if box.stage.sanitized:
        pytest.skip("the sanitizer's own memory would not fit the limit")
    one = released(7, 3, syscall="vfork", args={}, result=8) + RELEASED.split("\n", 1)[1].rsplit("\n", 3)[0] + "\n"
    limit = lambda: resource.setrlimit(resource.RLIMIT_DATA, (12 << 20, 12 << 20))  # noqa: E731
    outcome = box.chaperone("report", "-", input=one * 100_000, prepare=limit)
    assert "(100000 times)" in outcome.stdout, outcome.stderr


def test_progress_shows_on_a_terminal(box):
    fifo = box.fifo("log")
    with Terminal(box, [box.stage.chaperone, "report", "log"]) as terminal:
        feeder = box.start(sh('exec yes "$1" >"$2"', RELEASED.splitlines()[1], fifo))
        terminal.expect(r"\rlines read: \d+")
        feeder.kill()
        feeder.wait()
        terminal.expect("Processes")
        assert terminal.process.wait() == 0


def test_a_header_that_is_made_too_late(box):
    box.write("m.c", '#include "gen.h"')
    record(box, sh("cc -c m.c; status=$?; touch gen.h; exit $status"))
    found = sections(box)
    assert found["Looked"].splitlines()[1].strip() == "gen.h (made only later)"
    assert re.search(r"cc1 .*m\.c.*exit 1\n(.*\n)* +openat gen.h: ENOENT(.*\n)+ +it said: .*fatal error", found["The"])


def test_a_lock_that_is_taken_is_a_failure(box):
    with open(box.write("lock", "")) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        record(box, ["flock", "-n", "lock", "true"])
    assert "flock lock: EAGAIN" in sections(box)["The"]


@pytest.mark.parametrize("postscript", [["--stats"], ["-s", "audit", "-p", "summary=true"]])
def test_a_note_after_the_commands_end_starts_no_process(box, postscript):
    box.run(["-s", "audit", *postscript, "--log", "log"], ["/bin/true"])
    assert "Processes (1)" in box.chaperone("report", "log").stdout

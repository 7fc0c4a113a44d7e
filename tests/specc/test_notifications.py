"""A call that comes as a seccomp notification behaves as one that stops under ptrace."""

import errno
import os
import signal
from pathlib import Path

import pytest

from harness import processes
from harness.box import Outcome, python
from harness.marks import mostly_as_user
from harness.processor import kernel_notifies

# Each way leads a notified call down another path in the monitor.
COUNTS = """
import linux;
supervisor Counts {
  role intervene;
  param string way = "result";
  shared int entries = 0;
  shared int exits = 0;

  on faccessat(_, f) when matches(f.raw, "wanted*") {
    entries += 1;
    if (way == "entry") skipAfter();
    if (way == "rewrite") f.set("./" + f.raw);
    if (matches(way, "call at entry*")) makeCall("faccessat", AT_FDCWD, ".", 0);
    if (matches(way, "*fake")) fake(f.raw == "wanted" ? 0 : -ELOOP);
  }
  after faccessat(_, f) returns result when result == 0 || result == -ELOOP {
    exits += 1;
    if (way == "call at exit") makeCall("faccessat", AT_FDCWD, ".", 0);
  }
  on write(fd) when fd == 1 { log("{} {}", entries, exits); }
}
"""
WAYS = ["entry", "result", "fake", "rewrite", "call at entry", "call at exit"]
ROUNDS = 300

where_it_notifies = pytest.mark.skipif(
    not kernel_notifies(), reason="notifications take x86-64 and Linux 6.18"
)
LEVERS_ON = {"CHAPERONE_WITHOUT": ""}


@pytest.fixture
def harried(box):
    box.write("wanted", "")
    (box.dir / "wanted-loop").symlink_to("wanted-loop")
    return box.guest("harried_probes")


@mostly_as_user
@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("how", ["signals", "stops"])
def test_a_harried_probe_succeeds_and_is_seen_once(box, compiled, notes, harried, how, way):
    argv = [harried, how, ROUNDS]
    assert box.run(compiled(COUNTS, way=way), argv) == box.native(argv) == Outcome(0, "0\n", "")
    assert notes() == [f"{2 * ROUNDS} {0 if way in ('entry', 'fake') else 2 * ROUNDS}"]


@mostly_as_user
@pytest.mark.parametrize("way", ["result", "rewrite", "call at exit"])
@pytest.mark.parametrize("how", ["kill", "exec"])
def test_a_thread_may_die_in_a_probe(box, compiled, harried, how, way):
    assert box.run(compiled(COUNTS, way=way), [harried, how, 40]) == Outcome(0, "0\n", "")
    assert [event for event in box.events() if event["action"] in ("deny", "kill")] == []


@mostly_as_user
@pytest.mark.parametrize("supervisor", ["raceguard", "shred"])
@pytest.mark.parametrize("how", ["signals", "stops", "kill", "exec"])
def test_the_bundled_supervisors_stay_unnoticed(box, harried, how, supervisor):
    argv = [harried, how, ROUNDS if how in ("signals", "stops") else 40]
    assert box.run(["-s", supervisor], argv) == Outcome(0, "0\n", "")


PROBE_ON_REQUEST = """
import ctypes, errno, os, signal, sys
libc = ctypes.CDLL(None, use_errno=True)
signal.signal(signal.SIGUSR1, lambda *_: print("handled"))
print("ready")
sys.stdin.readline()
print("ok" if libc.access(b".", 0) == 0 else errno.errorcode[ctypes.get_errno()])
open("written", "w")
"""

# Filters for x86-64. Nobody reads the listener.
FILTERS = """
import ctypes, os, struct, sys
ACCESS, FACCESSAT, TRACE, KILL = 21, 269, 0x7FF00000, 0x80000000
libc = ctypes.CDLL(None, use_errno=True)
def add_filter(number, action, flags=0):
    code = ctypes.create_string_buffer(struct.pack(
        "HBBI" * 4, 0x20, 0, 0, 0, 0x15, 0, 1, number, 6, 0, 0, action, 6, 0, 0, 0x7FFF0000))
    libc.prctl(38, 1, 0, 0, 0)
    return libc.syscall(317, 1, flags, struct.pack("HP", 4, ctypes.addressof(code)))
def listen(number):
    return add_filter(number, 0x7FC00000, 8)
def probe():
    return ctypes.get_errno() if libc.syscall(FACCESSAT, -100, b"wanted", 0) else 0
"""


def wait_in_probe(command):
    """Leaves the probe's notification unread."""
    assert command.stdout.readline() == "ready\n"
    monitor = processes.tracer_of(command.pid)
    if monitor != 0:
        os.kill(monitor, signal.SIGSTOP)
        processes.wait_until(lambda: processes.state(monitor) == "T", "the monitor has stopped")
    command.stdin.write("\n")
    call = Path(f"/proc/{command.pid}/syscall")
    processes.wait_until(
        lambda: call.read_text().startswith("21 ") and processes.state(command.pid) == "S",
        "it sleeps in access(2)",
    )
    return monitor


@where_it_notifies
def test_a_signal_does_not_fail_a_probe_that_waits_for_the_monitor(box):
    bare = box.start(python(f"{FILTERS}\nlisten(ACCESS)\n{PROBE_ON_REQUEST}"))
    wait_in_probe(bare)
    bare.send_signal(signal.SIGUSR1)
    assert bare.communicate()[0] == "handled\nEINTR\n"

    command = box.start(box.command(["-s", "raceguard"], python(PROBE_ON_REQUEST)), env=LEVERS_ON)
    monitor = wait_in_probe(command)
    command.send_signal(signal.SIGUSR1)
    processes.wait_until(lambda: processes.state(command.pid) == "t", "it has withdrawn")
    os.kill(monitor, signal.SIGCONT)
    assert command.communicate()[0] == "handled\nok\n"


@where_it_notifies
def test_a_probe_that_waits_for_a_dying_monitor_never_runs(box):
    command = box.start(box.command(["-s", "raceguard"], python(PROBE_ON_REQUEST)), env=LEVERS_ON)
    os.kill(wait_in_probe(command), signal.SIGKILL)
    assert "ok" not in command.communicate()[0]
    assert command.returncode == -signal.SIGKILL
    assert not (box.dir / "written").exists()


PROBE_UNTIL_IT_FAILS = """
import os
print("ready")
while os.access(".", os.F_OK):
    pass
os.write(1, b"failed")
"""


@mostly_as_user
def test_no_probe_fails_when_the_monitor_is_asked_to_quit(box):
    for _ in range(20):
        command = box.start(box.command(["-s", "raceguard"], python(PROBE_UNTIL_IT_FAILS)))
        assert command.stdout.readline() == "ready\n"
        os.kill(processes.tracer_of(command.pid), signal.SIGTERM)
        assert (command.communicate()[0], command.returncode) == ("", -signal.SIGKILL)


@where_it_notifies
def test_it_works_below_another_listener(box, compiled, notes, harried):
    become_it = "os.set_inheritable(listen(999), True); os.execv(sys.argv[1], sys.argv[1:])"
    outer = python(FILTERS + become_it)
    command = box.command(compiled(COUNTS, way="rewrite"), [harried, "signals", 10])
    assert box.native([*outer, *command], env=LEVERS_ON) == Outcome(0, "0\n", "")
    assert notes() == ["20 20"]


ONE_THREAD_ASKS_FOR_A_TRACER = """
import threading
thread = threading.Thread(target=lambda: print(add_filter(FACCESSAT, TRACE), probe()))
thread.start()
thread.join()
print(probe())
"""


@where_it_notifies
def test_a_threads_own_request_for_a_tracer_gives_enosys_unseen(box, compiled, notes, harried):
    argv = python(FILTERS + ONE_THREAD_ASKS_FOR_A_TRACER)
    expected = Outcome(0, f"0 {errno.ENOSYS}\n0\n", "")
    assert box.run(compiled(COUNTS, way="result"), argv) == box.native(argv) == expected
    assert notes()[-1] == "1 1"


@where_it_notifies
def test_the_programs_own_filter_never_sees_a_skipped_call(box, compiled):
    argv = python(FILTERS + "add_filter(0xFFFFFFFF, KILL); print(probe())")
    assert box.run(compiled(COUNTS, way="call at entry, then fake"), argv) == Outcome(0, "0\n", "")


# It stops for every call already, so the switch adds no filter, which would take a ptrace stop.
SWITCHES = """
supervisor Switches {
  role intervene;
  shared int calls = 0;
  on any { calls += 1; }
  on faccessat(_, f) when f.raw == "wanted" { switchTo("shred", {"stats": "true"}); }
}
"""


@where_it_notifies
def test_pages_are_cleared_though_every_call_since_the_switch_was_notified(box, compiled):
    box.run(compiled(SWITCHES), python(FILTERS + "probe(); os._exit(0)"))
    assert box.events()[-1]["page_bytes"] > 1 << 20

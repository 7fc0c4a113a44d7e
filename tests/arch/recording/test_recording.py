"""Calls that are recorded inside the program give the events that stops give, and change nothing."""

import mmap
import os
import re
import signal

import pytest

from harness import processes
from harness.box import sh
from harness.marks import as_one_user
from harness.processor import only_on_x86

pytestmark = only_on_x86

RECORDING = {"CHAPERONE_WITHOUT": ""}
STOPPING = {"CHAPERONE_WITHOUT": "recording"}
MANY = 1000


class Trace:
    def __init__(self, events):
        # On a busy machine, any call may take long enough for a note.
        self.waits = [event for event in events if "waiting" in event]
        self.events = [event for event in events if event["supervisor"] == "audit" and "waiting" not in event]
        self.counts = {event["cause"]: event for event in events if "cause" in event}

    def recorded(self, cause="total"):
        return self.counts[cause]["recorded_calls"]

    def share_stopped(self):
        stopped = self.counts["total"]["stopped_calls"]
        return stopped / (stopped + self.recorded())

    def probes(self, prefix):
        """The numbers of the names that were probed, in order."""
        names = (event["args"]["path"] for event in self.events if event.get("syscall") == "access")
        return [name.removeprefix(prefix) for name in names if re.fullmatch(rf"{prefix}\d*", name)]

    def comparable(self):
        """Without the times, and without what differs between any two runs."""

        def steady(value):
            if isinstance(value, dict):
                return {key: steady(one) for key, one in value.items() if key not in varying}
            if isinstance(value, list):
                return [*map(steady, value)]
            return re.sub(r"\[\d+\]", "[]", value) if isinstance(value, str) else value

        varying = {"time", "duration", "pid", "tid", "ino", "bavail", "freeram", "uptime"}
        random = {"set_tid_address", "getrandom", "getpid", "gettid", "getppid"}
        return [steady(e) for e in self.events if e.get("syscall") not in random]


def numbers(count=MANY):
    return [str(number) for number in range(count)]


@pytest.fixture
def log(box):
    """Out of the command's way, and read afresh each time."""
    out = box.dir.parent / "out"
    out.mkdir()
    box.own(out)
    return out / "log"


@pytest.fixture
def trace(box, log):
    def run(argv, *options, env=RECORDING, launcher=()):
        log.unlink(missing_ok=True)
        command = box.command(["-s", "audit", *options, "--stats", "--log", log], argv)
        return box.native([*launcher, *command], env=env), Trace(box.events(log))

    return run


@pytest.fixture
def both_ways(box, trace):
    def run(argv, *options, between=":"):
        traces = []
        # The environment lies on the stack, so the two must be of one length.
        for env in ({**RECORDING, "PAD": "recording"}, {**STOPPING, "PAD": ""}):
            outcome, found = trace(argv, *options, env=env, launcher=["setarch", "-R"])
            assert outcome.returncode == 0, outcome.stderr
            assert box.native(sh(between)).returncode == 0
            traces.append(found)
        recorded, stopped = traces
        assert stopped.recorded() == 0
        for one, other in zip(recorded.comparable(), stopped.comparable(), strict=True):
            assert one == other
        return recorded

    return run


@pytest.fixture
def caller(box):
    return box.guest("busy_caller_x64")


# The same events


@pytest.mark.parametrize("job", ["tar cf out tree", "cp -r tree out", "ls -lR tree", "find tree -empty"])
def test_few_calls_of_real_programs_stop_and_the_events_are_the_same(box, both_ways, job):
    assert box.native(sh("mkdir tree && cp -r /usr/include/linux /usr/include/c++ tree")).returncode == 0
    recorded = both_ways(job.split(), between="rm -rf out")
    assert recorded.share_stopped() < 0.05


def test_few_probes_stop(both_ways, caller):
    assert both_ways([caller, "probes"]).share_stopped() < 0.05


@pytest.mark.parametrize(
    ("guest", "setting"),
    [("x64", "bytes=64"), ("static", "bytes=64"), ("x64", "bytes=0"), ("x64", "bytes=1000000"), ("x64", "failed=true")],
)
def test_every_kind_of_argument_gives_the_same_event(box, both_ways, guest, setting):
    recorded = both_ways([box.guest(f"busy_caller_{guest}"), "variety"], "-p", setting)
    for call in "read write openat newfstatat statx rename linkat getdents64 fcntl ioctl getcwd".split():
        assert recorded.recorded(call) > 0, call


@as_one_user
@pytest.mark.parametrize("linking", [[], ["-static"]])
def test_few_calls_of_a_musl_program_stop(box, trace, linking):
    box.write("a.c", 'int main(void) { for (int i = 0; i < 2000; ++i) read(open("a.c", 0), &(char){0}, 1), close(3); }')
    assert box.native(["musl-gcc", "-w", "-include", "fcntl.h", "-include", "unistd.h", *linking, "a.c"]).returncode == 0
    _, found = trace(["./a.out"])
    assert found.share_stopped() < 0.05
    assert [event["args"]["buf"] for event in found.events if event.get("syscall") == "read"] == ["i"] * 2000


@as_one_user
def test_times_never_go_back_even_between_processes(trace, caller):
    _, found = trace(sh('"$1" & "$1" children; wait', caller))
    times = [event["time"] for event in found.events]
    assert found.recorded() > MANY and times == sorted(times)
    assert sum(event.get("duration", 0) for event in found.events if event.get("syscall") == "access") > 0


@as_one_user
def test_lines_keep_their_place_in_the_programs_own_output(box):
    script = "i=0; while [ $i -lt 400 ]; do test -e x$i; echo said $i >&2; i=$((i + 1)); done"
    outcome = box.run(["-s", "audit", "-p", "calls=file,write", "--stats"], sh(script), env=RECORDING)
    order = re.findall(r'^said (\d+)|path="x(\d+)"(?!.*still waiting)', outcome.stderr, re.MULTILINE)
    assert order == [pair for number in numbers(400) for pair in (("", number), (number, ""))]
    assert int(re.search(r"(\d+)  total", outcome.stderr)[1]) > 200


# The same behaviour


@pytest.mark.parametrize("guest", ["busy_caller_x64", "busy_caller_static"])
@pytest.mark.parametrize("scene", ["jumps", "threads", "children", "cramped", "own-filter", "unmap"])
def test_a_program_runs_as_it_does_natively(box, trace, guest, scene):
    argv = [box.guest(guest), scene]
    outcome, found = trace(argv, "-p", "calls=access")
    assert outcome == box.native(argv) and outcome.stdout.endswith(" 0\n")
    assert found.recorded() > MANY / 2
    assert found.probes("after") == numbers()
    if scene == "children":
        assert (found.probes("parent"), found.probes("child")) == (numbers(), numbers())
        assert len({event["pid"] for event in found.events}) == 3
        assert found.recorded() > 3.5 * MANY
    if scene == "threads":
        assert (found.probes("main"), len(found.probes("checked"))) == (numbers(), MANY)


def test_signals_at_any_point_lose_and_repeat_no_call(box, trace, caller):
    outcome, found = trace([caller, "storm"], "-p", "calls=access")
    assert outcome.stdout == box.native([caller]).stdout
    assert [len(found.probes(name)) for name in ("checked", "handler")] == [*map(int, outcome.stderr.split())]
    assert found.recorded() > MANY / 2


@pytest.mark.parametrize("restarts", [[], ["restart"]])
def test_a_recorded_call_shows_while_it_waits_and_can_be_interrupted(box, log, caller, restarts):
    # A guest that must wait long for a processor finds its ring closed, and its read then stops.
    for _ in range(10):
        log.unlink(missing_ok=True)
        command = box.command(["-s", "audit", "--stats", "--log", log], [caller, "blocked", *restarts])
        process = box.start(command, env=RECORDING)
        assert process.stdout.readline() == "ready\n"
        processes.wait_until(lambda: re.search(rb'"fd":0,.*still waiting', log.read_bytes()), "the wait shows")
        process.send_signal(signal.SIGUSR1)
        processes.wait_until(lambda: b'"path":"handler"' in log.read_bytes(), "the handler runs")
        process.communicate("x")
        found = Trace(box.events(log))
        if found.recorded("read") > 0:
            break
    waiting, interrupted, *again = [
        event
        for event in [*[wait for wait in found.waits if wait["args"].get("fd") == 0][:1], *found.events]
        if event.get("syscall") == "read" and event["args"]["fd"] == 0
    ]
    assert found.recorded("read") == 1
    assert waiting["waiting"] and waiting["args"]["fd_target"].startswith("pipe:")
    assert interrupted["errno"] == "EINTR" and interrupted["duration"] >= 0.25
    assert [event["args"]["buf"] for event in again if "result" in event] == ["x"] * len(restarts)


@as_one_user
def test_calls_that_another_supervisor_wants_still_stop(trace, caller):
    inject = ["-s", "inject", "-p", "calls=access", "-p", "errno=EIO", "-p", "nth=1500"]
    _, found = trace([caller, "variety"], *inject)
    assert [event["errno"] for event in found.events if event.get("errno") == "EIO"] == ["EIO"]
    assert found.recorded("access") == 0 and found.recorded() > 0


@as_one_user
@pytest.mark.parametrize("options", [["-p", "stack=true"], ["-p", "path=*7"], ["-s", "shred"], ["-s", "confine"]])
def test_nothing_is_recorded_where_that_would_not_do(trace, caller, options):
    _, found = trace([caller], "-p", "calls=access", *options)
    assert found.recorded() == 0 and "7" in found.probes("after")


# Nothing is lost


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_full_ring_loses_no_event_even_if_the_program_is_killed(box, log, caller, is_killed):
    with box.write("shared", bytes(16)).open("r+b") as file:
        shared = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")
    process = box.start(box.command(["-s", "audit", "--log", log], [caller, "flood"]), env=RECORDING)
    processes.wait_until(lambda: shared[0] > 0, "it probes")
    monitor = processes.tracer_of(process.pid)

    def fills_the_ring_unread():
        os.kill(monitor, signal.SIGCONT)
        processes.wait_until(lambda: processes.state(process.pid) == "R", "it runs")
        os.kill(monitor, signal.SIGSTOP)
        before = shared[0]
        processes.wait_until(lambda: processes.state(monitor) + processes.state(process.pid) == "Tt", "both stand")
        return shared[0] - before > MANY

    try:
        processes.wait_until(fills_the_ring_unread, "the ring is full")
        shared[1] = 1
        if is_killed:
            process.kill()
    finally:
        os.kill(monitor, signal.SIGCONT)
    assert process.wait() == (-signal.SIGKILL if is_killed else 0)
    assert Trace(box.events(log)).probes("flood") == numbers(shared[0])


@pytest.mark.parametrize("seed", range(6))
def test_a_program_that_scribbles_on_the_ring_cannot_harm_the_monitor(box, trace, caller, seed):
    outcome, found = trace(sh(f'"$1" scribble {seed}; mkdir "ended with $?"', caller), "-p", "calls=file")
    assert outcome.returncode == 0
    assert any("ended with" in event.get("path", "") for event in found.events)
    assert found.recorded() > 0


def test_a_spoiled_ring_is_reported_and_later_calls_stop(box, trace, caller, log):
    outcome, found = trace([caller, "spoil"], "-p", "calls=access")
    assert outcome == box.native([caller, "spoil"])
    assert log.read_text().count("has overwritten the record of its calls") == 1
    assert found.probes("after") == numbers()

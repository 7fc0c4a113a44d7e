"""The monitor under limits on processor time, at a cancelled start, and when it cannot go on."""

import os
import resource
import signal

import pytest
from harness.box import python, sh
from harness.marks import not_in_container
from harness.processes import tracer_of, wait_until


def with_cpu_limit(soft, hard):
    return lambda: resource.setrlimit(resource.RLIMIT_CPU, (soft, hard))


# Goes on, in short-lived processes, until its monitor has used 1.2 s or is the third.
BUSY = python("""
import os, signal, subprocess, threading
def tracer(): return int(open("/proc/self/status").read().split("TracerPid:")[1].split()[0])
def ticks(): return sum(map(int, open(f"/proc/{tracer()}/stat").read().split()[13:15]))
reader, writer = os.pipe()
thread = threading.Thread(target=lambda: print(os.read(reader, 9)))
thread.start()
stopped = subprocess.Popen(["sh", "-c", "kill -STOP $$; echo continued"])
os.waitpid(stopped.pid, os.WUNTRACED)
seen = set()
while len(seen) < 3 and ticks() < 120:
    seen.add(tracer())
    subprocess.run("dd if=/dev/zero of=/dev/null bs=1 count=4000 status=none".split(), check=True)
os.write(writer, b"awake")
thread.join()
print(os.waitpid(stopped.pid, os.WNOHANG))
stopped.send_signal(signal.SIGCONT)
print(stopped.wait())
""")


@pytest.mark.parametrize("box", ["user"], indirect=True)
@pytest.mark.parametrize("hard", [1, resource.RLIM_INFINITY], ids=["hard", "soft"])
@not_in_container("the job cannot see its monitor's time")
def test_a_limit_on_processor_time_is_the_commands(box, hard):
    if box.stage.sanitized:
        pytest.skip("a sanitized monitor takes a good part of the limit to start")
    outcome = box.run(["-s", "audit", "--log", "/dev/null"], BUSY, prepare=with_cpu_limit(1, hard))
    assert (outcome.returncode, outcome.stdout, outcome.stderr) == (0, "b'awake'\n(0, 0)\ncontinued\n0\n", "")


@pytest.mark.parametrize("box", ["user"], indirect=True)
def test_a_hard_limit_that_must_bite_is_named(box):
    job = sh("while :; do find /usr/include -name none; done")
    options = ["confine", "--engine", "monitor", "-s", "audit", "--log", "log", "-p", "failed=true"]
    assert box.chaperone(*options, "--", *job, prepare=with_cpu_limit(1, 1)).returncode == -signal.SIGKILL
    assert any("(ulimit -t) binds the monitor" in event.get("message", "") for event in box.events())


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("subcommand", [["confine", "--profile", "fifo", "true"], ["attach", "--map", "fifo", 1 << 22]])
def test_a_cancelled_start_leaves_no_monitor(box, subcommand, ending):
    fifo = box.fifo("fifo")
    process = box.start([box.stage.chaperone, *subcommand])
    with open(fifo, "w"):  # the monitor has opened it, and now waits to read
        process.send_signal(ending)
        assert process.communicate()[0] == ""


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("log", [[], ["--log", "/dev/stderr"]], ids=["readable", "json"])
def test_a_stalled_reader_does_not_keep_the_command_alive(box, log, ending):
    process = box.start(box.command(["-s", "audit", *log], sh("while :; do echo >/dev/null; done")))
    process.stderr.readline()
    monitor = tracer_of(process.pid)
    wait_until(lambda: "poll" in open(f"/proc/{monitor}/wchan").read() or os.geteuid() != 0, "the monitor waits for room")
    process.send_signal(ending)
    assert process.wait() == -ending
    assert signal.Signals(ending).name in process.stderr.read().splitlines()[-1]  # and nothing is lost


@pytest.mark.parametrize(("way", "deed"), [("crash", "crashed"), ("exit", "called exit")])
def test_a_supervisor_that_breaks_down_is_named_and_no_event_is_lost(box, way, deed):
    breaks = ["-s", box.supervisor("breaks_down"), "-p", f"way={way}"]
    job = python("import os; os.access('last-call', 0); os.mkdir('d')")
    outcome = box.run(["-s", "audit", "--log", "log", *breaks], job)
    assert outcome.returncode == -signal.SIGKILL and f"the supervisor breaks-down {deed}" in outcome.stderr
    assert box.events()[-1]["path"].endswith("last-call") and not (box.dir / "d").exists()
    outcome = box.run([*breaks, "-p", "early=true"], ["true"])
    assert outcome.returncode == 125 and f"the supervisor breaks-down {deed}" in outcome.stderr


def test_a_start_that_is_cancelled_during_a_compilation_leaves_no_file(box):
    fifo = box.fifo("fifo")
    compiler = box.write("compiler", f"#!/bin/sh\ncase $* in *spec.cc*) exec cat {fifo};; esac\nexec g++ \"$@\"\n", 0o755)
    box.write("keep.sup", "import linux; supervisor Keep { on fileRemove(f) { abort(EPERM); } }")
    process = box.start(box.command(["-s", "keep.sup"], ["true"]), env={"CXX": str(compiler)})
    with open(fifo, "w"):
        assert list(box.dir.glob("specc-*"))
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert not list(box.dir.glob("specc-*"))

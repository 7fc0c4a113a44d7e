"""--timeout, --max-memory and --max-processes hold for the whole tree."""

import signal

import pytest
from harness.box import Outcome, python, sh
from harness.confine import ENGINES, confine

each_engine = pytest.mark.parametrize("engine", ["landlock", "monitor"])

# The time limit runs out while these hang. Each would hang for good without it.
HANGS = {
    "sleeps": sh("sleep 100 & sleep 100"),
    "spins": sh("while :; do :; done"),
    "has stopped": sh("kill -STOP $$"),
    "exits with 0": sh("trap 'exit 0' TERM; sleep 100 & wait"),
    "raises it again": sh("trap 'trap - TERM; kill $$' TERM; sleep 100 & wait"),
    "ignores it": sh("trap '' TERM; sleep 100 & while :; do :; done"),
    "ignores it and stops": sh("trap '' TERM; while :; do kill -STOP $$; done"),
}


@pytest.mark.parametrize("hang", HANGS)
def test_the_time_runs_out(box, hang):
    outcome = confine(box, ["--timeout", "0.3"], HANGS[hang])
    assert outcome.returncode == 124
    assert [line.split(": ")[-1] for line in outcome.stderr.splitlines() if "chaperone" in line] == ["--timeout 0.3"]


@pytest.mark.parametrize("guest", ["unending", "unending32"])
@pytest.mark.parametrize("way", ["spin", "threads", "vfork", "hidden"])
def test_a_program_that_blocks_all_signals_gets_the_status_too(box, guest, way):
    assert confine(box, ["--timeout", "0.2"], [box.guest(guest), way]).returncode == 124


def test_a_program_that_forbids_its_own_exit_is_killed(box):
    outcome = confine(box, ["--timeout", "0.2"], [box.guest("unending"), "filter"])
    assert outcome.returncode == -signal.SIGKILL and "--timeout" in outcome.stderr


def test_make_may_remove_its_half_written_target(box):
    box.write("Makefile", "out:\n\t@echo half >out; echo written; sleep 100\n")
    outcome = confine(box, ["--write", ".", "--timeout", "3"], ["make"])
    assert (outcome.returncode, outcome.stdout) == (124, "written\n")
    assert not (box.dir / "out").exists()


def test_daemons_end_too(box):
    options = ["--keep-daemons", "--log", "log", "--timeout", "1"]
    assert confine(box, options, sh("f() { f & }; sleep 100 & f")).returncode == 0
    assert any("--timeout 1" in event["message"] for event in box.events())


@pytest.mark.parametrize("engine", ENGINES)
def test_a_job_within_its_limits_notices_nothing(box, engine):
    box.write("profile", "timeout 1h\nmax-memory 1.5GiB\nmax-processes 3\n")
    job = sh("for i in $(seq 30); do echo $i | cat; done; exit 3")
    outcome = confine(box, ["--profile", "profile"], job, engine)
    assert (outcome.returncode, outcome.stdout) == (3, box.native(job).stdout)


# Each takes 160 MiB, and then waits until it is killed or its input ends.
PRELUDE = "import ctypes, mmap, os, sys, threading\nM = 1 << 20\nlibc = ctypes.CDLL(None)\n"
GREEDS = {
    "one process": "x = b'x' * 160 * M",
    "four processes": "os.fork(); os.fork(); x = b'x' * 40 * M",
    "hidden": "libc.prctl(4, 0); x = b'x' * 160 * M",
    "shared": "m = mmap.mmap(-1, 160 * M)\nfor _ in range(160): m.write(b'x' * M)",
    "memfd": "f = os.memfd_create('m')\nfor _ in range(160): os.write(f, b'x' * M)",
    "hidden memfd": "f = os.memfd_create('m'); libc.prctl(4, 0)\nfor _ in range(160): os.write(f, b'x' * M)",
    "shared and released": "m = mmap.mmap(-1, 160 * M)\nfor _ in range(16): m.write(b'x' * 10 * M); m.madvise(mmap.MADV_DONTNEED)",
    "system v": """
libc.shmat.restype = ctypes.c_void_p
for _ in range(16):
    at = libc.shmat(libc.shmget(0, 10 * M, 0o600), None, 0)
    ctypes.memset(at, 1, 10 * M)
    libc.shmdt(ctypes.c_void_p(at))""",
    "no first thread": """
def take():
    x = b'x' * 160 * M
    sys.stdin.read()
    os._exit(0)
threading.Thread(target=take).start()
libc.pthread_exit(0)""",
}


@pytest.mark.parametrize("greed", GREEDS)
def test_too_much_memory(box, greed):
    job = python(f"{PRELUDE}{GREEDS[greed]}\nsys.stdin.read()")
    process = box.start([box.stage.chaperone, "confine", "--max-memory", "100M", "--", *job])
    assert process.wait() == -signal.SIGKILL
    assert process.stderr.read().endswith("and is killed: --max-memory 100M\n")
    assert confine(box, ["--max-memory", "1G"], job).returncode == 0


def test_reserved_memory_does_not_count_and_shared_memory_counts_once(box):
    script = """
import subprocess, time
reserve = mmap.mmap(-1, 1 << 30, mmap.MAP_PRIVATE)
x = b'x' * 60 * M
children = [os.fork() or time.sleep(0.5) or os._exit(0) for _ in range(5)]
for child in children: os.waitpid(child, 0)
for _ in range(50): subprocess.run("true")
"""
    assert confine(box, ["--max-memory", "100M"], python(PRELUDE + script)) == Outcome(0, "", "")


def test_children_that_end_during_a_measurement_do_not_count_twice(box):
    script = """
x = b'x' * 80 * M
for _ in range(60):
    hold, feed = os.pipe()
    children = [os.fork() or os.close(feed) or os.read(hold, 1) or os._exit(0) for _ in range(5)]
    os.close(feed), os.close(hold)
    for child in children: os.waitpid(child, 0)
"""
    assert confine(box, ["--max-memory", "100M"], python(PRELUDE + script)) == Outcome(0, "", "")


FORKS = """
import os, sys, threading
hold, feed = os.pipe()
born = []
def fork():
    for _ in range(10):
        try:
            if sys.argv[1] == "spawn":
                born.append(os.posix_spawn("/bin/cat", ["cat"], {}, file_actions=[(os.POSIX_SPAWN_DUP2, hold, 0)]))
            elif (child := os.fork()) == 0:
                sys.argv[1] == "zombies" or os.close(feed) or os.read(hold, 1)
                os._exit(0)
            else:
                born.append(child)
        except BlockingIOError:
            pass
threads = [threading.Thread(target=fork) for _ in range(4)]
for step in threading.Thread.start, threading.Thread.join:
    for thread in threads: step(thread)
print(len(born))
for child in born: os.kill(child, 9); os.waitpid(child, 0)
print(os.system("exit 0"))
"""


@each_engine
@pytest.mark.parametrize("way", ["fork", "spawn", "zombies"])
def test_too_many_processes(box, engine, way):
    assert box.native(python(FORKS, way)).stdout == "40\n0\n"
    outcome = confine(box, ["--max-processes", "7"], python(FORKS, way), engine)
    assert outcome.stdout == "6\n0\n"
    assert outcome.stderr.count("\n") == 1 and outcome.stderr.endswith("--max-processes 7\n")


@pytest.mark.parametrize(
    "rule",
    ["timeout 0", "timeout -1", "timeout 1x", "timeout 1.2.3", "timeout 1e99", "timeout nan", "max-memory 500",
     "max-memory 1X", "max-memory 99999999999T", "max-processes 0", "max-processes 1.5", "max-processes 99999999999"],
)  # fmt: skip
def test_a_bad_limit(box, rule):
    outcome = confine(box, f"--{rule}".split(), ["echo", "ran"])
    assert (outcome.returncode, outcome.stdout) == (125, "") and f"--{rule}: give" in outcome.stderr

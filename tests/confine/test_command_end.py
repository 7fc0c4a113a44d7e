"""The sandbox ends with its command."""

import signal

import pytest
from harness.box import Outcome, python, sh
from harness.confine import ENGINES, confine, confined
from harness.processes import has_ended, wait_until
from harness.terminal import Terminal

KEEP = ["--keep-daemons", "--log", "log"]

# Tells its daemon's pid once that has left the session.
LEAVE_DAEMON = """
import os, sys
ready, tell = os.pipe()
if os.fork() == 0:
    os.setsid()
    os.write(tell, b"%d" % os.getpid())
    os.write(1, b"got " + os.read(0, 100))
    os._exit(0)
print("daemon", os.read(ready, 20).decode())
"""

# Each process leaves a child behind. Nobody reaps them before the test ends, so their number is
# bounded, or a failure would use up the machine's pids. The last one waits for the end of its input.
KEEP_FORKING = """
import os
os.fork()
for _ in range(2000):
    if os.fork():
        os._exit(0)
os.read(0, 1)
"""


@pytest.mark.parametrize("engine", ["landlock", "monitor"])
def test_no_daemon_reads_what_is_typed_afterwards(box, engine):
    def next_reader(options, outer):
        argv = confined(box, options, python(LEAVE_DAEMON), engine)
        with Terminal(box, sh(f'"$@"; echo ENDED; {outer}', *argv)) as terminal:
            daemon = int(terminal.expect(r"daemon (\d+)")[1])
            before = terminal.expect(r"(?s)(.*)ENDED")[1]
            is_gone = has_ended(daemon)
            terminal.type("password\n")
            reader = terminal.expect(r"(\w+) password")[1]
            if outer == "cat fifo":
                (box.dir / "fifo").write_text("")
            terminal.process.wait()
            return reader, is_gone, before.count("--keep-daemons")

    box.fifo("fifo")
    assert next_reader([], "read line; echo shell $line") == ("shell", True, 1)
    assert next_reader(KEEP, "cat fifo") == ("got", False, 0)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_command_takes_the_tree_along(box, number):
    def outlives(options):
        process = box.start(confined(box, options, python(f"{LEAVE_DAEMON}os.wait()")))
        daemon = int(process.stdout.readline().split()[1])
        process.send_signal(number)
        assert process.wait() == -number
        lives = not has_ended(daemon)
        process.stdin.close()
        wait_until(lambda: has_ended(daemon), "the daemon has ended")
        return lives

    assert not outlives([])
    assert outlives(KEEP)


@pytest.mark.parametrize("engine", ENGINES)
def test_output_on_its_way_arrives(box, engine):
    argv = ["bash", "-c", "exec > >(tr a b); echo a; exit 3"]
    outcome = confine(box, [], argv, engine)
    assert (outcome.returncode, outcome.stdout) == (3, "b\n") and "killed" not in outcome.stderr


def test_a_tree_that_keeps_forking_ends_too(box):
    process = box.start(confined(box, [], python(KEEP_FORKING)))
    assert process.wait() == 0
    [line] = process.stderr
    assert "--keep-daemons" in line


def test_run_leaves_daemons_alone(box):
    process = box.start(box.command(["--log", "log"], python(LEAVE_DAEMON)))
    assert process.wait() == 0
    assert Outcome(0, *process.communicate("line\n")).stdout.endswith("got line\n")

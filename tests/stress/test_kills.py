"""SIGKILL at random moments. The box fails a test that leaves any process behind."""

import os
import random
import signal
import time

import pytest

from harness import processes
from harness.box import Outcome, python, sh
from harness.supervision import supervised

# Children that spend their lives in the calls that make_calls injects, and end in three ways.
INJECTED = """
import os, random, signal, sys, threading, time
def keep_opening():
    while True:
        os.close(os.open("alias", os.O_RDONLY))
random.seed(int(sys.argv[1]))
ended = 0
for round in range(int(sys.argv[2])):
    life, end = random.uniform(0, 0.006), round % 3
    child = os.fork()
    if child == 0:
        threading.Thread(target=keep_opening).start()
        if end == 0:
            keep_opening()
        time.sleep(life)
        os._exit(0) if end == 1 else os.execv("/bin/true", ["true"])
    if end == 0:
        time.sleep(life)
        os.kill(child, signal.SIGKILL)
    ended += os.waitpid(child, 0)[1] == (signal.SIGKILL if end == 0 else 0)
print(ended, open("alias").read())
"""

# A stopped process, one in a session of its own, and many that come and go.
ENDLESS_TREE = """
sh -c 'kill -STOP $$' &
setsid sleep 1000 &
"$1" 1 1000000 &
echo started
while :; do /bin/true; done
"""


@pytest.mark.parametrize("guest", ["sudden_deaths", "sudden_deaths32"])
def test_killed_tracees(box, supervision, guest, seed, sized):
    rounds = sized(30, 1000)
    outcome = box.native(supervised(box, supervision, [box.guest(guest), seed, rounds]))
    assert outcome == Outcome(0, f"{rounds}\n", "")
    events = box.events("../out/log")
    assert [event for event in events if event["action"] in ("deny", "kill")] == []


@pytest.mark.parametrize("confine", ["true", "false"])
def test_deaths_during_injected_calls(box, confine, seed, sized):
    rounds = sized(150, 3000)
    box.write("real", "real")
    options = ["-s", box.supervisor("make_calls"), "-p", f"confine={confine}", "--log", "log"]
    assert box.run(options, python(INJECTED, seed, rounds)) == Outcome(0, f"{rounds} real\n", "")
    # A call made in a thread that has just died fails with ESRCH, and make_calls passes that on.
    for event in box.events():
        assert event["action"] == "rewrite" or event.get("errno") == "ESRCH", event


def kill_monitor(command, delay):
    monitor = processes.tracer_of(command.pid)
    assert monitor != 0
    time.sleep(delay)
    os.kill(monitor, signal.SIGKILL)
    assert command.wait() in (-signal.SIGKILL, 125)
    assert processes.end_leftovers() == []


def test_a_killed_monitor_leaves_nothing(box, supervision, seed, sized):
    choose = random.Random(seed)
    # In the box, where confine lets the shell run it.
    with open(box.guest("sudden_deaths"), "rb") as guest:
        box.write("deaths", guest.read(), mode=0o755)
    for _ in range(sized(4, 100)):
        command = box.start(supervised(box, supervision, sh(ENDLESS_TREE, "./deaths")))
        assert command.stdout.readline() == "started\n"
        kill_monitor(command, choose.uniform(0, 0.05))
        box.close_pipes()


def test_a_monitor_killed_during_the_launch_leaves_nothing(box, supervision, seed, sized):
    choose = random.Random(seed)
    for _ in range(sized(4, 100)):
        command = box.start(supervised(box, supervision, ["sleep", "1000"]))
        while processes.tracer_of(command.pid) == 0:
            assert command.poll() is None, command.communicate()
        kill_monitor(command, choose.uniform(0, 0.003))
        box.close_pipes()

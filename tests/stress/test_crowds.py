"""Thousands of tasks, with the usual limit of 1,024 descriptors as the hard limit too."""

import os
import resource

import pytest

from harness import processes
from harness.supervision import supervised

pytestmark = pytest.mark.parametrize("box", ["user"], indirect=True)


def start_crowd(box, supervision, kind, count):
    return box.start(
        supervised(box, supervision, [box.guest("crowd"), kind, count]),
        prepare=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024)),
    )


def footprint(crowd):
    """The monitor's private memory in KiB, and its descriptors, once the crowd waits."""
    assert crowd.stdout.readline() == "waiting\n", crowd.communicate()
    monitor = processes.tracer_of(crowd.pid)
    status = processes.status(monitor)
    # The monitor is not dumpable, so others learn only the size of its table.
    may_list = os.geteuid() == 0
    descriptors = len(os.listdir(f"/proc/{monitor}/fd")) if may_list else int(status["FDSize"])
    crowd.stdin.write("\n")
    return int(status["RssAnon"].split()[0]), descriptors


def finish(crowd, count):
    assert (crowd.stdout.read(), crowd.stderr.read(), crowd.wait()) == (f"{count}\n", "", 0)


@pytest.mark.parametrize("kind, short, full", [("processes", 1100, 2000), ("threads", 300, 1000)])
def test_all_alive_at_once(box, supervision, sized, kind, short, full):
    count = sized(short, full)
    crowd = start_crowd(box, supervision, kind, count)
    print(f"{supervision}, {count} {kind}: (KiB, descriptors) =", footprint(crowd))
    finish(crowd, count)


def test_short_processes_leave_nothing_in_the_monitor(box, supervision, sized):
    count = sized(2000, 100_000)
    crowd = start_crowd(box, supervision, "succession", count)
    memory, descriptors = zip(*(footprint(crowd) for _ in range(10)))
    finish(crowd, count)
    print(f"{supervision}, {count} in succession: KiB {memory}, descriptors {descriptors}")
    assert max(descriptors) <= descriptors[0] + 8
    # learn must remember each name that it may write a rule for.
    assert supervision == "learn" or memory[-1] <= memory[1] + 256

"""Watches the processes that tests start.

pytest is a subreaper, so all that a test starts, even a detached monitor, remains its descendant.
"""

import contextlib
import ctypes
import os
import signal
import time
from collections.abc import Callable
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36
WAIT_ALL = 0x40000000  # __WALL: also children that end without SIGCHLD
PATIENCE_SECONDS = 10


def become_subreaper() -> None:
    if ctypes.CDLL(None, use_errno=True).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0:
        raise OSError(ctypes.get_errno(), "PR_SET_CHILD_SUBREAPER")


def _read(pid: int, name: str) -> str:
    try:
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except (FileNotFoundError, ProcessLookupError):
        return ""


def status(pid: int) -> dict[str, str]:
    """The fields of /proc/PID/status; none if the process is gone."""
    fields = (line.partition(":") for line in _read(pid, "status").splitlines())
    return {name: value.strip() for name, _, value in fields}


def state(pid: int) -> str:
    """The letter that ps shows, or X if the process is gone."""
    return status(pid).get("State", "X")[0]


def has_ended(pid: int) -> bool:
    return state(pid) in "ZX"


def tracer_of(pid: int) -> int:
    """The pid of the monitor that supervises `pid`, or 0."""
    return int(status(pid)["TracerPid"])


def children_of(parent: int) -> list[int]:
    pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
    return [
        pid for pid in pids if _read(pid, "stat").rpartition(")")[2].split()[1:2] == [str(parent)]
    ]


def _comes_true(condition: Callable[[], object]) -> bool:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.002)
    return True


def wait_until(condition: Callable[[], object], what: str) -> None:
    """For changes that no pipe can announce, such as another process's state."""
    assert _comes_true(condition), f"gave up waiting until {what}"


def _reap_all() -> bool:
    """Collects the children that have ended, and tells whether none is left."""
    try:
        while os.waitpid(-1, os.WNOHANG | WAIT_ALL)[0] != 0:
            pass
    except ChildProcessError:
        return True
    return False


def end_leftovers() -> list[str]:
    """Gives our descendants time to end, then kills the rest and describes them."""
    if _comes_true(_reap_all):
        return []
    leftovers = {}

    def kill_children() -> bool:
        # Only children: their pids cannot be reused before we reap them. Their own children come
        # to us in turn.
        for pid in children_of(os.getpid()):
            command = _read(pid, "cmdline").replace("\0", " ")
            leftovers.setdefault(pid, f"{pid} ({state(pid)}) {command}")
            with contextlib.suppress(PermissionError):
                os.kill(pid, signal.SIGKILL)
        return _reap_all()

    _comes_true(kill_children)
    return list(leftovers.values())

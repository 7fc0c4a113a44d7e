"""Runs commands in the directory `tree` under a journal, and compares that tree with what it was."""

import fcntl
import os
import re
import signal
import stat
import tempfile
import time
from pathlib import Path

import pytest

CLOCK_REALTIME_COARSE = 5


def snapshot(top):
    """All that undo promises. Names of one file are told by the first of them."""
    found, first_names = {}, {}
    for path in sorted([top, *(Path(at, name) for at, dirs, files in os.walk(top) for name in dirs + files)]):
        status = path.lstat()
        name = str(path.relative_to(top))
        found[name] = {
            "mode": stat.filemode(status.st_mode),
            "owner": (status.st_uid, status.st_gid),
            "time": status.st_mtime_ns,
            "file": first_names.setdefault(status.st_ino, name),
            "links": status.st_nlink,
            "attributes": {key: os.getxattr(path, key, follow_symlinks=False) for key in os.listxattr(path, follow_symlinks=False)},
            "contents": os.readlink(path) if path.is_symlink() else path.read_bytes() if path.is_file() else None,
        }
    return found


class Journal:
    def __init__(self, box, directory):
        self.box, self.dir, self.tree = box, directory, box.dir / "tree"
        self.tree.mkdir()
        box.own(self.tree)

    def snapshot(self):
        return snapshot(self.tree)

    def shell(self, script):
        outcome = self.box.native(["sh", "-ec", script], cwd=self.tree)
        assert outcome.returncode == 0, outcome.stderr
        return outcome.stdout

    def command(self, argv, how="run"):
        words = ["run", "-s", "journal", "-p", f"dir={self.dir}"] if how == "run" else ["confine", "--write", ".", "--journal", self.dir]
        return [self.box.stage.chaperone, *words, "--", *argv]

    def run(self, argv, how="run", **native):
        return self.box.native(self.command(argv, how), cwd=self.tree, **native)

    def changes(self, *options):
        return self.box.chaperone("changes", self.dir, *options, cwd=self.tree).stdout

    def undo(self, *words):
        return self.box.chaperone("undo", self.dir, *words, cwd=self.tree)

    def kill_monitor(self, process):
        status = Path(f"/proc/{process.pid}/status").read_text()
        if monitor := int(re.search(r"TracerPid:\s+(\d+)", status)[1]):
            os.kill(monitor, signal.SIGKILL)

    def await_end(self):
        """Until the journal has its last time, and any change to a file gets a later one."""
        with open(self.dir / "log") as log:
            fcntl.flock(log, fcntl.LOCK_EX)
        now = time.time_ns()
        while time.clock_gettime_ns(CLOCK_REALTIME_COARSE) <= now:
            pass

    def undoes_to(self, before):
        outcome = self.undo()
        assert (outcome.returncode, outcome.stderr.replace("chaperone: there is nothing to undo\n", "")) == (0, "")
        assert self.snapshot() == before


@pytest.fixture
def journal(box):
    return Journal(box, box.dir / "journal")


@pytest.fixture(params=["near", "far"])
def any_journal(request, box):
    """A far one lies on another file system, and so can keep nothing by a link."""
    with tempfile.TemporaryDirectory(dir="/dev/shm" if request.param == "far" else box.dir) as parent:
        box.own(parent)
        yield Journal(box, Path(parent, "journal"))

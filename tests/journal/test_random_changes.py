"""Whatever a command does, and wherever the monitor or an undo is killed, undo gives back the first tree."""

import os
import random
import subprocess

import pytest

from harness.box import NO_LEAK_CHECK, python, sh

# Few names, so that operations meet. It prints a line before each, and goes on if one fails.
OPERATIONS = """
import ctypes, mmap, os, random, shutil, sys, threading
seed, count, threads = map(int, sys.argv[1:])
def work(choose):
    def name():
        return "/".join(choose.choices("abc", k=choose.choice([1, 1, 2, 2, 3])))
    def write(mode):
        with open(name(), mode) as file: file.write(choose.randbytes(choose.choice([0, 9, 5000, 40000])))
    def through_mapping():
        with open(name(), "r+b") as file: mmap.mmap(file.fileno(), 0)[0] = 7
    def after_removal():
        path = name(); fd = os.open(path, os.O_RDONLY); os.unlink(path); os.fchmod(fd, 0o640)
        with open(f"/proc/self/fd/{fd}", "ab") as file: file.write(b"late")
    operations = [
        lambda: write("wb"), lambda: write("xb"), lambda: write("ab"), through_mapping, after_removal,
        lambda: os.mkdir(name()), lambda: os.makedirs(name()), lambda: os.rmdir(name()), lambda: os.unlink(name()),
        lambda: os.rename(name(), name()), lambda: os.rename(name(), name()), lambda: shutil.rmtree(name()),
        lambda: ctypes.CDLL(None).renameat2(-100, name().encode(), -100, name().encode(), 2),
        lambda: os.link(name(), name(), follow_symlinks=False), lambda: os.symlink(name(), name()),
        lambda: os.truncate(name(), choose.randrange(9000)), lambda: os.utime(name(), (1, choose.randrange(99))),
        lambda: os.chmod(name(), choose.choice([0o700, 0o755, 0o750, 0o500])),
        lambda: os.setxattr(name(), "user." + choose.choice("xy"), choose.randbytes(3)), lambda: os.removexattr(name(), "user.x"),
    ]
    for _ in range(count):
        os.write(1, b"\\n")
        try: choose.choice(operations[:7] if seed < 0 and choose.random() < 0.6 else operations)()
        except (OSError, ValueError): pass
workers = [threading.Thread(target=work, args=[random.Random(seed * 9 + each)]) for each in range(threads)]
for worker in workers: worker.start()
for worker in workers: worker.join()
"""

CHANGERS = "fileRemove,fileRename,fileLink,fileAttr,mkdir,mkdirat,pwrite64,ftruncate,sendfile"
SEEDS = [*range(1, 5), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(5, 60))]


def plant(journal, seed):
    journal.shell("mkdir -p a/a a/b b/c; for f in a/a/a a/a/b a/c b/a b/c/c c; do seq 999 >$f; done")
    journal.box.native(python(OPERATIONS, -seed, 60, 1), cwd=journal.tree)
    return journal.snapshot()


def kill_undo_at(journal, call):
    options = ["-s", "inject", "-p", f"calls={CHANGERS}", "-p", f"nth={call}", "-p", "signal=KILL", "--log", "/dev/null"]
    journal.box.run(options, [journal.box.stage.chaperone, "undo", journal.dir], env=NO_LEAK_CHECK)


@pytest.mark.parametrize("seed", SEEDS)
def test_with_kills(any_journal, seed):
    journal, choose = any_journal, random.Random(seed)
    before = plant(journal, seed)
    for round in range(3):
        command = journal.command(python(OPERATIONS, 10 * seed + round, 200, choose.choice([1, 3])), choose.choice(["run", "confine"]))
        process = journal.box.start(command, cwd=journal.tree, env={"TMPDIR": str(journal.box.dir)})
        if round > 0:
            for _ in range(choose.randrange(1, 150)):
                process.stdout.readline()
            journal.kill_monitor(process)
        process.communicate()
        assert round > 0 or journal.snapshot() != before
        for _ in range(round + 1):
            kill_undo_at(journal, choose.randrange(1, 25))
        journal.undoes_to(before)


@pytest.mark.parametrize("seed", SEEDS[:2])
@pytest.mark.parametrize("shared", [True, False], ids=["one-disk", "journal-apart"])
def test_with_a_full_disk(journal, seed, shared):
    disk = journal.box.dir / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "none", disk], capture_output=True).returncode != 0:
        pytest.skip("it takes root to mount a small file system")
    try:
        journal.dir = disk / "journal"
        if shared:
            journal.tree = disk / "tree"
            journal.tree.mkdir()
            journal.box.own(journal.tree)
        journal.shell("seq 20000 >big")
        before = plant(journal, seed)
        (disk / "filler").write_bytes(bytes(os.statvfs(disk).f_bavail * 4096 - (48 << 10)))
        outcome = journal.run(sh('rm -r b; "$@"; echo >big', *python(OPERATIONS, seed, 400, 1)))
        assert "could not be undone" in outcome.stderr and "No space left" in outcome.stderr
        assert journal.snapshot() != before
        journal.undoes_to(before)
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)

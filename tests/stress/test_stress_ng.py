"""stress-ng's stressors do their work, and verify it, as they do natively.

They run as an ordinary user in namespaces of their own, since some signal every process they can.
"""

import os
import re

import pytest

from harness.supervision import supervised

# Each with its operations in the short form, and any options that keep it small.
# pthread is left out. In stress-ng 0.15.06 its last thread is not joined, and crashes if it is late,
# as it can be under any tracer.
STRESSORS = {
    "process": """
        clone 8 --clone-max 8, daemon 20, exec 8 --exec-max 2, exit-group 4, fork 40, kill 50,
        pidfd 10, session 20, spawn 8, vfork 40, wait 50""",
    "signal": """
        alarm 10, bad-altstack 12, itimer 4, sigabrt 10, sigchld 20, sigfd 200, sigfpe 200,
        signal 100, signest 100, sigpending 100, sigpipe 100, sigq 200, sigrt 100,
        sigsegv 100, sigsuspend 100, sigtrap 100, timer 100 --timer-freq 2000, usersyscall 100""",
    "file": """
        access 4, chdir 2 --chdir-dirs 64, chmod 1, chown 20, copy-file 2 --copy-file-bytes 128m,
        dentry 100 --dentries 32, dir 50 --dir-dirs 64, dirdeep 50 --temp-path own,
        fcntl 20, fifo 200,
        fallocate 1 --fallocate-bytes 1m, filename 20, flock 50, hdd 20 --hdd-bytes 1m, lockf 200,
        pipe 200, rename 100, sendfile 10 --sendfile-size 64k, touch 100, utime 20""",
    "memory": """
        brk 200, malloc 500 --malloc-bytes 16k --malloc-max 256, mincore 100, mmapaddr 50,
        mmap 2 --mmap-bytes 256k, mmapfixed 1, mprotect 100, mremap 2 --mremap-bytes 256k,
        msync 10 --msync-bytes 1m, munmap 20, pagemove 2 --pagemove-bytes 128k, stackmmap 1,
        vm 100 --vm-bytes 1m, vm-splice 100""",
}


# Seconds. One operation of mmapfixed can take 20 where every call stops and the machine is busy.
PATIENCE = 240


def in_namespaces(box, argv):
    """A shell is the init, so that stress-ng and the monitor are ordinary processes."""
    box.write("own/keep", "")
    if os.geteuid() == 0:
        user, lower = [], ["setpriv", f"--reuid={box.uid}", f"--regid={box.gid}", "--clear-groups"]
        # dirdeep watches its file system's free inodes, which other tests change.
        lower = ["sh", "-c", 'mount -t tmpfs none own && exec "$@"', "sh", *lower]
        identity = {"user": 0}
    else:
        user, lower, identity = ["--map-current-user"], [], {}
    unshare = ["unshare", *user, "--pid", "--ipc", "--net", "--mount-proc", "--kill-child"]
    return box.native([*unshare, *lower, "sh", "-c", '"$@"; exit', "sh", *argv], **identity)


def stress(name, operations, options, seed):
    return [
        *("stress-ng", f"--{name}", 1, f"--{name}-ops", operations, "--seed", seed),
        *("--verify", "--metrics-brief", "--timeout", PATIENCE, "--temp-path", ".", *options),
    ]


def result(name, operations, outcome):
    """A stressor that is stuck ends well at its timeout, but short of its operations."""
    said = outcome.stdout + outcome.stderr
    done = re.search(rf"\] {name} +(\d+) ", said)
    return outcome.returncode, bool(done and int(done[1]) >= operations), " fail: " in said


@pytest.fixture(scope="module")
def native_results():
    return {}


@pytest.mark.parametrize("box", ["user"], indirect=True)
@pytest.mark.parametrize("kind", STRESSORS)
def test_stressors(box, supervision, kind, seed, sized, native_results):
    if (probe := in_namespaces(box, ["true"])).returncode != 0:
        pytest.skip(f"cannot make a PID namespace: {probe.stderr}")
    changed = []
    for name, count, *options in map(str.split, STRESSORS[kind].split(",")):
        if name == "pidfd" and supervision.startswith("confine"):
            continue  # it signals through a directory of /proc, which confine refuses
        operations = int(count) * sized(1, 10)
        argv = stress(name, operations, options, seed)
        if name not in native_results:
            native_results[name] = result(name, operations, in_namespaces(box, argv))
        outcome = in_namespaces(box, supervised(box, supervision, argv))
        if result(name, operations, outcome) != native_results[name]:
            natively = f"(status {outcome.returncode}; natively {native_results[name]})"
            changed.append(f"{name} {natively}: {outcome.stdout}{outcome.stderr}")
    assert not changed, "\n".join(changed)

"""What the monitor cannot see of a process, or the kernel has refused it, is not taken for fact."""

import pytest

from harness.box import Outcome, python, sh
from harness.confine import confined

LIBC = "import ctypes, os, sys, threading; libc = ctypes.CDLL(None, use_errno=True)\n"
NOT_DUMPABLE = f"{LIBC}libc.prctl(4, 0)\n"


@pytest.fixture
def hidden(box):
    """Runs a command as an ordinary user, whom /proc shows no non-dumpable process."""
    apart = ["unshare", "--kill-child", "-pfm"]
    if not box.is_root or box.native([*apart, "true"]).returncode != 0:
        pytest.skip("it takes root to mount /proc with hidepid")
    box.dir.chmod(0o777)
    (box.dir.parent / "reports").chmod(0o777)
    user = "setpriv --reuid=65534 --regid=65534 --clear-groups"
    return lambda argv: box.native([*apart, *sh(f'mount -t proc -o hidepid=2 proc /proc && {user} "$@"; exit', *argv)])


def test_shred_does_not_take_a_hidden_process_for_a_dying_one(box, hidden):
    script = f"""{NOT_DUMPABLE}
for _ in range(5):
    thread = threading.Thread(target=int)
    thread.start()
    thread.join()
    while libc.tgkill(os.getpid(), thread.native_id, 0) == 0:
        pass
print("alive")
"""
    outcome = hidden(box.command(["-s", "shred"], python(script)))
    assert (outcome.returncode, outcome.stdout) == (0, "alive\n")


@pytest.mark.parametrize("engine", ["landlock", "monitor"])
def test_a_hidden_process_runs_programs_and_keeps_to_the_rules(box, hidden, engine):
    box.write("secret", "SECRET", 0o666)
    script = f"""{NOT_DUMPABLE}
import socket
own = os.environ["TMPDIR"] + "/own"
server, client = (socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) for _ in range(2))
server.bind(own), client.connect(own), os.chmod(own, 0o600), os.unlink(own)
print(libc.open(b"{box.dir}/secret", 0), libc.open(b"secret", 0))
os.execv("/bin/echo", ["echo", "ran"])
"""
    outcome = hidden(confined(box, ["--log", "/dev/null"], python(script), engine))
    assert outcome == Outcome(0, "-1 -1\nran\n", "")


def test_a_non_dumpable_process_runs_a_program_by_a_relative_name(box):
    script = f'{NOT_DUMPABLE}os.chdir("/bin"); os.execv("./echo", ["echo", "ran"])'
    assert box.native(confined(box, [], python(script))) == Outcome(0, "ran\n", "")


@pytest.mark.parametrize("flags", [0, 1 << 20], ids=["no return", "unknown flag"])
@pytest.mark.parametrize("confines", [False, True])
def test_a_filter_that_the_kernel_rejects_changes_nothing(box, flags, confines):
    script = f"""{LIBC}import struct
code = ctypes.create_string_buffer(struct.pack("HBBI", {6 if flags else 0x20}, 0, 0, 0))
header = struct.pack("HP", 1, ctypes.addressof(code))
number = 317 if os.uname().machine == "x86_64" else 277
libc.prctl(38, 1, 0, 0, 0)
for pointer in header, None:
    print(libc.syscall(number, 1, {flags}, pointer), ctypes.get_errno())
print(os.path.exists("made"), libc.open(b"made", os.O_WRONLY | os.O_CREAT, 0o600), os.unlink("made"))
"""
    native = box.native(python(script))
    assert native.stdout.startswith("-1 22\n") and native.stdout.endswith("False 3 None\n")
    stack = ["-s", box.supervisor("lock_all")] if confines else []
    assert box.run([*stack, "-s", "raceguard"], python(script)) == native


def test_a_successor_gets_the_memory_that_it_watches(box):
    script = f"""{LIBC}import mmap
os.getsid(0)
block = mmap.mmap(-1, 4096, flags=mmap.MAP_PRIVATE)
block.write(b"STAMP-" + b"OF-")
block.close()
"""
    switch = ["-s", box.supervisor("verdicts"), "-p", "mode=switch", "-p", f"to={box.supervisor('peek')}"]
    assert box.run(["--log", "log", *switch], python(script)).returncode == 0
    [counts] = [event for event in box.events() if event["supervisor"] == "peek"]
    assert counts["call"] >= 1 and counts["end"] >= 1

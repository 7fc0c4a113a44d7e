"""What a supervisor has locked and checked is what the kernel uses."""

import os
from typing import NamedTuple

import pytest

from harness.box import Outcome, python, sh
from harness.marks import as_one_user

# A naive supervisor is beaten long before this; the guest stops at its first success.
UNGUARDED_TRIES = 1_000_000


def deny(box, lock=True):
    lock_setting = f"lock={str(lock).lower()}"
    return ["--log", "log", "-s", box.supervisor("deny_path"), "-p", lock_setting]


class Counts(NamedTuple):
    allowed: int
    refused: int
    denied: int


@pytest.fixture
def doors(box):
    box.write("door0", "")
    box.write("door1", "x")
    for directory in "abs":
        box.write(f"{directory}/keep", "")
    (box.dir / "a/link").symlink_to("../door0")
    (box.dir / "b/link").symlink_to("../door1")


def check_race(box, guest, race, tries):
    def run(options, count):
        outcome = box.run(options, [box.guest(guest), race, count])
        assert (outcome.returncode, outcome.stderr) == (0, "")
        return Counts(*map(int, outcome.stdout.split()))

    locked = run(deny(box), tries)
    assert locked.denied == 0
    assert locked.allowed > 0 and locked.refused > 0 and locked.allowed + locked.refused >= tries
    # Confinement alone locks socketcall's block, and stops the changers of names so often that
    # they seldom win.
    role = ["-p", "confine=false"] if race in ("socketcall", "symlink", "rename", "chdir") else []
    naive = run([*deny(box, lock=False), *role], UNGUARDED_TRIES)
    assert naive.denied == 1
    print(f"with lockVal: {locked}; without: {naive}")


@as_one_user
def test_a_thread_that_flips_a_path_never_reaches_the_denied_file(box, doors):
    check_race(box, "race", "thread", 5_000 if box.stage.sanitized else 100_000)


@pytest.mark.parametrize(
    "race",
    "process symlink rename chdir dup2 proc_fd openat2 connect sendmsg sendmmsg argv".split(),
)
@as_one_user
def test_no_other_race_beats_the_lock(box, doors, race):
    check_race(box, "race", race, 100 if race == "argv" else 1_500)


@pytest.mark.parametrize("race", ["thread", "socketcall", "sendmsg"])
def test_nor_does_a_32_bit_program(box, doors, race):
    check_race(box, "race32", race, 1_500)


@pytest.mark.parametrize("guest", ["tamper_region", "tamper_region32"])
def test_the_region_cannot_be_written_or_displaced(box, guest):
    def attacks(outcome):
        assert (outcome.returncode, outcome.stderr) == (0, "")
        return dict(line.split() for line in outcome.stdout.splitlines())

    on_plain_memory = attacks(box.native([box.guest(guest)]))
    assert set(on_plain_memory.values()) == {"ok"}
    on_region = attacks(box.run(deny(box), [box.guest(guest)]))
    assert on_region.keys() == on_plain_memory.keys()
    assert [name for name, result in on_region.items() if result == "ok"] == []
    # These events come from the guard, which is all that a kernel without mseal has.
    denied = [event["syscall"] for event in box.events() if event["action"] == "deny"]
    assert denied == ["munmap", "munmap", "mmap", "madvise", "mremap", "mremap", "shmat"]


BLOCKED_OPEN = """if True:
    import ctypes, os, threading
    line = next(line for line in open("/proc/self/maps") if "memfd:chaperone" in line)
    start, end = (int(word, 16) for word in line.split()[0].split("-"))
    def region():
        return ctypes.string_at(start, end - start)
    reader = threading.Thread(target=os.open, args=("the-fifo", os.O_RDONLY))
    reader.start()
    while b"the-fifo" not in region():
        pass
"""


def test_a_slot_is_cleared_after_its_call(box):
    box.fifo("the-fifo")
    script = f"""{BLOCKED_OPEN}
    os.open("the-fifo", os.O_WRONLY)
    reader.join()
    print(region().strip(bytes(1)))
    """
    assert box.run(deny(box), python(script)) == Outcome(0, "b''\n", "")


def test_a_blocked_open_of_a_fifo_does_not_hold_up_a_rename(box):
    box.fifo("the-fifo")
    script = f"""{BLOCKED_OPEN}
    os.rename("the-fifo", "renamed")
    os.open("renamed", os.O_WRONLY)
    reader.join()
    print("met")
    """
    assert box.run(deny(box), python(script)) == Outcome(0, "met\n", "")


def test_a_value_too_large_to_lock_is_denied_with_an_event(box):
    script = """if True:
        import errno, os
        file = os.open("file", os.O_WRONLY | os.O_CREAT)
        for size in (9 << 20, 1 << 20):
            try:
                print(os.pwrite(file, bytes(size), 0))
            except OSError as error:
                print(errno.errorcode[error.errno])
    """
    assert box.run(deny(box, lock=False), python(script)).stdout == "9437184\n1048576\n"
    assert box.run(deny(box), python(script)).stdout == "ENOMEM\n1048576\n"
    [event] = box.events()
    assert (event["action"], event["syscall"], event["errno"]) == ("deny", "pwrite64", "ENOMEM")
    assert "lock" in event["message"]


def test_locks_hold_under_a_filter_of_the_programs_own(box, doors):
    argv = [box.guest("own_filter_x64"), "kill_openat2", box.guest("race"), "dup2", 1_000]
    locked = box.run(deny(box), argv)
    assert locked.returncode == 0
    assert Counts(*map(int, locked.stdout.split())).denied == 0
    naive = box.run(deny(box, lock=False), [*argv[:-1], UNGUARDED_TRIES])
    assert Counts(*map(int, naive.stdout.split())).denied == 1


@pytest.mark.parametrize("action", ["kill_memfd_create", "fake_memfd_create"])
def test_a_filter_that_prevents_the_region_gets_nothing_past_the_supervisor(box, doors, action):
    argv = [box.guest("own_filter_x64"), action, "cat", "./door1"]
    assert box.native(argv) == Outcome(0, "x", "")
    outcome = box.run(deny(box), argv)
    assert (outcome.returncode, outcome.stdout) == (127, "")  # the loader cannot open the C library
    assert "memfd_create" in box.events()[0]["message"]


# Swaps the link while a call sleeps at door0, then wakes the call, which looks the name up anew.
SWAP_UNDER_SLEEPER = """if True:
    import errno, os, socket, threading
    def race(call, wake):
        def attempt():
            try:
                call()
                print("reached")
            except OSError as error:
                print(errno.errorcode[error.errno])
        os.symlink("door0", "s/link")
        os.symlink("door1", "s/new")
        sleeper = threading.Thread(target=attempt)
        sleeper.start()
        waits = ("unix_wait_for_peer", "sock_alloc_send_pskb")
        while open(f"/proc/self/task/{sleeper.native_id}/wchan").read() not in waits:
            pass
        os.rename("s/new", "s/link")
        wake()
        sleeper.join()
    def bound(name, kind):
        server = socket.socket(socket.AF_UNIX, kind)
        server.bind(name)
        return server
"""

SLEEPERS = {
    "connect": """
    servers = [bound(f"s/door{side}", socket.SOCK_STREAM) for side in (0, 1)]
    for server in servers:
        server.listen(0)
    filler, client = (socket.socket(socket.AF_UNIX) for _ in range(2))
    filler.connect("s/door0")
    race(lambda: client.connect("s/link"), servers[0].close)
    """,
    "sendmsg": """
    servers = [bound(f"s/door{side}", socket.SOCK_DGRAM) for side in (0, 1)]
    client = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
    client.sendto(bytes(8000), "s/door0")
    race(lambda: client.sendmsg([b"x"], [], 0, "s/link"), servers[0].close)
    """,
}


@pytest.mark.parametrize("call", SLEEPERS)
def test_a_call_that_looks_its_name_up_after_sleeping_is_checked_again(box, call):
    def run(lock):
        argv = sh('rm -rf s; mkdir s; exec "$@"', *python(SWAP_UNDER_SLEEPER + SLEEPERS[call]))
        return box.run(deny(box, lock), argv)

    if not os.path.exists("/proc/self/wchan"):
        pytest.skip("the kernel does not tell where a thread sleeps")
    assert run(lock=False) == Outcome(0, "reached\n", "")
    assert run(lock=True) == Outcome(0, "EACCES\n", "")


def test_a_sleeping_connect_does_not_notice_being_checked_again(box):
    script = """if True:
        import ctypes, os, socket, struct, threading
        server, filler, client = (socket.socket(socket.AF_UNIX) for _ in range(3))
        server.bind("door0")
        server.listen(0)
        filler.connect("door0")
        # With a timeout the kernel would not restart it, and through ctypes neither does Python.
        client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", 50, 0))
        address = struct.pack("H6s", socket.AF_UNIX, b"door0")
        connect = ctypes.CDLL(None).connect
        sleeper = threading.Thread(target=lambda: print(connect(client.fileno(), address, 8)))
        sleeper.start()
        for _ in range(50):
            os.symlink("door0", "link")
            os.unlink("link")
        server.accept()
        sleeper.join()
    """
    assert box.run(deny(box), python(script)) == Outcome(0, "0\n", "")

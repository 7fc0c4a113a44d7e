"""No death of a guest leaves a core file, which would hold StackGhost's keys."""

import resource
import signal
from pathlib import Path

import pytest

from harness.box import python
from harness.marks import as_one_user

pytestmark = as_one_user

LIMIT = 32 << 20
SIGNALS = "QUIT ILL TRAP ABRT BUS FPE SEGV XCPU XFSZ SYS".split()

# Runs its arguments under a seccomp filter that kills the process at getsid(2), on x86-64.
KILLING_FILTER = """
import ctypes, os, struct, sys
rules = [(0x20, 0, 0, 0), (0x15, 0, 1, 124), (6, 0, 0, 0x80000000), (6, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
libc = ctypes.CDLL(None)
assert libc.prctl(38, 1, 0, 0, 0) == 0
assert libc.prctl(22, 2, struct.pack("HP", len(rules), ctypes.addressof(code))) == 0
os.execvp(sys.argv[1], sys.argv[1:])
"""


@pytest.fixture(autouse=True)
def cores_go_to_the_working_directory():
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    hard = resource.getrlimit(resource.RLIMIT_CORE)[1]
    if not pattern.startswith("core") or "/" in pattern or 0 <= hard < LIMIT:
        pytest.skip("this machine makes no core files, or keeps them elsewhere")


def allow_cores():
    resource.setrlimit(resource.RLIMIT_CORE, (LIMIT, LIMIT))


def take_cores(box):
    files = list(box.dir.glob("core*"))
    cores = [file.read_bytes() for file in files]
    for file in files:
        file.unlink()
    return cores


def start(box, argv, lifts_limit=False):
    process = box.start([*argv, "await"], prepare=allow_cores)
    assert process.stdout.readline() == f"limit.rlim_cur = {LIMIT}\n"
    assert process.stdout.readline() == "ready\n"
    if lifts_limit:
        lift = ["prlimit", f"--core={LIMIT}", f"--pid={process.pid}"]
        assert box.native(lift).returncode == 0
    return process


def test_no_signal_dumps_the_emulator(box, sparc):
    """Not even once another process has raised its limit."""
    programs = {1: [box.stage.tests / "sparc/calls-native"], 0: ["ghost-emu", sparc.guest("calls")]}
    for number in (signal.Signals[f"SIG{name}"] for name in SIGNALS):
        for cores, argv in programs.items():
            process = start(box, argv, lifts_limit=True)
            process.send_signal(number)
            assert (process.wait(), len(take_cores(box))) == (-number, cores)


def test_abort_does_not_dump_the_emulator(box, sparc):
    assert sparc.native("calls", "abort", prepare=allow_cores).returncode == -signal.SIGABRT
    assert take_cores(box)
    outcome = sparc.emulate([], [sparc.guest("calls"), "abort"], prepare=allow_cores)
    assert (outcome.returncode, take_cores(box)) == (-signal.SIGABRT, [])


@pytest.mark.parametrize("lifts_limit", [False, True])
def test_only_the_limit_stops_the_dump_after_a_filters_kill(box, sparc, lifts_limit):
    process = start(box, python(KILLING_FILTER, "ghost-emu", sparc.guest("calls")), lifts_limit)
    process.stdin.close()
    assert process.wait() == -signal.SIGSYS
    assert [b"stackghost" in core for core in take_cores(box)] == [True] * lifts_limit


def test_the_next_program_inherits_the_guests_limit(box, sparc):
    argv = [sparc.guest("calls"), "exec"] * 2 + ["/bin/sh", "-c", "ulimit -c"]
    assert sparc.emulate([], argv, prepare=allow_cores).stdout == f"{LIMIT // 512}\n"

"""What differs on another processor or an older kernel."""

import signal
import struct

import pytest

from harness.box import Outcome, sh
from harness.processes import tracer_of
from harness.processor import only_on_aarch64

AS_LINUX_2_6 = ["setarch", "--uname-2.6"]


@pytest.mark.parametrize(
    "words",
    [["run", "touch", "made"], ["confine", "--write", ".", "touch", "made"], ["attach", 1 << 30]],
    ids=lambda words: words[0],
)
def test_an_old_kernel_is_refused(box, words):
    release = box.native([*AS_LINUX_2_6, "uname", "-r"]).stdout.strip()
    complaint = f"chaperone: Linux {release} is too old; Chaperone needs 5.8 or later\n"
    assert box.native([*AS_LINUX_2_6, "chaperone", *words]) == Outcome(125, "", complaint)
    assert not (box.dir / "made").exists()


def test_doctor_names_an_old_kernel(box):
    outcome = box.native([*AS_LINUX_2_6, "chaperone", "doctor"])
    assert outcome.returncode == 125
    assert outcome.stdout.split()[:2] == ["MISSING", "kernel"] and "5.8" in outcome.stdout


def test_a_call_that_a_handler_has_ended_is_not_taken_up_again(box):
    argv = [box.guest("register_traps_x64"), "twice"]
    assert box.run([], argv) == box.native(argv) == Outcome(0, "EINTR\nshort\n", "")


def test_a_rewritten_call_restarts_with_the_programs_own_argument(box):
    argv = [box.guest("register_traps_x64"), "restart"]
    assert box.run(["-s", box.supervisor("rewrite")], argv) == Outcome(0, "1 x\n", "")


@only_on_aarch64
def test_a_tag_does_not_hide_a_name(box):
    box.write("secret", "")
    argv = [box.guest("register_traps_x64"), "tagged"]
    for options in (None, ["-s", box.supervisor("lock_all")]):
        outcome = box.native(box.command(options, argv) if options else argv)
        assert outcome == Outcome(0, "opened\n", "")
    outcome = box.chaperone("confine", "--read", ".", "--deny", "secret", "--log", "log", *argv)
    assert outcome.stdout == "EACCES\n"


@only_on_aarch64
def test_a_tag_does_not_hide_a_release(box):
    options = ["-s", box.supervisor("peek"), "--log", "log"]
    box.run(options, [box.guest("register_traps_x64"), "tagged"])
    assert box.events()[0]["call"] == 1


def aarch32_program(box):
    """It writes three bytes of its own header, reads one byte, and exits with 7."""
    base, headers = 0x10000, 52 + 32

    def call(number, *args):
        moves = [0xE3A00000 | index << 12 | value for index, value in enumerate(args)]
        return [*moves, 0xE3A07000 | number, 0xEF000000]

    at_base = 0x801  # 1, rotated into 0x10000
    code = [*call(4, 1, at_base, 4), *call(3, 0, at_base, 1), *call(1, 7)]
    size = headers + 4 * len(code)
    image = b"\x7fELF\1\1\1" + bytes(9)
    image += struct.pack("<2H5I6H", 2, 40, 1, base + headers, 52, 0, 5 << 24, 52, 32, 1, 0, 0, 0)
    image += struct.pack(f"<8I{len(code)}I", 1, 0, base, base, size, size, 7, base, *code)
    program = box.write("old", image, mode=0o755)
    try:
        assert box.native([program]) == Outcome(7, "\x7fELF", "")
    except OSError:
        pytest.skip("this machine runs no AArch32 programs")
    return program


@only_on_aarch64
def test_an_aarch32_program_is_killed_before_it_starts(box):
    program = aarch32_program(box)
    assert box.run(["--log", "log"], [program]) == Outcome(-signal.SIGKILL, "", "")
    assert box.run(["--log", "log"], sh('"$1"; echo $?', program)).stdout == "137\n"
    for event in box.events():
        assert event["action"] == "kill" and "32-bit" in event["message"]
    assert len(box.events()) == 2


@only_on_aarch64
def test_attach_leaves_an_aarch32_program_alone(box):
    process = box.start([aarch32_program(box)])
    assert process.stdout.read(4) == "\x7fELF"
    outcome = box.chaperone("attach", process.pid)
    assert outcome.returncode == 125 and "32-bit" in outcome.stderr
    assert tracer_of(process.pid) == 0
    process.communicate()
    assert process.returncode == 7

"""Programs behave under ghost-emu, in every mode, as they do under qemu-user or natively."""

import subprocess
import sys

import pytest

from harness.marks import as_one_user
from harness.stage import SOURCE_ROOT

MODES = ["none", "kernel-xor", "process-xor", "encrypt", "table"]

# Nothing here depends on the user.
pytestmark = as_one_user

LIKE_QEMU = "integers floats files descriptors jumps backtrace contexts signals threads processes"

# qemu 7.2 gets these wrong on one ABI or both.
LIKE_NATIVE = "terminal alloca uc_link faults overflow exec inherit packets"


def assert_same_in_every_mode(sparc, name, arguments, expected):
    assert expected.stdout != ""
    runs = [(["--protect", mode], "") for mode in MODES]
    runs += [([], "-static"), (["--windows", 3], "-static"), (["--windows", 32], "")]
    for options, suffix in runs:
        outcome = sparc.emulate(options, [sparc.guest(name, suffix), *arguments])
        assert outcome == expected, (options, suffix)


@pytest.mark.parametrize("part", LIKE_QEMU.split())
def test_c_program_matches_qemu(sparc, part):
    assert_same_in_every_mode(sparc, "corpus", [part], sparc.qemu([sparc.guest("corpus"), part]))


@pytest.mark.parametrize("part", LIKE_NATIVE.split())
def test_c_program_matches_a_native_build(box, sparc, part):
    expected = box.native([box.stage.tests / "sparc/corpus-native", part])
    assert_same_in_every_mode(sparc, "corpus", [part], expected)


def test_exceptions_match_a_native_build(box, sparc):
    expected = box.native([box.stage.tests / "sparc/exceptions-native"])
    assert expected.returncode == 5
    assert_same_in_every_mode(sparc, "exceptions", [], expected)


def test_plain_v8_matches_qemu(box):
    program = box.stage.tests / "sparc/bare_v8"
    expected = box.native(["qemu-sparc", program])
    assert expected.returncode == 3
    for mode in MODES:
        assert box.native(["ghost-emu", "--protect", mode, program]) == expected


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_gcc_torture_programs(box, request):
    work = request.config.cache.mkdir("torture")
    emulator = box.stage.prefix / "bin/ghost-emu"
    subprocess.run([sys.executable, SOURCE_ROOT / "tools/torture.py", emulator, work], check=True)

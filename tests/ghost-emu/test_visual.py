"""The VIS instructions."""

from harness.marks import as_one_user

pytestmark = as_one_user

# Those that qemu 7.2 has, and gets right.
LIKE_QEMU = """alignaddr faligndata fmul8sux16 fpack16 fpack32 fpackfix pdist fpadd16 fpsub32s
fcmpeq16 fcmpne32 fornot1 bmask"""


def test_each_instruction_matches_a_model_in_c(sparc):
    expected = sparc.native("visual")
    assert len(expected.stdout.splitlines()) > 80
    assert sparc.emulate([], [sparc.guest("visual")]) == expected


def test_instructions_match_qemu(sparc):
    argv = [sparc.guest("visual"), *LIKE_QEMU.split()]
    expected = sparc.qemu(argv)
    assert len(expected.stdout.splitlines()) == len(argv) - 1
    assert sparc.emulate([], argv) == expected


def test_what_gcc_makes_of_plain_c_matches_a_native_build(sparc):
    expected = sparc.native("vectors")
    for processor in ("ultrasparc", "niagara7"):
        assert sparc.emulate([], [sparc.guest(f"vectors-{processor}-")]) == expected

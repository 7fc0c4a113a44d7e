"""The emulator's command line, and what it does with bad files and hostile guests."""

import os
import random
import re
import signal
from pathlib import Path

import pytest

from harness.marks import as_one_user


SAVE, RESTORE = 0x9DE3BF40, 0x81E80000


def exit_with(sparc, code):
    return [0x90102000 | code, 0x821020BC, 0x91D0206D if sparc.bits == 64 else 0x91D02010]


def answers(outcome):
    return [tuple(line.split(": ")) for line in outcome.stdout.splitlines()]


@as_one_user
@pytest.mark.parametrize(("windows", "spills"), [(None, 14), (3, 19), (21, 1), (22, 0)])
def test_windows_spill_and_fill_as_the_hardware_does(box, sparc, windows, spills):
    """21 frames, of which all windows but the kernel's can hold one."""
    code = [*[SAVE] * 20, *[RESTORE] * 20, *exit_with(sparc, 7)]
    program = box.write("a b", sparc.executable(*code))
    outcome = sparc.emulate(["--stats", *(["--windows", windows] if windows else [])], [program])
    assert outcome.returncode == 7
    assert outcome.stderr == (
        f"ghost-emu: 43 instructions, {spills} spills, {spills} fills, 0 flushed windows\n"
    )


@as_one_user
def test_traps_become_the_signals_that_linux_sends(sparc):
    assert dict(answers(sparc.emulate([], [sparc.guest("probe"), "traps"]))) == {
        "nop": "nothing",
        "illtrap": "ILL 1",
        "undefined": "ILL 1",
        "privileged": "ILL 5",
        "breakpoint": "TRAP 1",
        "unknown trap": "ILL 4",
        "no-fault load": "nothing",
        "unaligned load": "BUS 1",
        "unaligned jump": "BUS 1",
        "data as code": "SEGV 2",
        "read-only": "SEGV 2",
        "unmapped": "SEGV 1",
        "last address": "SEGV 1",
        "division": "FPE 1",
        "float trap": "FPE 3",
    }


@as_one_user
def test_an_unhandled_trap_ends_the_program_with_its_signal(box, sparc):
    outcome = sparc.emulate([], [box.write("bad", sparc.executable(0))])
    assert (outcome.returncode, outcome.stderr) == (-signal.SIGILL, "")


@as_one_user
def test_random_instructions_do_not_upset_the_emulator(sparc):
    outcome = sparc.emulate([], [sparc.guest("probe"), "noise", sparc.bits])
    assert (outcome.returncode, outcome.stdout.splitlines()[-1]) == (0, "survived")


@as_one_user
def test_bad_calls_get_an_errno(sparc):
    assert dict(answers(sparc.emulate([], [sparc.guest("probe"), "calls"]))) == {
        "unknown call": "ENOSYS",
        "huge number": "ENOSYS",
        "unknown ioctl": "ENOTTY",
        "unknown fcntl": "EINVAL",
        "name": "EFAULT",
        "result": "EFAULT",
        "vector": "EFAULT",
        "long vector": "EINVAL",
        "action": "EFAULT",
        "signal": "EINVAL",
        "arguments": "EFAULT",
        "poll": "EINVAL",
        "mapping": "ENOMEM",
        "long name": "ENAMETOOLONG",
    }


def test_a_guest_cannot_reach_the_emulators_memory(box, sparc):
    # The guest also inherits a memory file, as descriptor 100: this test's own.
    with open("/proc/self/mem", "rb") as memory:
        os.dup2(memory.fileno(), 100)
    try:
        process = box.start(["ghost-emu", sparc.guest("probe"), "reach"], pass_fds=[100])
    finally:
        os.close(100)
    assert process.stdout.readline() == "ready\n"
    maps = Path(f"/proc/{process.pid}/maps").read_text()
    address = re.search(r"^(\w+)-\w+ rw.*ghost-emu$", maps, re.MULTILINE)[1]
    with open(f"/proc/{process.pid}/mem", "rb", buffering=0) as memory:
        assert len(os.pread(memory.fileno(), 8, int(address, 16))) == 8  # there is something to get

    lines = process.communicate(f"{address}\n")[0].splitlines()
    assert process.returncode == 0
    direct = ["load: SEGV 1", "write: EFAULT", "writev: EFAULT", "mprotect: ENOMEM"]
    direct += ["mmap: ENOMEM", "mremap: EFAULT", "vmsplice: EFAULT", "futex: EFAULT"]
    direct += ["shmat: ENOMEM", "shmctl: EFAULT", "eventfd: EFAULT"]
    assert lines == [
        "pipe: ok",
        *(direct * 2 if sparc.bits == 64 else []),
        *(f"{way}: EACCES" for way in ("own file", "link", "inherited", "seek", "copy")),
        "process_vm_readv: ENOSYS",
    ]


@as_one_user
def test_damaged_files_are_refused_or_run(box, sparc):
    """Cut and garbled headers. --stats shows that a signal was the guest's, not the emulator's."""
    image = sparc.executable(*exit_with(sparc, 7))
    generator = random.Random(sparc.bits)
    variants = [image[:size] for size in (0, 3, 19, 40, 70, len(image) - 1)]
    for _ in range(50):
        damaged = bytearray(image)
        for _ in range(generator.randint(1, 3)):
            damaged[generator.randrange(4, len(image) - 12)] = generator.choice([0, 1, 3, 127, 255])
        variants.append(bytes(damaged))
    refused = 0
    for variant in variants:
        outcome = sparc.emulate(["--stats"], [box.write("damaged", variant)])
        assert re.fullmatch(r"ghost-emu: (cannot run '|'.*' needs |\d+ instr).*\n", outcome.stderr)
        refused += outcome.returncode == 126
    assert 10 < refused < len(variants)


@as_one_user
@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ([], 125, "no program"),
        (["--fast", "GUEST"], 125, "unknown option '--fast'"),
        (["--windows"], 125, "--windows is missing"),
        (["--windows", "2", "GUEST"], 125, "from 3 to 32"),
        (["--protect", "xor", "GUEST"], 125, "kernel-xor, process-xor"),
        (["--protect", "none", "-s", "stackghost", "GUEST"], 125, "give only one"),
        (["-p", "mode=none", "GUEST"], 125, "must follow the -s"),
        (["-s", "audit", "GUEST"], 125, "chaperone run -s audit"),
        (["--log", "no/log", "GUEST"], 125, "cannot open the log file"),
        (["-L", "nowhere", "GUEST"], 125, "'nowhere' is not a directory"),
        (["-L", ".", "GUEST"], 127, "needs an interpreter from the sysroot"),
        (["missing"], 127, "No such file"),
        (["."], 126, "not a regular file"),
        (["/bin/true"], 126, "not a SPARC ELF file"),
    ],
)
def test_bad_command_lines(sparc64, words, status, message):
    outcome = sparc64.emulate([], [sparc64.guest("probe") if w == "GUEST" else w for w in words])
    assert (outcome.returncode, outcome.stdout) == (status, "")
    assert re.fullmatch(r"ghost-emu: .*\n", outcome.stderr) and message in outcome.stderr


def test_the_protection_and_the_log_outlast_an_exec(box, sparc64):
    """The first program closes every descriptor and changes its directory."""
    attack = [sparc64.guest("probe"), "exec", box.stage.tests / "sparc/smash32", "poke", "spilled"]
    assert sparc64.emulate(["--protect", "none"], attack).stdout.endswith("diverted\n")
    assert sparc64.emulate(["--log", "log"], attack).returncode == -signal.SIGKILL
    assert [event["function"] for event in box.events()] == ["victim"]

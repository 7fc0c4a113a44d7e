"""System calls behave as in a native build, and the manual lists those that are missing."""

import re
import subprocess

import pytest

from harness.marks import as_one_user
from harness.stage import SOURCE_ROOT

PARTS = {
    "calls": "fork terminal exe maps vmsplice pidfd signalfd inotify errors",
    "sharing": "semaphores messages segments robust inheritance",
}

# The last call of the Linux that the manual names.
LAST_CALL = 450


def assert_like_native(sparc, name, *arguments):
    expected = sparc.native(name, *arguments)
    assert (expected.returncode, expected.stderr) == (0, "") and expected.stdout
    assert sparc.emulate([], [sparc.guest(name), *arguments]) == expected


@as_one_user
@pytest.mark.parametrize(("name", "part"), [(n, p) for n in PARTS for p in PARTS[n].split()])
def test_calls_match_a_native_build(sparc, name, part):
    assert_like_native(sparc, name, part)


@as_one_user
def test_bad_descriptors_and_pointers_give_the_kernels_errors(sparc):
    assert_like_native(sparc, "bad_arguments")


def test_capabilities_and_settings_match_a_native_build(sparc):
    assert_like_native(sparc, "calls", "properties")


@as_one_user
def test_a_script_may_have_a_sparc_interpreter(box, sparc):
    def outcomes(program, *emulator):
        box.write("inner", f"#! {program}\t arguments  \nignored\n", 0o755)
        box.write("outer", "#!./inner one  word\n", 0o755)
        box.write("forbidden", f"#!{program} arguments\n")
        box.write("loop", "#!./loop\n", 0o755)
        scripts = ["./inner", "./outer", "./forbidden", "./loop"]
        commands = [[program, "exec", script, "a b"] for script in scripts] + [["./outer", "c"]]
        return [box.native([*emulator, *command]) for command in commands]

    expected = outcomes(box.stage.tests / "sparc/calls-native")
    assert expected[1].stdout == "[arguments]\n[./inner]\n[one  word]\n[./outer]\n[a b]\n"
    assert outcomes(sparc.guest("calls"), "ghost-emu") == expected
    assert box.run([], ["./outer", "c"]) == expected[-1]


def kernel_constants(header, prefix, bits=64):
    command = ["sparc64-linux-gnu-gcc", f"-m{bits}", "-E", "-dM", "-include", header, "-xc", "-"]
    macros = subprocess.run(command, input="", capture_output=True, text=True, check=True).stdout
    return {name: int(n) for name, n in re.findall(rf"#define {prefix}(\w+) (\d+)$", macros, re.M)}


@as_one_user
def test_the_manual_lists_exactly_the_missing_calls(box):
    lacking = {}
    tables = box.native([box.stage.tests / "sparc/call_numbers"]).stdout.splitlines()
    for bits, table in zip((32, 64), tables, strict=True):
        numbers = set(map(int, table.split()))
        calls = kernel_constants("asm/unistd.h", "__NR_", bits)
        assert numbers <= set(calls.values()) and max(numbers) <= LAST_CALL
        lacking[bits] = {n for n in calls if calls[n] <= LAST_CALL and calls[n] not in numbers}

    manual = (SOURCE_ROOT / "docs/ghost-emu.md").read_text()
    section = manual.partition("\n## Missing calls\n")[2].partition("\n## ")[0]
    listed = {32: set(), 64: set()}
    for only, names in re.findall(r"^\| (?:Only (\d+)-bit)?.*? \| (`.*) \|$", section, re.M):
        for bits in [int(only)] if only else listed:
            listed[bits] |= set(re.findall(r"`(\w+)`", names))
    assert listed == lacking


@as_one_user
def test_every_errno_has_the_guests_number(box):
    """The host's names for its own numbers, beside the SPARC kernel's headers."""
    guest = kernel_constants("asm/errno.h", "(?=E)")
    lines = box.native([box.stage.tests / "sparc/call_numbers", "errno"]).stdout.splitlines()
    translated = {name: int(number) for name, number in map(str.split, lines)}
    assert len(translated) > 130
    assert translated == {name: guest[name] for name in translated}

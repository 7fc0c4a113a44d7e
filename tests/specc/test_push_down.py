"""Conditions on integers go to the kernel's filter, and change no verdict there."""

import ctypes
import errno
import operator
import random

import pytest

from harness.box import python
from harness.marks import as_one_user
from harness.raw_calls import call, make_calls

pytestmark = pytest.mark.xdist_group("push_down")

RELATIONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
NUMBERS = [0, 1, 2, 3, -1, -2, 0x7FFFFFFF, 0x80000000, -0x80000000, 0xFFFFFFFF, 1 << 32, 1 << 62]
RULES = 40
FIRST_FD = 1000  # not open, so a call that is let through fails with EBADF


def random_condition(rng, depth):
    """Returns its text, and a function of the arguments."""
    form = rng.choice(["test", "!", "&&", "||", "&&", "||"]) if depth else "test"
    if form == "!":
        text, holds = random_condition(rng, depth - 1)
        return f"!({text})", lambda args: not holds(args)
    if form != "test":
        (left, first), (right, second) = (random_condition(rng, depth - 1) for _ in range(2))
        join = all if form == "&&" else any
        return f"({left}) {form} ({right})", lambda args: join([first(args), second(args)])
    name, op = rng.choice(["mode", "offset"]), rng.choice(list(RELATIONS))
    mask, number = rng.choices(NUMBERS, k=2)
    relation = RELATIONS[op]
    return rng.choice(
        [
            (f"{name} {op} {number}", lambda args: relation(args[name], number)),
            (f"{number} {op} {name}", lambda args: relation(number, args[name])),
            (f"({name} & {mask}) {op} {number}", lambda args: relation(args[name] & mask, number)),
            (f"{name} & {mask}", lambda args: args[name] & mask != 0),
            (f"{name} in {{{mask}, {number}}}", lambda args: args[name] in (mask, number)),
            (f"has({name}, {mask})", lambda args: args[name] & mask == mask),
            (f"{name} / 1 {op} {number}", lambda args: relation(args[name], number)),
        ]
    )


@as_one_user
@pytest.mark.parametrize("seed", [1, *(pytest.param(n, marks=pytest.mark.slow) for n in range(2, 12))])
def test_verdicts_are_equal_with_push_down_on_and_off(box, compiled, seed, width):
    rng = random.Random(seed)
    conditions = [random_condition(rng, rng.randrange(4)) for _ in range(RULES)]
    spec = "fn has(int bits, int mask) -> bool { return (bits & mask) == mask; }\nsupervisor R {\n"
    for number, (text, _) in enumerate(conditions):
        spec += f"on fallocate({FIRST_FD + number}, mode, offset) when {text} {{ fake(7); }}\n"

    calls, expected = [], []
    for number, (_, holds) in enumerate(conditions):
        for _ in range(30):
            mode, offset = (rng.choice(NUMBERS) + rng.choice([0, 0, 1, -1]) for _ in range(2))
            halves = [offset & 0xFFFFFFFF, offset >> 32] if width else [offset]
            calls.append(call(width, "fallocate", FIRST_FD + number, mode, *halves))
            args = {"mode": ctypes.c_int32(mode).value, "offset": offset}
            expected.append(7 if holds(args) else -errno.EBADF)

    options = compiled(spec + "}")
    assert set(make_calls(box, None, calls, width)) == {-errno.EBADF}
    assert make_calls(box, options, calls, width) == expected
    assert make_calls(box, ["--no-push-down", *options], calls, width) == expected


# A stop is a voluntary context switch.
COUNT_STOPS = """
import os, resource, sys
before = resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
for _ in range(1000):
    eval(sys.argv[1])
print(resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw - before)
"""

QUIET = """
import linux;
supervisor Quiet {
  on fileWrite(f) when f == "/nowhere" { abort(EPERM); }
  on sequence getsid; any*; getpgid { abort(EPERM); }
  on sequence getsid; (!getgid)*; getpgid { abort(EPERM); }
}
"""


def test_only_calls_that_can_matter_stop(box, compiled):
    def stops(code, *options):
        return int(box.run([*options, *compiled(QUIET)], python(COUNT_STOPS, code)).stdout)

    read_only = "os.close(os.open('/dev/null', os.O_RDONLY))"
    assert stops(read_only) < 100
    assert stops(read_only, "--no-push-down") >= 1000
    assert stops("os.close(os.open('/dev/null', os.O_WRONLY))") >= 1000
    assert stops("os.getppid()") < 100
    assert stops("os.getgid()") >= 1000

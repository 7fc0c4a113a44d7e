"""The automata agree with a naive matcher, on random patterns and histories."""

import itertools
import random

import pytest

from harness.marks import as_one_user
from harness.raw_calls import call, make_calls

pytestmark = pytest.mark.xdist_group("sequences")

# Harmless calls that take a process id, and that no program makes by itself.
CALLS = ["getpgid", "getsid", "sched_getscheduler"]
OTHER = ("getppid", 0)
DENIED = ("getsid", 3)
PATTERNS = 30


def random_step(rng, known):
    """A step is (alternatives, test, negated), and a test is None, a number or a variable."""
    if rng.random() < 0.15:
        return ("step", None, None, False)
    test = rng.choice([None, None, rng.randrange(4), *known])
    return ("step", rng.sample(CALLS, rng.choice([1, 1, 2])), test, rng.random() < 0.25)


def random_pattern(rng, depth, known):
    form = rng.choice(["step", "then", "either", "star", "star"]) if depth else "step"
    if form == "step":
        return random_step(rng, known)
    count = 1 if form == "star" else 2
    return (form, *(random_pattern(rng, depth - 1, known) for _ in range(count)))


def random_rule(rng):
    """Returns the pattern and its variables, which are bound on every way through it."""
    parts, known = [], []
    for _ in range(rng.randint(1, 4)):
        if len(known) < 2 and rng.random() < 0.35:
            known.append(f"v{len(known)}")
            parts.append(("step", [rng.choice(CALLS)], known[-1], False))
        else:
            parts.append(random_pattern(rng, rng.randrange(3), known))
    return ("then", *parts), known


def spell(pattern):
    form, *parts = pattern
    if form == "step":
        names, test, negated = parts
        arguments = "" if test is None else f"({test})"
        text = " || ".join(name + arguments for name in names) if names else "any"
        return f"(!({text}))" if negated else f"({text})"
    if form == "star":
        return f"({spell(parts[0])}*)"
    return "(" + ("; " if form == "then" else " || ").join(map(spell, parts)) + ")"


def match(pattern, history, states):
    """From a set of (position, bindings), returns those at which the pattern can end."""
    form, *parts = pattern
    if form == "then":
        for part in parts:
            states = match(part, history, states)
        return states
    if form == "either":
        return set().union(*(match(part, history, states) for part in parts))
    if form == "star":
        while more := match(parts[0], history, states) - states:
            states = states | more
        return states
    names, test, negated = parts
    ends = set()
    for position, bound in states:
        if position < len(history):
            name, value = history[position]
            if isinstance(test, str) and test not in dict(bound):
                bound = (*bound, (test, value))
            fits = not names or (name in names and dict(bound).get(test, test) in (None, value))
            if fits != negated:
                ends.add((position + 1, bound))
    return ends


def naive_firings(pattern, history):
    """The bindings of the matches that end with the last call, wherever they start."""
    ends = match(pattern, history, {(start, ()) for start in range(len(history))})
    return {bound for position, bound in ends if position == len(history)}


def spec_of(rules):
    lines = ["supervisor Random {", "state bool on_ = false;", "on getuid { on_ = false; }"]
    for number, (pattern, known) in enumerate(rules):
        values = "".join(f", {name}" for name in known)
        action = f'log("{number}{" {}" * len(known)}"{values});'
        lines.append(f"on sequence {spell(pattern)} when on_ {{ {action} }}")
    lines += ['on any when on_ { log("--"); }', "on getsid(3) { abort(EPERM); }"]
    return "\n".join([*lines, "on getgid { on_ = true; }", "}"])


@as_one_user
@pytest.mark.parametrize("seed", [1, *(pytest.param(n, marks=pytest.mark.slow) for n in range(2, 22))])
def test_the_automaton_agrees_with_a_naive_matcher(box, compiled, notes, seed):
    rng = random.Random(seed)
    rules = [random_rule(rng) for _ in range(PATTERNS)]
    choices = [*itertools.product(CALLS, range(4)), OTHER, OTHER]
    fired = set()
    for _ in range(8):
        events = rng.choices(choices, k=25)
        made = [("getgid", 0), *events, ("getuid", 0)]
        make_calls(box, compiled(spec_of(rules)), [call("", *event) for event in made])
        groups = "\n".join(notes()).split("--")[:-1]

        history = [OTHER] * 16  # the program's start
        for event, group in zip(events, groups, strict=True):
            expected = [
                " ".join(map(str, [number, *(value for _, value in bound)]))
                for number, (pattern, _) in enumerate(rules)
                for bound in naive_firings(pattern, [*history, event])
            ]
            assert sorted(filter(None, group.split("\n"))) == sorted(expected), (history, event)
            fired |= {line.split()[0] for line in expected}
            history += [] if event == DENIED else [event]
    assert len(fired) > PATTERNS / 2

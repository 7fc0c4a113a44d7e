"""What one stopped call costs, and how that grows with the tree and with the spec.

The guest times its own loop, so start-up does not count.
"""

import functools
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path

from figures import Comparison, Figure, compare
from timing import Command, interleave
from wrappers import Place, filtered_strace

CALLS = 5000
ROUNDS = 15
RULES = [
    'on fileRead(f) when f == "/srv/{0}/key" {{ abort(EACCES); }}',
    'on fileOpen(f) when isInDir(f, "/srv/{0}") && euid != {0} {{ abort(EPERM); }}',
]
GLOB_RULES = ['on fileRead(f) when matches(f, "/srv/{0}/*.key") {{ abort(EACCES); }}']


def _seconds_per_call(command: Command) -> float:
    return int(subprocess.check_output(command)) / 1e9


def _measure(
    name: str, commands: Mapping[str, Command], comparisons: list[Comparison], rounds: int | None
) -> list[Figure]:
    jobs = {run: functools.partial(_seconds_per_call, each) for run, each in commands.items()}
    return compare(name, interleave(jobs, rounds or ROUNDS), comparisons)


def _loop(place: Place, call: str, idle_processes: int = 0) -> Command:
    return [place.program("calls"), call, str(CALLS), str(idle_processes)]


def _doing(place: Place, work: str) -> Command:
    return place.run("-s", place.program("one_call.so"), "-p", f"work={work}")


def measure_calls(place: Place, rounds: int | None) -> list[Figure]:
    probe, write = _loop(place, "stat"), _loop(place, "write")
    on_path = {
        "intercept only": _doing(place, "nothing"),
        "read the path": _doing(place, "read"),
        "lock it": _doing(place, "lock"),
        "rewrite it": _doing(place, "rewrite"),
        "strace": filtered_strace("newfstatat"),
        "proot": ["proot"],
    }
    commands: dict[str, Command] = {
        **{run: [*words, *probe] for run, words in on_path.items()},
        "native": probe,
        "native write": write,
        "read a 64 KB buffer": [*_doing(place, "buffer"), *write],
    }
    comparisons = [(run, "strace") for run in commands if run != "strace"]
    return _measure("calls", commands, [("strace", "native"), *comparisons], rounds)


def measure_processes(place: Place, rounds: int | None) -> list[Figure]:
    commands = {
        f"{count:,} processes": [*_doing(place, "read"), *_loop(place, "stat", count - 2)]
        for count in (10, 2000)
    }
    return _measure("processes", commands, [("2,000 processes", "10 processes")], rounds)


def _with_rules(place: Place, name: str, kinds: list[str], count: int) -> Command:
    rules = "\n".join(kinds[n % len(kinds)].format(n) for n in range(count))
    spec = Path(place.scratch, f"{name}{count}.sup")
    spec.write_text(f"import linux;\nsupervisor rules {{\n{rules}\n}}\n")
    library = spec.with_suffix(".so")
    subprocess.run([f"{place.prefix}/bin/specc", spec, "-o", library], check=True)
    return [*place.run("-s", str(library)), *_loop(place, "open")]


def measure_rules(place: Place, rounds: int | None) -> list[Figure]:
    commands = {
        f"{count:,} rules on {name}": _with_rules(place, name, kinds, count)
        for name, kinds in {"names": RULES, "globs": GLOB_RULES}.items()
        for count in (10, 1000)
    }
    comparisons = [(f"1,000 rules on {name}", f"10 rules on {name}") for name in ("names", "globs")]
    return _measure("rules", commands, comparisons, rounds)


MEASURES: dict[str, Callable[[Place, int | None], list[Figure]]] = {
    "calls": measure_calls,
    "processes": measure_processes,
    "rules": measure_rules,
}

"""Times commands against each other on a machine whose speed drifts."""

import random
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

Command = Sequence[str]


@dataclass(frozen=True)
class Ratio:
    """The quartiles of one command's time over another's, taken round by round."""

    low: float
    median: float
    high: float


def time_once(command: Command, directory: str) -> float:
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=directory, stdout=subprocess.PIPE)
    status = process.wait()
    seconds = time.perf_counter() - start
    # The pipe stays open while a detached monitor winds up, which must not overlap the next run.
    process.communicate()
    if status != 0:
        raise subprocess.CalledProcessError(status, command)
    return seconds


def time_interleaved(
    commands: Mapping[str, Command],
    rounds: int,
    directory: str,
    clean: Callable[[], None] = lambda: None,
) -> dict[str, list[float]]:
    """After a warm-up, runs each command once a round in a new order. They must print little.

    `clean` runs after each, and is not timed.
    """
    for command in commands.values():
        time_once(command, directory)
        clean()
    samples: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name in random.sample(list(commands), len(commands)):
            samples[name].append(time_once(commands[name], directory))
            clean()
    return samples


def paired_ratio(samples: Sequence[float], baseline: Sequence[float]) -> Ratio:
    ratios = [sample / base for sample, base in zip(samples, baseline, strict=True)]
    return Ratio(*statistics.quantiles(ratios, n=4, method="inclusive"))

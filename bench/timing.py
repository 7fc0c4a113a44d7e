"""Times jobs against each other on a machine whose speed drifts."""

import argparse
import functools
import math
import os
import platform
import random
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

Command = Sequence[str]
Job = Callable[[], float]  # runs once, and returns the seconds that count


@dataclass(frozen=True)
class Ratio:
    """The quartiles of one job's time over another's, taken round by round."""

    low: float
    median: float
    high: float
    margin: float  # half the width of a 95% confidence interval for the median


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


def interleave(
    jobs: Mapping[str, Job], rounds: int, clean: Callable[[], None] = lambda: None
) -> dict[str, list[float]]:
    """Runs each job once a round, in a new order. `clean` runs after each, and is not timed."""
    samples: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name in random.sample(list(jobs), len(jobs)):
            samples[name].append(jobs[name]())
            clean()
    return samples


def time_interleaved(
    commands: Mapping[str, Command],
    rounds: int,
    directory: str,
    clean: Callable[[], None] = lambda: None,
) -> dict[str, list[float]]:
    """Interleaves commands, after a warm-up. They must print little."""
    jobs = {name: functools.partial(time_once, each, directory) for name, each in commands.items()}
    interleave(jobs, 1, clean)
    return interleave(jobs, rounds, clean)


def paired_ratio(samples: Sequence[float], baseline: Sequence[float]) -> Ratio:
    ratios = [sample / base for sample, base in zip(samples, baseline, strict=True)]
    low, median, high = statistics.quantiles(ratios, n=4, method="inclusive")
    # The notch of a box plot (McGill, Tukey and Larsen, 1978).
    return Ratio(low, median, high, 1.57 * (high - low) / math.sqrt(len(ratios)))


def _absolute(path: str) -> str:
    return os.path.abspath(path)


def _rounds(text: str) -> int:
    if not text.isdigit() or int(text) < 2:
        raise argparse.ArgumentTypeError("must be a number, and at least 2")
    return int(text)


def option_parser(description: str, measures: Sequence[str] = ()) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("chaperone", type=_absolute, help="the program to measure")
    if measures:
        parser.add_argument("--only", action="append", choices=measures, help="may be repeated")
    parser.add_argument("--rounds", type=_rounds, help="instead of each workload's own number")
    return parser


def machine() -> str:
    return f"Linux {platform.release()}, {platform.machine()}, {os.cpu_count()} processors"
